"""The checks that a documented example could mean. Docs show a value, its repr, what it prints, or both."""

import ast
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from pytest_llmgen._python.explore.seeds.examples import Example
from pytest_llmgen._python.source.syntax import FunctionNode, called_name

_PRINTED = "capsys.readouterr().out"
_FORGET_PRINTED = "capsys.readouterr()\n"


@dataclass(frozen=True)
class Reading:
    code: str
    sees: Literal["value", "text", "printed", "printed and text", "gist"]

    @property
    def reads_well(self) -> bool:
        """Enough so to be kept as a test."""
        return self.sees in ("value", "text", "printed")


def readings_of(example: Example, function: FunctionNode) -> list[Reading]:
    """The likeliest comes first."""
    readings = list(_readings(example))
    match ast.parse(example.source).body, function.returns:
        case [ast.Expr(ast.Call() as call)], ast.Constant(None) if called_name(call) == function.name:
            if example.output != "None":
                readings.sort(key=lambda reading: reading.sees != "printed")
    return readings


def likeliest(example: Example, outcomes: Mapping[Reading, str]) -> Reading:
    """Of readings that all failed, the one that will hold once the code is fixed."""
    first = next(iter(outcomes))
    last = {reading.sees: reading for reading in outcomes}
    seen = {sees: outcomes[reading] for sees, reading in last.items()}
    is_silent = seen.get("text") == seen.get("printed and text", seen.get("text"))
    if "printed" in seen and (
        first.sees == "printed" or (not is_silent and seen.get("text") == "gives 'None'")
    ):
        return next(each for each in outcomes if each.sees == "printed" and outcomes[each] == seen["printed"])
    if not is_silent and first.sees == "text" and "\n" in example.output:
        return last["printed and text"]
    return first


def _readings(example: Example) -> Iterator[Reading]:
    source, output = example.source, example.output
    if example.error:
        yield Reading(f"with pytest.raises({example.error}):\n{textwrap.indent(source, '    ')}", "value")
        return
    # The earlier lines of the docstring may have printed too.
    afresh = _FORGET_PRINTED if example.setup else ""
    match ast.parse(source, mode="eval").body:
        case ast.Call(func=ast.Name(id="print"), args=[printed], keywords=[]):
            source = ast.unparse(printed)
            yield Reading(f"assert str({source}) == {output!r}", "text")
            yield Reading(f"assert str({source}).split() == {output!r}.split()", "gist")
            exact = loose = "str(result)"
        case ast.Call(func=ast.Name(id="print")):
            return
        case _:
            yield from _as_a_value(source, output)
            yield Reading(f"assert repr({source}) == {output!r}", "text")
            for start in dict.fromkeys(("", afresh)):
                yield Reading(f"{start}{source}\nassert {_PRINTED} == {output + chr(10)!r}", "printed")
            either = f"(repr(shown := {source}).split(), str(shown).split())"
            yield Reading(f"assert {output!r}.split() in {either}", "gist")
            exact, loose = "repr(result)", "('' if result is None else repr(result))"
    call = f"{afresh}result = {source}\n"
    yield Reading(f"{call}assert {_PRINTED} + {exact} == {output!r}", "printed and text")
    yield Reading(f"{call}assert ({_PRINTED} + {loose}).split() == {output!r}.split()", "gist")


def _as_a_value(source: str, output: str) -> Iterator[Reading]:
    try:
        value = ast.parse(output, mode="eval").body
    except (SyntaxError, ValueError):
        return
    if not isinstance(value, ast.Name):
        operator = "is" if output in ("True", "False", "None") else "=="
        yield Reading(f"assert ({source}) {operator} ({output})", "value")
        if "." in output:
            yield Reading(f"assert ({source}) == pytest.approx({output})", "value")
        yield Reading(f"assert bool(({source}) == ({output}))", "gist")
