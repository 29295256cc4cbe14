"""What a probed run saw, turned into assertions under the oracle rules."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytest_llmgen._core import oracle
from pytest_llmgen._core.records import Finding, Oracle, Overruled, Rejected, Rejection
from pytest_llmgen._java.context import plain_docs
from pytest_llmgen._java.prove import contradictions
from pytest_llmgen._java.prove.case import Case, Step, up_to_last_check
from pytest_llmgen._java.prove.runner import Run, Thrown
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.rescue.statements import equality
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import simplified
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write import printing

_MOST_FACTS, _MOST_CALLS = 6, 3
_SHORTEST_VARIABLE = 6
_BOXES = {"Integer", "Long", "Double", "Float", "Short", "Byte", "Character"}
_DEFAULTS = {"null", "false", "0", "0L", "0.0", '""'}
_DIGITS = 9
_LONGEST_CHAIN = 56
_TOO_GENERAL = {"Throwable", "Exception", "RuntimeException", "Error"}
_ON_PURPOSE = re.compile(
    r"\bthrow\b|\borElseThrow\(.*(->|::)|\b(requireNonNull|check[A-Z]\w*|Validate\.\w+)\("
)
_CRASHES = {"ArithmeticException", "ArrayIndexOutOfBoundsException", "NegativeArraySizeException"}
_ADDRESS = re.compile(r"\w@[0-9a-f]{5,8}\b|\$\$?Lambda|Mock for |[\"\s=](/[\w.-]+){3}|[A-Z]:\\\\")


@dataclass
class Repaired:
    case: Case | None = None
    findings: list[Finding] = field(default_factory=list)
    overruled: list[Overruled] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)


class Repair:
    """Of one case. `guessed` says that we made up its input, so that a crash is no news."""

    def __init__(
        self, project: Project, probes: Probes, case: Case, types: dict[str, str], run: Run, *, guessed: bool
    ) -> None:
        self._project, self._probes, self._case, self._types = project, probes, case, types
        self._run, self._guessed = run, guessed
        self._ran = probes.methods_in(run.hits, _frames(run))
        self._docs = "\n".join(method.docs for method in self._ran)
        self._imports = list(case.imports)
        self._variables = set(case.variables)
        self._result = Repaired()
        self._seen: dict[int, dict[str, Any]] = defaultdict(dict)
        for number, label, facts in run.events:
            self._seen[number][label] = facts

    def done(self) -> Repaired:
        steps: list[Step] = []
        ending = next((result.thrown for result in self._run.results if result.thrown), None)
        for number, step in enumerate(self._case.steps):
            if ending and number >= self._run.step:
                steps += self._ended(number, step, ending)
                break
            steps += self._step(number, step)
        steps = up_to_last_check(steps)
        if not self._result.findings:
            self._result.case = replace(self._case, steps=tuple(tidied(steps)), imports=tuple(self._imports))
        return self._result

    def _ended(self, number: int, step: Step, thrown: Thrown) -> Sequence[Step]:
        """It threw where the test could not go on."""
        if step.kind == "declare" and "(" in step.subject:
            return self._raised(number, Step("call", subject=step.subject, quote=step.quote), thrown)
        if self._is_relied_on(number, thrown):
            self._overrule(number, step, "no exception", thrown.kind, reverses=True)
        self._reject(Rejection.FAILED, f"`{step.plain[:120]}` throws {thrown.summary}")
        return []

    def _is_relied_on(self, number: int, thrown: Thrown) -> bool:
        """The project threw, and its author went on to check something. So that was not expected."""
        is_the_projects = any(self._probes.method_at(name, line) for name, _, line in thrown.frames)
        return is_the_projects and any(step.oracle for step in self._case.steps[number:])

    def _step(self, number: int, step: Step) -> Sequence[Step]:
        seen = self._seen[number]
        thrown = Thrown.of(seen["raised"]) if "raised" in seen else None
        if step.kind == "check" and thrown:
            if thrown.is_failed_check or self._is_relied_on(number, thrown):
                expected, got = contradictions.outcomes(thrown)
                self._overrule(number, step, expected, got, reverses=not thrown.is_failed_check)
            self._reject(Rejection.FAILED, f"`{step.code[:120]}` fails with {thrown.summary}")
            return []
        if step.kind == "value" and thrown and "value" in seen:
            got = next((fact[3] for fact in seen["value"] if not fact[0]), "something else")
            if oracle.is_rounding(step.expected, got):
                return self._observed(step.subject, seen["value"])
            allowed = self._overrule(
                number, step, step.expected, got, reverses=step.expected in ("true", "false")
            )
            return self._observed(step.subject, seen["value"]) if allowed else []
        if thrown:
            return self._raised(number, step, thrown)
        if step.kind == "throws":
            if not self._overrule(number, step, step.expected, "no exception", reverses=True):
                return []
            if oracle.documents(self._docs, step.expected.rpartition(".")[2]):
                self._reject(Rejection.FAILED, f"`{step.subject[:120]}` throws no {step.expected}")
                return []
        if step.kind in ("call", "throws"):
            if "value" not in seen:
                return self._changes(number)
            new = [fact for fact in seen["value"] if not fact[0] or fact not in seen.get("receiver", ())]
            return self._observed(step.subject, new or seen["value"])
        return [step]

    def _raised(self, number: int, step: Step, thrown: Thrown) -> Sequence[Step]:
        kinds = [kind.rpartition(".")[2] for kind in thrown.types]
        expected = step.expected.rpartition(".")[2]
        foreseen = step.kind == "throws" and expected in kinds
        place = next((frame for frame in thrown.frames if self._probes.method_at(frame[0], frame[2])), None)
        thrower = self._probes.method_at(place[0], place[2]) if place else None
        if (
            foreseen
            and (expected not in _TOO_GENERAL or expected == thrown.kind)
            and not oracle.is_broad(expected)
        ):
            return self._with_message(number, step, thrown, is_own=place == next(iter(thrown.frames), None))
        if not foreseen and (self._is_relied_on(number, thrown) or step.kind == "throws"):
            wanted = step.expected or "no exception"
            if not self._overrule(number, step, wanted, thrown.kind, reverses=step.kind != "throws"):
                return []
        deliberate = bool(place and thrower and self._is_deliberate(thrown, thrower, place[2]))
        docs = f"{self._docs}\n{thrower.docs}" if thrower else ""
        if not oracle.may_record_error(thrown.kind, docs, deliberate=deliberate):
            if thrower and place == thrown.frames[0] and thrown.kind in _CRASHES and self._is_fair():
                line = self._line(thrower, thrown.frames[0][2])
                message = (
                    f"{thrown.kind} at {thrower.path}:{thrown.frames[0][2]}, for input that its types allow"
                )
                self._find(thrower, "crash", f"{thrown.kind} {line}", message, number)
            self._reject(Rejection.ACCIDENTAL_ERROR, f"`{step.subject[:120]}` throws {thrown.summary}")
            return []
        kind, needed = simplified(thrown.types[0])
        self._imports += needed
        return [Step("throws", subject=step.subject, expected=kind, oracle=Oracle.OBSERVED)]

    def _with_message(self, number: int, step: Step, thrown: Thrown, *, is_own: bool) -> Sequence[Step]:
        """The exception is the expected one. Its message may not be."""
        said = next((fact[3] for fact in self._seen[number].get("message", ())), "")
        if not said.startswith('"'):
            return [replace(step, message="")]
        if " ".join(json.loads(said).split()) == thrown.details:
            return [step]
        got = json.dumps(thrown.details)
        # The JDK's own messages change from release to release, so a wrong guess at one says nothing.
        if is_own and not self._overrule(number, step, f"the message {said}", got, reverses=False):
            return []
        return [replace(step, message="")]

    def _is_deliberate(self, thrown: Thrown, thrower: Method, line: int) -> bool:
        if any(f"throws {thrown.kind}" in method.source for method in self._ran):
            return True
        if thrown.message.startswith(("Cannot invoke", "Cannot read", "Cannot load")):
            return False
        is_mocks = any(frame[0].startswith("org.mockito") for frame in thrown.frames[:2])
        stubbed = re.search(rf"(thenThrow|doThrow)\(\s*(new )?{thrown.kind}\b", self._case.body)
        return bool(stubbed or (not is_mocks and _ON_PURPOSE.search(self._line(thrower, line))))

    def _line(self, method: Method, line: int) -> str:
        """With the one before it where the statement begins there."""
        before, this = ["", *self._project.index.files[method.path].text.split("\n")][line - 1 : line + 1]
        return (
            this.strip() if before.rstrip().endswith((";", "{", "}")) else f"{before.strip()} {this.strip()}"
        )

    def _is_fair(self) -> bool:
        return not self._guessed and not re.search(r"\b(mock|spy|null)\b", self._case.body)

    def _overrule(self, number: int, step: Step, expected: str, got: str, *, reverses: bool) -> bool:
        """False where the expectation may not be replaced."""
        subject = step.subject or step.plain.rstrip(";")
        outcome = f"`{subject}` gives {got}, not {expected}"
        method = self._case.method
        if step.oracle is Oracle.DOCUMENTED:
            self._find(method, "example", step.subject, f"the docs have an example, but {outcome}", number)
            return False
        for candidate in sorted(self._ran, key=lambda each: each is not method):
            if quote := oracle.quoted_from(step.quote, plain_docs(candidate)):
                message = f'the docs say "{quote}", but {outcome}'
                self._find(candidate, "statement", oracle.words(quote), message, number)
                return False
        if origin := self._case.origin:
            statements = [each.plain for each in self._case.steps[: number + 1]]
            about = contradictions.subject_of(statements, self._ran, method)
            self._result.overruled.append(
                contradictions.overruled(
                    about, self._ran, subject, expected, got, reverses=reverses, test=origin.text
                )
            )
        if "repair" in self._project.settings.skip:
            self._reject(Rejection.FAILED, outcome)
            return False
        return True

    def _observed(self, subject: str, facts: Sequence[Sequence[Any]]) -> list[Step]:
        static = self._types.get(" ".join(subject.split()), "java.lang.Object")
        facts = self._telling(facts)
        if not facts:
            return [Step("call", subject=subject)] if subject.endswith(")") else []
        is_short = not facts[0][0] or len(subject + facts[0][0]) <= _LONGEST_CHAIN
        if (len(facts) == 1 and is_short) or subject.isidentifier():
            return list(self._assertions(subject, static, facts))
        kind, needed = simplified(static)
        self._imports += needed
        name = syntax.unused("result", self._variables.__contains__)
        self._variables.add(name)
        return [
            Step("declare", subject=subject, type=kind, variable=name),
            *self._assertions(name, static, facts),
        ]

    def _changes(self, number: int) -> list[Step]:
        """A call that returns nothing is judged by what it changed, unless a later check does that."""
        step, *later = self._case.steps[number:]
        steps, seen = [Step("call", subject=step.subject)], self._seen[number]
        for label, facts in seen.items():
            when, _, name = label.partition(" ")
            if when == "after" and not any(name in each.names or each.oracle for each in later):
                changed = self._telling([fact for fact in facts if fact not in seen[f"before {name}"]])
                steps += self._assertions(name, "java.lang.Object", changed)
            elif when == "calls" and not any(each.oracle or each.kind == "call" for each in later):
                calls = [fact for fact in facts if self._is_recordable(fact[1])]
                for count, call, needed in calls[:_MOST_CALLS]:
                    self._imports += needed
                    times = f", times({count})" if count > 1 else ""
                    steps.append(Step("check", f"verify({name}{times}).{call};", oracle=Oracle.OBSERVED))
        return steps

    def _telling(self, facts: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
        """First what the test put in, and last what any new object has. `toString` only repeats the rest."""
        facts = [fact for fact in facts if self._is_recordable(fact[3])]
        facts = [fact for fact in facts if not fact[0].endswith(".toString()")] or facts[:1]

        def rank(fact: Sequence[Any]) -> tuple[bool, bool, int]:
            accessor, _, _, source, _ = fact
            return source in _DEFAULTS, source not in self._case.body, accessor.count(".")

        best = sorted(facts, key=rank)[:_MOST_FACTS]
        return [fact for fact in facts if fact in best]

    def _assertions(self, subject: str, static: str, facts: Sequence[Sequence[Any]]) -> Iterator[Step]:
        for accessor, declared, kind, source, needed in facts:
            self._imports += needed
            actual, declared = subject + accessor, declared or simplified(static)[0]
            is_old = self._project.junit == 4
            exact = ["0.0f" if kind.lower().startswith("float") else "0.0"] if is_old else []
            if kind.endswith("[]"):
                delta = exact if kind in ("double[]", "float[]") else []
                step = equality(actual, source, *delta, name="assertArrayEquals")
            elif kind == "Boolean" and declared.lower() != "boolean":
                step = equality(actual, f"Boolean.{source.upper()}")
            elif declared in ("double", "float"):
                step = equality(actual, *(_rounded(source, self._case.body) or (source, *exact)))
            else:
                # With one primitive and one box, JUnit 4's overloads are ambiguous.
                step = equality(
                    actual, f"{kind}.valueOf({source})" if is_old and kind == declared in _BOXES else source
                )
            yield replace(step, oracle=Oracle.OBSERVED)

    def _is_recordable(self, source: str) -> bool:
        if source in self._case.body:
            return True
        values = self._project.toolchain.environment.values()
        is_local = any(len(value) >= _SHORTEST_VARIABLE and value in source for value in values)
        return '"' not in source or not (is_local or _ADDRESS.search(source))

    def _reject(self, reason: Rejection, detail: str) -> None:
        self._result.rejected.append(Rejected(reason, detail, self._case.body))

    def _find(
        self,
        method: Method,
        kind: Literal["example", "statement", "crash"],
        about: str,
        message: str,
        number: int,
    ) -> None:
        identity = oracle.finding_id(method.name, kind, about)
        if identity in self._project.settings.dismiss:
            return
        last = self._case.steps[number]
        shown = self._case.with_steps([*(s for s in self._case.steps[:number] if not s.oracle), last])
        self._result.findings.append(
            Finding(
                id=identity,
                target=method.name,
                kind=kind,
                message=message,
                reproduction=printing.method(self._project, shown, "reproduction", throws=True) + "\n",
                calls=tuple(step.subject for step in shown.steps if f"{method.called}(" in step.subject),
                suspects=oracle.suspects(kind, method.name, (each.name for each in self._ran)),
            )
        )


def _rounded(source: str, inputs: str) -> tuple[str, str] | None:
    """A value and its tolerance. The last digits of a long fraction change with the order of the steps."""
    if not re.fullmatch(r"-?\d+\.\d{12,}", source):
        return None
    rounded = str(round(float(source), _DIGITS))
    # Next to an input, the last digits are all that the code has added.
    is_the_point = source in inputs or re.search(rf"(?<![\d.]){re.escape(rounded)}(?!\d)", inputs)
    return None if is_the_point else (rounded, f"1e-{_DIGITS}")


def _frames(run: Run) -> list[tuple[str, str, int]]:
    errors = [Thrown.of(facts) for _, label, facts in run.events if label == "raised"]
    errors += [result.thrown for result in run.results if result.thrown]
    return [frame for error in errors for frame in error.frames]
