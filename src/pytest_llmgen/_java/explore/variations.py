"""Exploring: a call that gets into a method, with one literal changed to a value that it may test for."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_llmgen._java.explore.values import CHARACTERS, FRACTIONS, TEXTS
from pytest_llmgen._java.prove.case import Case, Step
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

LITERAL = r"""-?\d[\d_]*(?:\.\d+)?[LlFfDd]?|true|false|null|"(?:\\.|[^"\\])*"|'(?:\\.[0-9a-fA-F]*|[^'\\])'"""

_MOST_VARIATIONS = 40
_MOST_CALLEES = 6
_LONGEST_TEXT = 20
_INT_BITS, _LONG_BITS = 31, 63
_SHIFT = re.compile(r"(?:<<|>>>?) (\d+|(?:\w+ \. )?\w+)")


@dataclass(frozen=True)
class _Mentioned:
    """What a method and the methods that it calls have in their code."""

    numbers: list[float | int]
    texts: list[str]
    """As literals, of strings and of characters."""
    enums: dict[str, list[str]]


def variations(
    project: Project, method: Method, starting_points: Sequence[Case], tried: Collection[str]
) -> list[Case]:
    """`tried` has the keys of earlier ones."""
    mentioned = _mentioned(project, method, starting_points)
    columns = [
        [
            bare.with_steps([*bare.steps[:at], _changed(step, place, new), *bare.steps[at + 1 :]])
            for new in _options(place[0], bare, mentioned)
        ]
        for bare in map(calls_only, starting_points)
        for at, step in reversed(list(enumerate(bare.steps)))
        for place in _places(step.subject or step.code, mentioned.enums)
    ]
    ranked = {case.key: case for row in itertools.zip_longest(*columns) for case in row if case}
    return [case for key, case in ranked.items() if key not in tried][:_MOST_VARIATIONS]


def calls_only(case: Case) -> Case:
    steps = [
        Step("call", subject=step.subject) if step.oracle else step
        for step in case.steps
        if step.kind != "check"
    ]
    return replace(case, steps=tuple(tidied(steps)), name="", origin=None, promised=0)


def _mentioned(project: Project, method: Method, starting_points: Sequence[Case]) -> _Mentioned:
    methods = project.index.callees(method)[:_MOST_CALLEES]
    code = " ".join(_without_messages(syntax.tokens(syntax.parse(each.source))) for each in methods)
    fields = [field for each in methods for field in project.uses(each.name)["fields"]]
    constants = dict(re.findall(r"(?m)\.(\w+) = (.+)$", "\n".join(fields)))
    literals = re.findall(
        rf"(?<![\w.])(?:0[xX][\da-fA-F_]+[Ll]?|{LITERAL})(?!\w)", " ".join([code, *constants.values()])
    )
    numbers = [_number(each) for each in literals if re.match(r"-?\d", each)]
    # A shift draws a boundary at a power of two.
    shifts = (constants.get(each.rpartition(" ")[2], each) for each in _SHIFT.findall(code))
    numbers += [2 ** int(each) for each in shifts if each.isdecimal() and int(each) < _LONG_BITS]
    enums = {
        outline["name"]: outline["constants"]
        for point in starting_points
        for outline in map(project.outlines.__getitem__, project.uses(point.method.name)["types"])
        if outline["kind"] == "enum"
    }
    texts = [each for each in literals if each[0] in "\"'" and 2 < len(each) < _LONGEST_TEXT]
    return _Mentioned(sorted(set(numbers), key=lambda n: (-abs(n), n)), list(dict.fromkeys(texts)), enums)


def _without_messages(code: str) -> str:
    """What is said after a failure is no input that the method looks for."""
    return re.sub(r'\bthrow new [^;]*|(\b(?:check|require)[A-Z]\w* \([^;]*?) , "[^;]*', r"\1", code)


def _number(literal: str) -> float | int:
    plain = literal.replace("_", "").rstrip("Ll")
    if plain[:2].lower() == "0x":
        return int(plain, 16)
    return int(plain) if plain.lstrip("-").isdecimal() else float(plain.rstrip("FfDd"))


def _places(code: str, enums: Collection[str]) -> Iterator[re.Match[str]]:
    constants = "".join(rf"|{re.escape(name)}\.[A-Z_0-9]+" for name in enums)
    return re.finditer(rf"(?<![\w.])(?:{LITERAL}{constants})(?![\w.])", code)


def _changed(step: Step, place: re.Match[str], new: str) -> Step:
    code = place.string[: place.start()] + new + place.string[place.end() :]
    return replace(step, subject=code) if step.subject else replace(step, code=code)


def _options(old: str, case: Case, mentioned: _Mentioned) -> list[str]:
    beside = [place[0] for place in _places(case.body, ())]
    owner = old.rpartition(".")[0]
    if owner in mentioned.enums:
        options = [f"{owner}.{constant}" for constant in mentioned.enums[owner]]
    elif old in ("true", "false", "null"):
        options = ["true", "false"] if old != "null" else []
    elif old[0] == '"':
        options = _texts(old, mentioned.texts, beside)
    elif old[0] == "'":
        options = [each for each in (*mentioned.texts, *beside) if each[0] == "'"] + CHARACTERS
    else:
        options = _numbers(old, mentioned.numbers, beside)
    return [new for new in dict.fromkeys(options) if new != old]


def _texts(old: str, mentioned: Sequence[str], beside: Sequence[str]) -> list[str]:
    """Each word of the method alone, before and after the text, and twice within it."""
    text = old[1:-1]
    words = [each[1:-1].replace('"', '\\"') if each == "'\"'" else each[1:-1] for each in mentioned]
    others = [each[1:-1] for each in beside if each[0] == '"' and each != old]
    found = [*words, *(form for word in words for form in (word + text, f"a{word}b{word}c", text + word))]
    # Texts that are compared may be equal, or differ at one end only.
    found += [form for other in others[:2] for form in (other + "x", "x" + other, other)]
    return [*(f'"{each}"' for each in found if len(each) < 2 * _LONGEST_TEXT), *TEXTS, "null"]


def _numbers(old: str, mentioned: Sequence[float | int], beside: Sequence[str]) -> list[str]:
    """The method's numbers and their neighbours, then those of the call, with which it may compare."""
    suffix = old[-1] * old[-1].isalpha()
    own = [_number(each) for each in beside if re.match(r"-?\d", each) and each != old]
    own += [len(each) - 2 for each in beside if each[0] == '"']
    near = [value + offset for offset in (0, 1, -1) for value in mentioned] + [-_number(old), *own]
    near += [value + offset for value in own for offset in (1, -1)]
    if "." in old:
        return [f"{float(value)}{suffix}" for value in (*near, 0, -1.5, 0.5, 1e6)] + FRACTIONS[-2:]
    limit = 2 ** (_LONG_BITS if suffix else _INT_BITS)
    whole = [int(value) for value in (*near, 0, -1, 1, 2, 7, 100) if -limit <= value < limit]
    kind = "Long" if suffix else "Integer"
    names = {-limit: f"{kind}.MIN_VALUE", limit - 1: f"{kind}.MAX_VALUE"}
    return [names.get(value, f"{value}{suffix}") for value in whole]
