"""Command lines to try."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from pytest_llmgen._python.frameworks.calls import Call, messages_in, plain_name, unusual, usual
from pytest_llmgen._python.frameworks.protocol import Command, Input
from pytest_llmgen._python.source.syntax import FunctionNode

_NEW_FILE = "path = tmp_path / 'notes.txt'"


def usage(command: Command) -> str:
    """As a manual would give it."""
    words = [command.program, *command.words]
    for each in command.inputs:
        value = "|".join(map(str, each.values)) if len(each.values) > 1 else plain_name(each).upper()
        text = {"argument": value, "flag": each.name}.get(each.place, f"{each.name} {value}")
        words.append(text if each.required else f"[{text}]")
    return " ".join(words)


def command_lines(command: Command, code: Sequence[FunctionNode]) -> Iterator[Call]:
    """The plainest first, then each with one thing changed."""
    source = "\n".join(map(ast.unparse, code))
    content = '{"abc": 1}' if "json" in source else "Hello world\n"
    hopes = tuple(f"{text!r} in result.output" for text in dict.fromkeys(messages_in(code)))
    required = {each: usual(each) for each in command.inputs if each.required}

    def call(given: Mapping[Input, object], *words: str, has_file: bool = True, typed: str = "") -> Call:
        setup: list[str] = []
        if any(each.kind == "file" for each in given):
            setup = [_NEW_FILE, f"path.write_text({content!r})"] if has_file else [_NEW_FILE]
        arguments = list(map(repr, command.words))
        for each in filter(given.__contains__, command.inputs):
            arguments += _arguments(each, given[each])
        listed = f"[{', '.join(arguments)}]" + (f", input={typed!r}" if typed else "")
        return Call(
            tuple(setup), "result", command.invoke.replace("{}", listed), words, hopes, command.imports
        )

    yield call(required)
    if "confirm(" in source:
        yield call(required, "when confirmed", typed="y\n")
    for each in command.inputs:
        name = plain_name(each)
        if not each.required:
            yield call({**required, each: usual(each)}, f"with {name}")
        if each.kind == "file":
            yield call({**required, each: ""}, f"with missing {name}", has_file=False)
        for value in unusual(each, code) if each.place != "flag" else ():
            yield call({**required, each: value}, f"with {name} {value}".replace(" -", " minus "))


def _arguments(each: Input, value: object) -> list[str]:
    text = {"file": "str(path)", "folder": "str(tmp_path)"}.get(each.kind, repr(str(value)))
    return {"argument": [text], "flag": [repr(each.name)]}.get(each.place, [repr(each.name), text])
