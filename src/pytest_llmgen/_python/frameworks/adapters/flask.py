"""Flask's URL map, and the commands of `flask`."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_llmgen._python.frameworks.adapters.click import commands_in
from pytest_llmgen._python.frameworks.protocol import Client, Command, Input, Part, Route, is_a

_PARAMETER = re.compile(r"<(?:(?P<converter>\w+)(?:\((?P<options>.*?)\))?:)?(?P<name>\w+)>")
_KINDS = {"int": "integer", "float": "number", "uuid": "uuid"}


class Flask:
    def parts_of(self, value: Any, name: str) -> Iterator[Part]:
        if is_a(type(value), "flask.FlaskClient"):
            yield from _routes(value.application, name)
        elif is_a(type(value), "flask.FlaskCliRunner"):
            yield from _commands(value.app, name)
        elif is_a(type(value), "flask.Flask"):
            yield from _routes(value, f"{name}.test_client()")
            yield from _commands(value, f"{name}.test_cli_runner()")


def _commands(app: Any, runner: str) -> Iterator[Command]:
    return commands_in(app.cli, Command((), "flask", (), f"{runner}.invoke(args={{}})"))


def _routes(app: Any, client: str) -> Iterator[Route]:
    for rule in app.url_map.iter_rules():
        if (view := app.view_functions.get(rule.endpoint)) is None:
            continue
        path = _PARAMETER.sub(r"{\g<name>}", rule.rule)
        inputs = tuple(map(_input, _PARAMETER.finditer(rule.rule)))
        owner = getattr(view, "view_class", None)
        for method in sorted(set(rule.methods or ["GET"]) - {"HEAD", "OPTIONS"}):
            handlers = (getattr(owner, method.lower(), owner.dispatch_request), owner) if owner else (view,)
            yield Route(handlers, method, path, Client(client), inputs)


def _input(found: re.Match[str]) -> Input:
    choices = re.findall(r"[\w.-]+", found["options"] or "") if found["converter"] == "any" else ()
    return Input(found["name"], "path", _KINDS.get(found["converter"], "string"), tuple(choices))
