"""Candidates that cost no request: Javadoc's examples, and calls made up from types."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._java.context import plain_docs
from pytest_llmgen._java.explore.values import FOLDER, STREAMS, Values, listed, maker, sample
from pytest_llmgen._java.explore.variations import LITERAL
from pytest_llmgen._java.prove.case import COLLABORATOR, Case, Step, temporary_folder, variable_for
from pytest_llmgen._java.rescue.statements import equality
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

_MOST_FILLERS = 4
_MOST_RECEIVERS = 5
# In a longer call, the longer arguments get variables.
_LONGEST_CALL, _LONGEST_ARGUMENT = 56, 20
_RESERVED = {
    *("boolean", "byte", "case", "char", "class", "default", "double", "enum", "float", "import", "int"),
    *("long", "package", "short", "switch", "it"),
}
_CLAIM = re.compile(
    rf"\s*;?\s*(?://\s*(?:returns|gives|=>|->)?|returns|gives|is|==?|=>|->)\s*({LITERAL})(?=\s*[,.;)]?(?:\s+[A-Za-z@]|\s*$))"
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
    """Writes calls of one method."""

    def __init__(self, project: Project, method: Method) -> None:
        self._project, self._method = project, method
        self._values = Values(project, method)
        self._parameters = _parameters(project, method)

    def calls(self) -> list[Case]:
        method = self._method
        # Any number would do as a hash code, so a test must not insist on one.
        if method.member == "hashCode":
            return []
        fillers = self._fillers() if self._has_receiver else []
        receivers = self._values.of(method.owner)[:_MOST_RECEIVERS] if self._has_receiver else [""]
        if not fillers and not method.parameters:
            # There is nothing to read from an empty object.
            receivers.sort(key=lambda each: each.endswith("()"))
        # A setter must be seen to change something.
        options = self._values.for_parameters(self._parameters, unlike=receivers[0] * _fills(method))
        for (kind, name), values in zip(self._parameters, options, strict=True):
            if kind == "Object" and method.member == "equals":
                values[:] = [*receivers, self._receiver, '"abc"']
            if "null" not in values and _takes_null(method, name):
                values.append("null")
        preparations = self._preparations(self._receiver, fillers, receivers[0])
        # What fills an object is tried on a new one first, and what reads it on a filled one.
        is_filler = any(filler.member == method.member for filler in fillers)
        names = sorted(preparations, key=lambda name: bool(name) == is_filler)
        cases = [
            Case(method, self._steps(receiver, preparations[name], arguments, fills=bool(fills)))
            for *arguments, name, receiver, fills in sample([*options, names, receivers, ["filled", ""]])
        ]
        return list({case.key: case for case in cases}.values())

    def _steps(
        self, receiver: str, preparation: Sequence[Step], arguments: Sequence[str], *, fills: bool
    ) -> tuple[Step, ...]:
        steps, given = [], []
        if receiver:
            steps += [self._declaration(self._method.owner, self._receiver, receiver), *preparation]
        is_long = len(self._callee) + len(", ".join(arguments)) > _LONGEST_CALL
        for (kind, name), value in zip(self._parameters, arguments, strict=True):
            raw = kind.partition("<")[0]
            filling = self._filling(raw, name) if fills and value.replace("<>", "") == f"new {raw}()" else []
            if filling or self._needs_a_variable(kind, value, in_a_long_call=is_long):
                steps += [self._declaration(kind, name, value), *filling]
                given.append(name)
            else:
                given.append(value)
        steps.append(Step("call", subject=f"{self._callee}({listed(self._parameters, given)})"))
        if any(FOLDER in step.names for step in steps):
            steps.insert(0, temporary_folder("Path", FOLDER))
        return _with_named_collaborators(steps)

    def _needs_a_variable(self, kind: str, value: str, *, in_a_long_call: bool) -> bool:
        """What a call may change needs one too, for its contents to be checked."""
        if value == FOLDER or re.fullmatch(COLLABORATOR, value) or kind == "String" or kind.endswith("..."):
            return False
        if in_a_long_call and len(value) > _LONGEST_ARGUMENT:
            return True
        can_change = kind in ("Path", "File") or kind.startswith("List<") or kind.endswith("[]")
        return _is_void(self._method) and (can_change or "new " in value)

    def _declaration(self, kind: str, name: str, value: str) -> Step:
        if kind.endswith("[]") and value.startswith("new "):
            value = value[value.index("{") :]
        elif kind.startswith("List<") and value != "null" and _is_void(self._method):
            value = "new ArrayList<>()" if value.endswith("List()") else f"new ArrayList<>({value})"
        if kind == "Object" and self._method.member == "equals":
            kind = self._method.owner
        return Step("declare", subject=value, type=self._values.declared(kind), variable=name)

    @property
    def _has_receiver(self) -> bool:
        return not self._method.static and self._method.member != "new"

    @property
    def _callee(self) -> str:
        method = self._method
        if method.member == "new":
            return f"new {method.owner}" + "<>" * ("<" in self._values.declared(method.owner))
        return f"{method.owner if method.static else self._receiver}.{method.member}"

    def opening(self) -> list[str]:
        """The first lines of a test, up to where a model must choose a value."""
        method, lines = self._method, []
        if method.static or method.member == "new":
            call = f"{method.owner}.{method.member}" if method.static else f"new {method.owner}"
            return [f"{call}({self._first_argument()}"]
        outline = self._values.outlines.get(method.owner, {"makers": [], "constants": []})
        head, parameters = min(map(maker, outline["makers"]), key=lambda m: len(m[1]), default=("", []))
        start = f"{method.owner} {self._receiver} ="
        if not head:
            return [f"{start} {method.owner}." if outline["constants"] else start]
        mocked = list(
            itertools.takewhile(lambda each: self._values.of(each[0], 1)[0].startswith("mock("), parameters)
        )
        lines += [f"{kind} {name} = {self._values.of(kind, 1)[0]};" for kind, name in mocked]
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
        kind = next((kind for kind, _ in self._parameters), "").partition("<")[0].replace("...", "[]")
        if re.fullmatch(r"\w{2,}\[]", kind):
            return f"new {kind} {{"
        if kind in ("BigInteger", "BigDecimal"):
            return f'new {kind}("'
        if kind in STREAMS:
            return f"{kind}.of("
        return "Arrays.asList(" if kind in ("List", "Collection", "Iterable") else ""

    def _fillers(self) -> list[Method]:
        """The methods that put something into the fields that this one uses. Those that reach most lead."""
        method, index = self._method, self._project.index

        uses = (
            each for callee in index.callees(method) for each in self._project.uses(callee.name)["fields"]
        )
        read = {each.rpartition(".")[2] for each in uses if " = " not in each}
        shared = {
            other: len(read & _changed_by(index.callees(other)))
            for other in index.files[method.path].methods
            if other.owner == method.owner and other.parameters and _fills(other)
        }
        # One overload stands for all.
        first = {other.member: other for other in reversed(shared) if shared[other]}
        return sorted(first.values(), key=lambda other: (-shared[other], other.first_line))[:_MOST_FILLERS]

    def _preparations(
        self, variable: str, fillers: Sequence[Method], made: str = ""
    ) -> dict[str, list[Step]]:
        """By name: no call, one of each filler, two of the first, and each filler alone."""

        def calls(filler: Method) -> list[Step]:
            parameters = _parameters(self._project, filler)
            # Twice the parameters give two rows, with values that differ.
            options = Values(self._project, filler).for_parameters([*parameters, *parameters], 1, made)
            values = [each[0] for each in options]
            rows = (values[: len(parameters)], values[len(parameters) :])
            return [Step("other", f"{variable}.{filler.member}({listed(parameters, row)});") for row in rows]

        each = {filler.name: calls(filler) for filler in fillers}
        found: dict[str, list[Step]] = {"": []}
        if each:
            found["all"] = [steps[0] for steps in each.values()]
            found["twice"] = each[fillers[0].name]
        return found | {name: steps[:1] for name, steps in each.items() if len(each) > 1}

    def _filling(self, kind: str, variable: str) -> list[Step]:
        """For an argument that would be empty."""
        own = (each for each in self._project.index.methods.values() if each.owner == kind)
        filler = next((each for each in own if each.parameters and _fills(each)), None)
        return self._preparations(variable, [filler])["twice"] if filler else []

    @property
    def _receiver(self) -> str:
        taken = _RESERVED | {name for _, name in self._method.parameters}
        return syntax.unused(variable_for(self._method.owner), taken.__contains__)


def _parameters(project: Project, method: Method) -> list[tuple[str, str]]:
    """With their types as javac resolves them, where it does."""
    kinds = project.uses(method.name)["parameters"] or [kind for kind, _ in method.parameters]
    return [
        (kind.removesuffix("[]") + "..." if written.endswith("...") else kind, name)
        for kind, (written, name) in zip(
            (each.replace("...", "[]") for each in kinds), method.parameters, strict=False
        )
    ]


def _is_void(method: Method) -> bool:
    return bool(re.search(rf"\bvoid\s+{re.escape(method.member)}\b", method.source))


def _fills(method: Method) -> bool:
    changes = _is_void(method) or "return this;" in method.source or method.member in ("add", "put", "offer")
    return changes and not (method.static or method.private or method.standing)


def _changed_by(methods: Sequence[Method]) -> set[str]:
    """The names that they assign to, or that they tell to take something."""
    assigned = r"(?:\[[^]]*])?\s*(?:[-+*/|&^]?=(?!=)|\+\+|--)"
    told = r"\.(?:add|put|set|append|push|offer|merge|compute|write)\w*\("
    return {name for each in methods for name in re.findall(rf"(\w+)(?:{assigned}|{told})", each.source)}


def _takes_null(method: Method, name: str) -> bool:
    name = re.escape(name)
    return bool(
        re.search(rf"\b{name}\s*[!=]=\s*null|@\w*(Nullable|ForNull)\b[^,()]*\b{name}\b", method.source)
    )


def _with_named_collaborators(steps: Sequence[Step]) -> tuple[Step, ...]:
    """So that the calls that a mock gets can be checked, and the text that a buffer gets."""
    declarations: list[Step] = []
    taken = {name for step in steps for name in step.names}

    def named(found: re.Match[str]) -> str:
        kind = found["mocked"] or found["buffer"]
        name = syntax.unused(variable_for(kind) if found["mocked"] else "out", taken.__contains__)
        taken.add(name)
        declarations.append(Step("declare", subject=found[0], type=kind, variable=name))
        return name

    rest = [replace(step, subject=re.sub(COLLABORATOR, named, step.subject)) for step in steps]
    return (*declarations, *rest)
