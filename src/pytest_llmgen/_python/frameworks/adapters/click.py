"""Commands of click, and of typer, whose commands have the same shape."""

import enum
import inspect
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import PurePath
from typing import Any

from pytest_llmgen._python.frameworks.protocol import Command, Input, is_a

_CLICK_KINDS = {
    "integer": "integer",
    "integer range": "integer",
    "float": "number",
    "float range": "number",
    "boolean": "boolean",
    "datetime": "date",
    "uuid": "uuid",
    "path": "file",
    "file": "file",
    "filename": "file",
    "directory": "folder",
}
_HINTED_KINDS = {"int": "integer", "float": "number", "bool": "boolean", "datetime": "date", "UUID": "uuid"}

_Typed = tuple[str, tuple[object, ...]]
"""An input's kind, and the values that it is limited to."""


class Click:
    def parts_of(self, value: Any, name: str) -> Iterator[Command]:
        if is_a(type(value), "click.Command"):
            imports = ("from click.testing import CliRunner",)
            root = Command((), value.name or name, (), f"CliRunner().invoke({name}, {{}})", imports)
            yield from commands_in(value, root)


class Typer:
    def parts_of(self, value: Any, name: str) -> Iterator[Command]:
        if is_a(type(value), "typer.Typer"):
            imports = ("from typer.testing import CliRunner",)
            root = Command((), name, (), f"CliRunner().invoke({name}, {{}})", imports)
            yield from commands_in(import_module("typer.main").get_command(value), root, _by_hint)


def _by_type(parameter: Any, callback: Any) -> _Typed:
    kind = parameter.type
    if choices := getattr(kind, "choices", None):
        return "string", tuple(each.name if isinstance(each, enum.Enum) else each for each in choices)
    lowest = getattr(kind, "min", None)
    return _CLICK_KINDS.get(kind.name, "string"), () if lowest is None else (lowest + 1,)


def _by_hint(parameter: Any, callback: Any) -> _Typed:
    """typer's own records of types differ between its releases, but the hints are the project's."""
    hint: Any = None
    with suppress(NameError):
        hint = typing.get_type_hints(inspect.unwrap(callback)).get(parameter.name)
    while typing.get_args(hint) and typing.get_origin(hint) is not typing.Literal:
        hint = typing.get_args(hint)[0]  # of an optional or a list
    if not isinstance(hint, type):
        return "string", typing.get_args(hint)
    if issubclass(hint, enum.Enum):
        return "string", tuple(member.value for member in hint)
    if issubclass(hint, PurePath) or hint.__name__.startswith("File"):
        return "file", ()
    return _HINTED_KINDS.get(hint.__name__, "string"), ()


def commands_in(
    command: Any, so_far: Command, typed: Callable[[Any, Any], _Typed] = _by_type
) -> Iterator[Command]:
    """`so_far` holds the words and the callbacks of the groups above it."""
    here = replace(so_far, handlers=(*filter(None, [command.callback]), *so_far.handlers))
    children = getattr(command, "commands", None)
    if command.callback and (not children or command.invoke_without_command):
        # Options such as `--version` act by themselves, and never reach the function.
        taken = [each for each in command.params if each.expose_value]
        yield replace(here, inputs=tuple(_input(each, *typed(each, command.callback)) for each in taken))
    for word, child in sorted((children or {}).items()):
        yield from commands_in(child, replace(here, words=(*here.words, word)), typed)


def _input(parameter: Any, kind: str, values: tuple[object, ...]) -> Input:
    if parameter.param_type_name == "argument":
        return Input(parameter.name, "argument", kind, values, parameter.required)
    if parameter.is_flag or parameter.count:
        changing = parameter.secondary_opts if parameter.default is True else ()
        return Input(max(changing or parameter.opts, key=len), "flag", required=False)
    # Without it, the command would wait for an answer.
    required = bool(parameter.required or parameter.prompt)
    return Input(max(parameter.opts, key=len), "option", kind, values, required)
