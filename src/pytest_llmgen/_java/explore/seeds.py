"""Candidates that cost no request: Javadoc's examples, calls made up from types, and variations of calls."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._java.context import plain_docs
from pytest_llmgen._java.prove.case import Case, Step, temporary_folder, variable_for
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.rescue.statements import equality
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

_MOST_GUESSES, _MOST_VARIATIONS = 16, 32
_DEEPEST = _MOST_FILLERS = 2
_STREAMS = {"IntStream": "int", "LongStream": "long", "DoubleStream": "double", "Stream": ""}
_WHOLE = ["3", "0", "1", "-1", "10"]
_FRACTIONS = ["2.5", "0.0", "-1.5", "1.0", "Double.NaN", "Double.POSITIVE_INFINITY"]
_TEXTS = ['"abc"', '""', '"a b"', '"42"']
_FOLDER = "tempDir"
# A folder, a file that is missing, one with a line in it, and a folder with that file.
_WRITTEN = f'Files.write({_FOLDER}.resolve("a.txt"), "abc".getBytes())'
_PATHS = [_FOLDER, f'{_FOLDER}.resolve("a.txt")', _WRITTEN, f"{_WRITTEN}.getParent()"]
_NAMES_A_PATH = re.compile(r"(?i).*(path|dir|directory|folder|file|filename)")
_VALUES = {
    "int": _WHOLE,
    "long": [f"{each}L" for each in _WHOLE],
    "short": [f"(short) {each}" for each in _WHOLE],
    "byte": [f"(byte) {each}" for each in _WHOLE],
    "double": _FRACTIONS,
    "float": ["2.5f", "0.0f", "-1.5f", "Float.NaN"],
    "boolean": ["true", "false"],
    "char": ["'a'", "'0'", "' '"],
    "BigInteger": [f"BigInteger.valueOf({each})" for each in _WHOLE],
    "BigDecimal": [f'new BigDecimal("{each}")' for each in ("2.50", "0", "-1", "1000")],
    "LocalDate": ["LocalDate.of(2024, 2, 29)", "LocalDate.of(2023, 12, 31)"],
    "Instant": ['Instant.parse("2024-02-29T12:00:00Z")'],
    "Duration": ["Duration.ofMinutes(90)", "Duration.ZERO"],
    "Clock": ['Clock.fixed(Instant.parse("2024-02-29T12:00:00Z"), ZoneOffset.UTC)'],
    "Path": _PATHS,
    "File": [f"{each}.toFile()" for each in _PATHS],
    "Locale": ["Locale.US"],
    "Charset": ["StandardCharsets.UTF_8"],
    **dict.fromkeys(("String", "CharSequence", "Object"), _TEXTS),
}
# For the second and later parameters that have the same usual value.
_SPARE_VALUES = {
    "3": ["5", "8", "12"],
    "3L": ["5L", "8L", "12L"],
    "2.5": ["4.0", "7.5", "12.0"],
    "2.5f": ["4.0f", "7.5f", "12.0f"],
    '"abc"': ['"de"', '"fghi"', '"j"'],
}
_UNBOXED = {"Integer": "int", "Character": "char"} | {x.title(): x for x in _VALUES if x.islower()}
_LITERAL = r"""-?\d[\d_]*(?:\.\d+)?[LlFfDd]?|true|false|null|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
_CLAIM = re.compile(
    rf"\s*;?\s*(?://\s*(?:returns|gives|=>|->)?|returns|gives|is|==?|=>|->)\s*({_LITERAL})(?=\s*[,.;)]?(?:\s+[A-Za-z@]|\s*$))"
)
_CALL = r"(?:\b(\w+)\.)?\b{}(\((?:\"(?:\\.|[^\"\\])*\"|[^()\"]|\([^()]*\))*\))"


def documented(method: Method) -> list[Case]:
    """Such as `{@code half(4)} returns {@code 2}`, for a static method."""
    docs, cases = plain_docs(method), []
    for call in re.finditer(_CALL.format(re.escape(method.member)), docs) if method.static else ():
        claim = _CLAIM.match(docs, call.end())
        if claim and call[1] in (None, method.owner.rpartition(".")[2]):
            subject = f"{method.owner}.{method.member}{call[2]}"
            delta = ["1e-9"] if re.fullmatch(r"-?\d+\.\d+\w?", claim[1]) else []
            if syntax.expression(subject):
                cases.append(
                    Case(method, (replace(equality(subject, claim[1], *delta), oracle=Oracle.DOCUMENTED),))
                )
    return cases


class SeedWriter:
    """Writes expressions of the types that a method takes."""

    def __init__(self, project: Project, method: Method) -> None:
        self._project, self._method = project, method
        self._uses = project.uses(method.name)
        self._outlines: dict[str, dict[str, Any]] = {
            project.outlines[name]["name"]: project.outlines[name] for name in self._uses["types"]
        }

    def calls(self) -> list[Case]:
        method = self._method
        options = [self._values(kind, 0) for kind in self._uses["parameters"]]
        for at, (kind, name) in enumerate(method.parameters[: len(options)]):
            if kind == "String" and _NAMES_A_PATH.fullmatch(name):
                options[at] = [*(f"{each}.toString()" for each in _PATHS), *options[at]]
        if method.member == "new":
            heads = [f"new {method.owner}"]
        else:
            heads = [method.owner] if method.static else self._values(method.owner, 0)[:2]
        cases = []
        preparations = self._preparations()
        for number, head, *arguments in _sample([list(map(str, range(len(preparations)))), heads, *options]):
            steps = []
            if method.member != "new" and not method.static:
                steps.append(Step("declare", subject=head, type=method.owner, variable=self._receiver))
                steps += preparations[int(number)]
                head = self._receiver
            for at, (kind, name) in enumerate(method.parameters):
                # What a call may fill must be in a variable, for its contents to be checked.
                is_file = kind in ("Path", "File") and arguments[at] != _FOLDER
                if _is_void(method) and ("new " in arguments[at] or is_file):
                    steps.append(
                        Step("declare", subject=arguments[at], type=kind.replace("...", "[]"), variable=name)
                    )
                    arguments[at] = name
            call = head if method.member == "new" else f"{head}.{method.member}"
            steps.append(Step("call", subject=f"{call}({', '.join(arguments)})"))
            if any(_FOLDER in step.names for step in steps):
                steps.insert(0, temporary_folder("Path", _FOLDER))
            cases.append(Case(method, _with_named_mocks(steps)))
        return cases

    def opening(self) -> list[str]:
        """The first lines of a test, up to where a model must choose a value."""
        method, lines = self._method, []
        if method.static or method.member == "new":
            call = f"{method.owner}.{method.member}" if method.static else f"new {method.owner}"
            return [f"{call}({self._first_argument()}"]
        outline = self._outlines.get(method.owner, {"makers": [], "constants": []})
        head, parameters = min(map(_maker, outline["makers"]), key=lambda m: len(m[1]), default=("", []))
        start = f"{method.owner} {self._receiver} ="
        if not head:
            return [f"{start} {method.owner}." if outline["constants"] else start]
        mocked = list(
            itertools.takewhile(lambda each: self._values(each[0], 1)[0].startswith("mock("), parameters)
        )
        lines += [f"{kind} {name} = {self._values(kind, 1)[0]};" for kind, name in mocked]
        given = ", ".join(name for _, name in mocked)
        if len(mocked) < len(parameters):
            return [*lines, f"{start} {head}({given}{',' * bool(mocked)}"]
        # Without arguments, only earlier calls can make a difference, so the model chooses those too.
        call = (
            f"{self._receiver}.{method.member}({self._first_argument()}"
            if method.parameters
            else self._receiver
        )
        return [*lines, f"{start} {head}({given});", "when(" if mocked else call]

    def _first_argument(self) -> str:
        """How it begins, where a bare literal would call another overload, or none."""
        kind = next(iter(self._uses["parameters"]), "").partition("<")[0]
        if re.fullmatch(r"\w{2,}\[]", kind):
            return f"new {kind} {{"
        if kind in ("BigInteger", "BigDecimal"):
            return f'new {kind}("'
        if kind in _STREAMS:
            return f"{kind}.of("
        return "Arrays.asList(" if kind in ("List", "Collection", "Iterable") else ""

    def _preparations(self) -> list[list[Step]]:
        """Nothing, or calls that put something into the object first."""
        method = self._method
        fillers = [
            other
            for other in self._project.index.files[method.path].methods
            if other.owner == method.owner and other.parameters and _is_void(other)
            if not (
                other.static or other.private or other.standing or method.static or method.member == "new"
            )
        ]
        found: list[list[Step]] = [[]]
        for other in fillers[:_MOST_FILLERS]:
            writer = SeedWriter(self._project, other)
            rows = _sample([writer._values(kind, 1) for kind in writer._uses["parameters"]])[:2]
            found.append(
                [Step("other", f"{self._receiver}.{other.member}({', '.join(row)});") for row in rows]
            )
        return found

    @property
    def _receiver(self) -> str:
        taken = {"class", "enum", "default", "package", "case", "switch", *_VALUES}
        taken |= {name for _, name in self._method.parameters}
        return syntax.unused(variable_for(self._method.owner), taken.__contains__)

    def _values(self, kind: str, depth: int) -> list[str]:
        kind = kind.replace("...", "[]").removeprefix("? extends ").removeprefix("? super ")
        raw, _, inside = kind.removesuffix(">").partition("<")
        if kind.endswith("[]"):
            items = self._values(kind[:-2], depth + 1)
            raw = re.sub(r"<.*>", "", "String[]" if len(kind) == len("T[]") else kind)
            return [f"new {raw} {{{', '.join(items[:count])}}}" for count in (3, 0, 1)]
        if known := _VALUES.get(_UNBOXED.get(raw, raw)):
            return known + ["null"] * (known is _TEXTS and depth == 0)
        if len(raw) == 1:
            return _TEXTS
        if raw in _STREAMS:
            items = self._values(_STREAMS[raw] or inside or "String", depth + 1)
            return [f"{raw}.of({', '.join(items[:count])})" for count in (3, 0)]
        if raw in ("List", "Collection", "Iterable", "Iterator", "Set", "Optional"):
            items = [item for item in self._values(inside or "String", depth + 1) if item != "null"]
            if raw == "Optional":
                return [*(f"Optional.of({item})" for item in items[:1]), "Optional.empty()"]
            lists = [f"Arrays.asList({', '.join(items[:count])})" for count in (3, 0, 1)]
            form = {"Set": "new LinkedHashSet<>({})", "Iterator": "{}.iterator()"}.get(raw, "{}")
            return [form.format(each) for each in lists]
        if raw == "Map":
            return ["new HashMap<>()"]
        return self._objects(raw, depth) or ["null"]

    def _objects(self, name: str, depth: int) -> list[str]:
        outline = self._outlines.get(name)
        if outline is None or depth > _DEEPEST:
            return []
        made = [f"{name}.{constant}" for constant in outline["constants"]]
        for head, parameters in sorted(map(_maker, outline["makers"]), key=lambda maker: len(maker[1]))[:2]:
            options = [self._values(kind, depth + 1) for kind, _ in parameters]
            made += [f"{head}({', '.join(arguments)})" for arguments in _sample(options)[:3]]
        made += [each for kind in outline["permits"] for each in self._objects(kind, depth)[:2]]
        if not made and outline["kind"] in ("interface", "abstract class") and self._project.has_mockito:
            made.append(f"mock({name}.class{', CALLS_REAL_METHODS' * (name == self._method.owner)})")
        return made


def _is_void(method: Method) -> bool:
    return bool(re.search(rf"\bvoid\s+{re.escape(method.member)}\b", method.source))


def _with_named_mocks(steps: Sequence[Step]) -> tuple[Step, ...]:
    """So that the calls that they get can be checked."""
    mocks: list[Step] = []
    taken = {name for step in steps for name in step.names}

    def named(found: re.Match[str]) -> str:
        name = syntax.unused(variable_for(found[1]), taken.__contains__)
        taken.add(name)
        mocks.append(Step("declare", subject=found[0], type=found[1], variable=name))
        return name

    rest = [
        replace(step, subject=re.sub(r"\bmock\(([\w.]+)\.class\)", named, step.subject)) for step in steps
    ]
    return (*mocks, *rest)


def _maker(signature: str) -> tuple[str, list[tuple[str, str]]]:
    """From `new Cart(Map<String,Item> items) throws X`. javac puts no space after a comma within a type."""
    head, _, rest = signature.partition("(")
    listed = filter(None, rest.rpartition(")")[0].split(", "))
    return head, [(each.rpartition(" ")[0], each.rpartition(" ")[2]) for each in listed]


def _sample(options: Sequence[Sequence[str]]) -> list[list[str]]:
    """The usual values, then each other value alone, then some mixtures."""
    options = _distinct(options)
    usual = [each[0] for each in options]
    single = [
        [*usual[:at], each[rank], *usual[at + 1 :]]
        for rank in range(1, _MOST_GUESSES)
        for at, each in enumerate(options)
        if rank < len(each)
    ]
    chance = random.Random(0)
    mixed = [[chance.choice(each) for each in options] for _ in range(_MOST_GUESSES)]
    return [list(row) for row in dict.fromkeys(map(tuple, [usual, *single, *mixed]))][:_MOST_GUESSES]


def _distinct(options: Sequence[Sequence[str]]) -> list[list[str]]:
    """Parameters of one type get different usual values, or a test could not tell them apart."""
    seen: Counter[str] = Counter()
    result = []
    for values in options:
        spare = _SPARE_VALUES.get(values[0], [])[: seen[values[0]]][-1:]
        seen[values[0]] += 1
        result.append([*spare, *values])
    return result


def variations(project: Project, method: Method, starting_points: Sequence[Case]) -> list[Case]:
    """One literal or enum constant changed, to a value that the method mentions or to a usual boundary."""
    uses = project.uses(method.name)
    mentioned = re.findall(_LITERAL, " ".join([syntax.tokens(syntax.parse(method.source)), *uses["fields"]]))
    enums = {
        outline["name"]: outline["constants"]
        for point in starting_points
        for outline in map(project.outlines.__getitem__, project.uses(point.method.name)["types"])
        if outline["kind"] == "enum"
    }
    columns = [
        [
            bare.with_steps([*bare.steps[:at], changed, *bare.steps[at + 1 :]])
            for changed in _changed(step, start, old, mentioned, enums)
        ]
        for bare in map(calls_only, starting_points)
        for at, step in enumerate(bare.steps)
        for start, old in _places(step.subject or step.code, enums)
    ]
    ranked = (case for row in itertools.zip_longest(*columns) for case in row if case)
    return list({case.key: case for case in ranked}.values())[:_MOST_VARIATIONS]


def calls_only(case: Case) -> Case:
    steps = [
        Step("call", subject=step.subject) if step.oracle else step
        for step in case.steps
        if step.kind != "check"
    ]
    return replace(case, steps=tuple(tidied(steps)), name="", origin=None, promised=0)


def _places(code: str, enums: dict[str, list[str]]) -> Iterator[tuple[int, str]]:
    constants = "".join(rf"|{re.escape(name)}\.[A-Z_0-9]+" for name in enums)
    for found in re.finditer(rf"(?<![\w.])(?:{_LITERAL}{constants})(?![\w.])", code):
        yield found.start(), found[0]


def _changed(
    step: Step, start: int, old: str, mentioned: Sequence[str], enums: dict[str, list[str]]
) -> Iterator[Step]:
    numbers = [float(x.replace("_", "").rstrip("LlFfDd")) for x in mentioned if re.match(r"-?\d", x)]
    near = [value + offset for value in sorted(set(numbers), key=abs, reverse=True) for offset in (0, 1, -1)]
    owner = old.rpartition(".")[0]
    if owner in enums:
        options = [f"{owner}.{constant}" for constant in enums[owner]]
    elif old in ("true", "false"):
        options = ["true", "false"]
    elif old[0] in "\"'":
        usual = [*_TEXTS, "null"] if old[0] == '"' else _VALUES["char"]
        options = [each for each in mentioned if each[0] == old[0] and len(each) < 20] + usual
    elif "." in old:
        options = [f"{value}{old[-1] * old[-1].isalpha()}" for value in (*near, 0.0, -1.5, 0.5, 1e6)]
        options += _FRACTIONS[-2:]
    else:
        options = [f"{int(value)}{old[-1] * old[-1].isalpha()}" for value in (*near, 0, -1, 1, 2, 7, 100)]
    for new in dict.fromkeys(options) if old != "null" else ():
        code = step.subject or step.code
        code = code[:start] + new + code[start + len(old) :]
        if new != old:
            yield replace(step, subject=code) if step.subject else replace(step, code=code)
