"""How an application's users reach a function, in a line each."""

import re

from pytest_llmgen._python.frameworks.applications import Application, Entrance
from pytest_llmgen._python.frameworks.commands import usage
from pytest_llmgen._python.frameworks.protocol import Command


def describe_entrance(entrance: Entrance) -> str:
    part = entrance.part
    if isinstance(part, Command):
        call = part.invoke.replace("{}", f"[{', '.join([*map(repr, part.words), '...'])}]")
        return f"The command `{usage(part)}`: {_with_imports(call, (*part.imports, *entrance.imports))}"
    names: dict[str, list[str]] = {}
    for each in part.inputs:
        if each.place != "path":
            names.setdefault(each.place, []).append(each.name + ("" if each.required else "?"))
    inputs = "".join(f" ({place}: {', '.join(listed)})" for place, listed in names.items())
    client = _with_imports(part.client.code, (*part.client.imports, *entrance.imports))
    return f"`{part.method} {part.path}`{inputs} through {client}"


def _with_imports(code: str, imports: tuple[str, ...]) -> str:
    return f"`{code}`" + (f", after `{'; '.join(imports)}`" if imports else "")


def fixtures_for(entrance: Entrance, application: Application) -> list[str]:
    """Those that a test of it would take: its client or runner, and the ways to sign in."""
    if isinstance(entrance.part, Command):
        code = [entrance.part.invoke]
    else:
        code = [entrance.part.client.code, *(each.statement or each.headers for each in application.sign_ins)]
    return [name for each in code for name in re.findall(r"^\w+", each) if name in application.fixtures]


def trace_of(entrance: Entrance) -> re.Pattern[str]:
    """What a test of it spells out."""
    part = entrance.part
    if isinstance(part, Command):
        return re.compile(rf"['\"]{re.escape(part.words[-1])}\b" if part.words else rf"\({part.program}\b")
    pieces = map(re.escape, re.split(r"\{\w+\}", part.path))
    return re.compile("['\"]" + "[^/'\"]+".join(pieces) + "['\"?]")
