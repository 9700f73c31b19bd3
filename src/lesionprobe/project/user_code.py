"""A hash of the code behind a user's `my_module:name`, which reruns the jobs that use it when it changes.

Only what the name needs counts. A scorer and a factory can so share a file, and an edit to the scorer
embeds nothing again. The code is read, never run.
"""

import ast
import sysconfig
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import is_reference, module_file
from lesionprobe.project.fingerprint import digest, without_prose

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_WHOLE = "*"


def user_code(reference: str | None) -> str:
    """The hash, or "" for anything that is not of the form `my_module:name`.

    It follows imports of the user's other files, but not of installed packages.

    >>> user_code("knn")
    ''
    """
    if not reference or not is_reference(reference):
        return ""
    start, _, name = reference.partition(":")
    texts: dict[tuple[str, int], str] = {}
    seen: set[tuple[str, str]] = set()
    waiting = [(start, name)]
    while waiting:
        module, name = entry = waiting.pop()
        path = None if entry in seen else _own_file(module, start)
        seen.add(entry)
        if path is None:
            continue
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        for place, statement in _needed(_statements(path), name):
            texts[module, place] = ast.unparse(statement)
            waiting += _imports(statement, package)
    return digest(texts[key] for key in sorted(texts))


def _own_file(module: str, start: str) -> Path | None:
    top = module.partition(".")[0]
    path = None if top in ("", "lesionprobe") else module_file(module)
    if path is None or path.suffix != ".py":
        return None
    return path if top == start.partition(".")[0] or not str(path).startswith(_INSTALLED) else None


def _statements(path: Path) -> list[ast.stmt]:
    """The top-level statements, with one name for each import."""
    try:
        tree = without_prose(ast.parse(path.read_bytes(), str(path)))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid Python: {error.msg}.") from error
    statements: list[ast.stmt] = []
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            statements += [ast.Import([alias]) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            statements += [
                ast.ImportFrom(statement.module, [one], statement.level) for one in statement.names
            ]
        elif not (isinstance(statement, ast.If) and "__name__ ==" in ast.unparse(statement.test)):
            statements.append(statement)
    return statements


def _needed(statements: list[ast.stmt], name: str) -> list[tuple[int, ast.stmt]]:
    """Those that define `name`, those that could change anything, and all that they mention."""
    defines = [_defined(statement) for statement in statements]
    wanted = {name}
    chosen: dict[int, ast.stmt] = {}
    while new := {
        place: statement
        for place, statement in enumerate(statements)
        if place not in chosen and (name == _WHOLE or not defines[place] or defines[place] & wanted)
    }:
        chosen |= new
        for node in (node for statement in new.values() for node in ast.walk(statement)):
            if isinstance(node, ast.Name):
                wanted.add(node.id)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):  # as in globals()["f"]
                wanted.add(node.value)
    return list(chosen.items())


def _defined(statement: ast.stmt) -> set[str]:
    """The names that a plain definition binds. Empty for a statement that may do more than bind them."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        # A decorator may register the definition under another name.
        registers = any("register" in ast.unparse(one) for one in statement.decorator_list)
        return set() if registers else {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names} - {_WHOLE}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if all(isinstance(target, ast.Name) for target in targets):
            return {ast.unparse(target) for target in targets}
    return set()


def _imports(statement: ast.stmt, package: str) -> Iterator[tuple[str, str]]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from ((alias.name, _WHOLE) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield from ((module, alias.name), (f"{module}.{alias.name}", _WHOLE))
