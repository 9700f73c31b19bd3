"""Hashes of library code, so that a rule runs again when code that it uses has changed, and only then."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

# Logging and error classes change no result.
_INERT = {"base.errors", "base.jobs"}


def code(*modules: str, data: Iterable[str] = ()) -> str:
    """A hash of `modules` (dotted names under `lesionprobe`) and of all that they import from the package.

    Comments and layout do not count. `data` names other files of the package that the modules read.
    """
    seen: set[str] = set()
    waiting = set(modules)
    while waiting:
        name = waiting.pop()
        seen.add(name)
        waiting |= _parse(name)[1] - seen - _INERT
    texts = [_parse(name)[0] for name in sorted(seen)] + [
        (_PACKAGE / name).read_text("utf-8") for name in data
    ]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def _source(name: str) -> Path:
    path = _PACKAGE.joinpath(*name.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _parse(name: str) -> tuple[str, frozenset[str]]:
    """A module's code without comments, and the package's modules that it imports."""
    tree = ast.parse(_source(name).read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    own = (dotted.removeprefix("lesionprobe.") for dotted in imported if dotted.startswith("lesionprobe."))
    return ast.unparse(tree), frozenset(module for module in own if _source(module).is_file())
