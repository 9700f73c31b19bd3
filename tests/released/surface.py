"""Describe the names and the command line of the lesionprobe that is imported, and compare descriptions."""

import argparse
import ast
import inspect
import textwrap
from dataclasses import fields, is_dataclass
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from unittest.mock import patch

import lesionprobe

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_MANY = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_PROTOCOLS = {"__call__", "__contains__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}
_ROOT = Path(lesionprobe.__file__).parent
VALUE = "value"


def public_names():
    """By module, each name that it defines and `Class.member`: a function's parameters, or else `VALUE`."""
    listing = {}
    for path in sorted(_ROOT.rglob("*.py")):
        parts = [part for part in path.relative_to(_ROOT).with_suffix("").parts if part != "__init__"]
        if any(part.startswith("_") for part in parts):
            continue
        module = import_module(".".join(["lesionprobe", *parts]))
        listing[module.__name__] = names = {}
        for name in _defined(module):
            names |= described(name, getattr(module, name))
    return listing


def described(name, found):
    if inspect.isclass(found):
        return {name: parameters_text(found)} | {f"{name}.{key}": own for key, own in _members(found).items()}
    is_function = inspect.isroutine(found) or hasattr(found, "__wrapped__")
    return {name: parameters_text(found) if is_function else VALUE}


def _defined(module):
    names = list(getattr(module, "__all__", []))
    for node in ast.parse(Path(module.__file__).read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)]
    return [name for name in names if not name.startswith("_")]


def _members(cls):
    """Fields, properties and methods, own or inherited within the package. Methods are without `self`."""
    found = dict.fromkeys([field.name for field in fields(cls)] if is_dataclass(cls) else [], VALUE)
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("lesionprobe"):
            continue
        for name in [*_set_on_self(base), *inspect.get_annotations(base), *vars(base)]:
            if name.startswith("_") and name not in _PROTOCOLS:
                continue
            own = vars(base).get(name)
            if isinstance(own, classmethod | staticmethod):
                found[name] = f"on the class {parameters_text(getattr(cls, name))}"
            else:
                found[name] = parameters_text(own.__get__(cls)) if inspect.isfunction(own) else VALUE
    if hasattr(cls, "_fields"):  # A named tuple is unpacked, so it cannot even gain a field.
        found["_fields"] = " ".join(cls._fields)
    if issubclass(cls, Exception):
        found["__mro__"] = next(base.__name__ for base in cls.__mro__ if base.__module__ == "builtins")
    return found


def _set_on_self(cls):
    for method in filter(inspect.isfunction, vars(cls).values()):
        if Path(method.__code__.co_filename).is_relative_to(_ROOT):  # not one that `dataclass` wrote
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method)))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        yield name


def parameters_text(function):
    """Such as `(bank, k=10, *, settings=...)`, where the dots stand for a default that is no literal."""
    try:
        given = inspect.signature(function).parameters.values()
    except ValueError:  # an exception, which takes anything
        return "(*args)"
    bare = [Parameter(one.name, one.kind, default=_literal(one.default)) for one in given]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def _literal(default):
    try:
        return default if default is Parameter.empty else ast.literal_eval(repr(default))
    except (ValueError, SyntaxError):
        return ...


def broken_names(module, released):
    """A line for each of a module's `released` names that today's `module` does not serve."""
    present = {}
    for name in released:
        if "." not in name and hasattr(module, name):
            present |= described(name, getattr(module, name))
    for name, was in released.items():
        now = present.get(name)
        if now is None:
            yield f"{name} is gone"
        elif was.endswith(")") and now.endswith(")") and now.startswith(was.partition("(")[0]):
            calls = (text[text.index("(") :] for text in (was, now))
            yield from (f"{name}: {why}" for why in broken_calls(*calls))
        elif now != was:
            yield f"{name} was `{was}` and is `{now}`"


def broken_calls(released, present):
    """Why some call that fitted the `released` parameters does not fit the `present` ones, both as text."""
    old, new = (inspect.signature(eval(f"lambda {text[1:-1]}: 0")).parameters for text in (released, present))
    places = [name for name, one in new.items() if one.kind in _POSITIONAL]
    taken = set()
    for place, (name, was) in enumerate(old.items()):
        if was.kind in _MANY:
            if not any(one.kind == was.kind for one in new.values()):
                yield f"{was} is gone"
            continue
        now = new.get(places[place] if was.kind == was.POSITIONAL_ONLY and place < len(places) else name)
        if now is None or now.kind in _MANY:
            yield f"{name} is gone"
            continue
        taken.add(now.name)
        if was.kind in _POSITIONAL and places[place : place + 1] != [now.name]:
            yield f"{name} is no longer argument {place + 1}"
        if was.kind != was.POSITIONAL_ONLY and now.kind == now.POSITIONAL_ONLY:
            yield f"{name} cannot be given by name"
        if was.default is not was.empty and now.default is now.empty:
            yield f"{name} has lost its default"
        elif was.default not in (was.empty, ..., now.default):
            yield f"{name} defaults to {now.default!r}, not {was.default!r}"
    for name, now in new.items():
        if name not in taken and now.kind not in _MANY and now.default is now.empty:
            yield f"{name} is new and has no default"


class _Parsed(Exception):
    pass


def _parser():
    """The parser that `main` builds, taken before it runs a command."""
    from lesionprobe.cli import main

    def stop(parser, *_):
        raise _Parsed(parser)

    with patch.object(argparse.ArgumentParser, "parse_known_args", stop):
        try:
            main([])
        except _Parsed as stopped:
            return stopped.args[0]
    raise AssertionError("lesionprobe.cli.main parsed nothing")


def command_lines():
    """For each command its shortest line, and that line with each flag and each of the flag's choices."""
    (commands,) = (one.choices for one in _parser()._actions if isinstance(one, argparse._SubParsersAction))
    lines = []
    for command, parser in commands.items():
        actions = [action for action in parser._actions if action.dest != "help"]
        least = [command]
        for action in actions:
            least += [*action.option_strings[:1], action.metavar or action.dest] * action.required
        lines.append(least)
        for action in actions:
            values = [[one] for one in action.choices or [action.metavar or action.dest]]
            for flag in [] if action.required else action.option_strings:
                lines += [[*least, flag, *value] for value in ([[]] if action.nargs == 0 else values)]
    return [" ".join(line) for line in lines]


def unparsed(line):
    """The words of a command line that the parser does not know. It exits on a line that it refuses."""
    return _parser().parse_known_args(line.split())[1]
