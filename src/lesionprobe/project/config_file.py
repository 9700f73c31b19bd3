"""A config file's text, checked for what a YAML reader passes over in silence or explains badly."""

import re
from pathlib import Path

import yaml

from lesionprobe.base.errors import InputError

QUOTE_PATTERN = 'Put a pattern in quotes, as in images: "{patient}.png". YAML has its own use for { and *.'


def holds_settings(path: str | Path) -> bool:
    """False for a file that is empty or all comments, which means the defaults.

    Raises:
        InputError: it cannot be read, is no YAML, or gives a key twice, of which YAML would keep the last.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `lesionprobe init` writes one.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8. Save it as that.") from error
    try:
        # Snakemake reads JSON too, which may be indented with tabs.
        root = yaml.compose(text.expandtabs() if text.lstrip().startswith("{") else text)
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(path, text, error)) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not plain text. Save it as UTF-8.") from error
    if root is None or root.tag.endswith(":null"):
        return False
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} holds no keys. Write each as `key: value`, with a space after the colon.")
    _check_keys(path, root, "", set())
    return True


def _explain(path: str | Path, text: str, error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    line = text.split("\n")[mark.line] if mark else ""
    if re.search(r"""\b(images|masks): +[^"'\s]*[{*]""", line):
        cure = QUOTE_PATTERN
    elif re.search(r"[:\[,-] *\*", line):
        cure = "Put a value that starts with * in quotes."
    elif (at := text.find("\N{NO-BREAK SPACE}")) >= 0:
        number = text.count("\n", 0, at) + 1
        cure = f"Line {number} has a no-break space, as text from a web page does. Type it again."
    else:
        cure = "Indent with spaces, and put a path with backslashes in single quotes."
    return f"{path}{f', line {mark.line + 1}' if mark else ''}: {error.problem}. {cure}"


def _check_keys(path: str | Path, node: yaml.Node, prefix: str, seen: set[int]) -> None:
    if id(node) in seen:  # an alias
        return
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            _check_keys(path, item, f"{prefix}{index}.", seen)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{path}, line {line}: a key cannot be a list or a section. {QUOTE_PATTERN}")
            if name in lines and name != "<<":
                raise InputError(
                    f"{path}, line {line}: {prefix}{name} is given twice, first in line {lines[name]}, and "
                    "the first would be lost. Merge them into one."
                )
            lines[name] = line
            _check_keys(path, value, f"{prefix}{name}.", seen)
