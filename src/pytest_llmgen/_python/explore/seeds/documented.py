"""Turns each documented example into a test, or into a finding."""

import ast
import builtins
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Oracle, Rejected, Rejection
from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.explore.seeds.examples import Example, examples_in, is_abbreviated
from pytest_llmgen._python.explore.seeds.readings import Reading, likeliest, readings_of
from pytest_llmgen._python.prove.case import Case, checks, is_expectation, test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.findings import finding
from pytest_llmgen._python.prove.observation import Observation, Raised
from pytest_llmgen._python.prove.pins import makes_up_a_value
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import steps
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import bindings, reads

_MAX_EXAMPLES = 30
# An example that needs a file, a server or a package says nothing about the code.
_CIRCUMSTANCES = {"OSError", "ImportError", "Warning"}


class Documented:
    def __init__(
        self, scope: Scope, trials: Trials, mender: Mender, examiner: Examiner, dismissed: frozenset[str]
    ) -> None:
        self._scope, self._trials, self._mender, self._examiner = scope, trials, mender, examiner
        self._dismissed = dismissed

    def try_calls(self, function: Function, in_the_manual: Sequence[Example] = ()) -> Iterator[Results]:
        docs = [self._scope.index.docstring(function)]
        if (owner := self._scope.class_of(function)) and self._is_first_target(function):
            docs.append(ast.get_docstring(owner) or "")
        for docstring in docs:
            for example in examples_in(docstring)[:_MAX_EXAMPLES]:
                if example.output or example.error:
                    yield self._check(function, example, own=docstring is docs[0])
                elif case := self._case(function, example, example.source):
                    yield self._examiner.examine(case)
        yield from (self._check_in_the_manual(function, example) for example in in_the_manual)

    def _check_in_the_manual(self, function: Function, example: Example) -> Results:
        """A page is one long session, often with steps that are only told in words.

        So only an example that needs nothing but imports is tried. It shows a bug only if it also fails
        after all that comes before it, which may have changed a setting.
        """
        imports = tuple(line for line in example.setup if line.startswith(("import ", "from ")))
        provided = {*bindings(ast.parse("\n".join(imports))), *dir(builtins)}
        if not reads(ast.parse(example.source)) <= provided:
            return Results()
        alone = self._check(function, replace(example, setup=imports), own=True)
        if not alone.findings or imports == example.setup:
            return alone
        return alone if self._check(function, example, own=True).findings else Results()

    def as_written(self, function: Function) -> Iterator[Case]:
        """The examples that state a result, in their likeliest reading, without running any."""
        for example in examples_in(self._scope.index.docstring(function))[:_MAX_EXAMPLES]:
            if not example.output and not example.error:
                continue
            for reading in readings_of(example, self._scope.index.node(function))[:1]:
                if case := self._case(function, example, reading.code):
                    yield case

    def _is_first_target(self, function: Function) -> bool:
        owner = function.qualname.rpartition(".")[0] + "."
        siblings = (f for f in self._scope.index.in_file(function.path) if f.qualname.startswith(owner))
        return next(f for f in siblings if f.name in self._scope.unkilled) == function

    def _case(self, function: Function, example: Example, last: str) -> Case | None:
        # An earlier example's bare call of the function itself sets nothing up.
        name = function.qualname + "("
        setup = [line for line in example.setup if not line.startswith((name, f"print({name}"))]
        code = "def test_example(capsys):\n" + textwrap.indent("\n".join([*setup, last]), "    ")
        cases = self._mender.mend(f"```python\n{code}\n```", function, origin="docs").cases
        if not cases:
            return None
        marks = tuple(replace(mark, oracle=Oracle.DOCUMENTED) for mark in cases[-1].marks)
        return replace(cases[-1], marks=marks, named=False)

    def _check(self, function: Function, example: Example, *, own: bool) -> Results:
        """The code disagrees only if it fits no reading."""
        cases: dict[Reading, tuple[Case, Observation]] = {}
        outcomes: dict[Reading, str] = {}
        for reading in readings_of(example, self._scope.index.node(function)):
            if (case := self._case(function, example, reading.code)) is None or not case.marks:
                continue
            case, run = self._trials.settle(case)
            if run.rejected:
                return Results(rejected=(run.rejected,))
            if (outcome := _outcome(reading, case, run)) is None:
                return (
                    self._examiner.examine(case)
                    if reading.reads_well
                    else self._examiner.starting_point(case)
                )
            if outcome and not run.saw_a_decoy and not makes_up_a_value(case):
                cases[reading], outcomes[reading] = (case, run), outcome
        if not outcomes:
            return Results()
        reading = likeliest(example, outcomes)
        (case, run), outcome = cases[reading], outcomes[reading]
        if _outcome(reading, case, self._trials.observe(case, varied=True)) != outcome:
            return Results()
        if outcome.startswith("gives") and is_abbreviated(example.output, outcome):
            return self._examiner.starting_point(case)
        ran, test = set(self._scope.by_function(run.reached)), test_of(case.tree())
        called = list(self._scope.called(case.tree(), ran).values())
        if not called or (own and function.name not in ran):
            return Results()
        stated = f"raises {example.error}" if example.error else f"gives {example.output}"
        message = f"the docs say that `{example.source}` {stated}, but it {outcome}"
        about, last_step = f"{example.source} {stated}", steps(test).index(checks(test)[-1])
        found = finding(
            self._scope, function if own else called[-1], "example", about, message, case, last_step, ran
        )
        if found.id in self._dismissed:
            return self._examiner.starting_point(case)
        return Results(findings=(found,), rejected=(Rejected(Rejection.FINDING, message),))


def _outcome(reading: Reading, case: Case, run: Observation) -> str | None:
    """None if the example holds; what it does instead; or "" where that says nothing about the code."""
    test = test_of(case.tree())
    check = checks(test)[-1]
    number = steps(test).index(check)
    if (seen := run.steps.get(number)) is None:
        call = run.steps.get(number - 1) if reading.sees == "printed" else None
        return _blame(call.raised) if call and call.raised else ""
    if seen.raised is None:
        return None
    raised = seen.raised
    if is_expectation(check):
        if (inner := run.steps.get(number + 1)) is None:
            return ""
        if inner.raised is None:
            return "raises nothing"
        raised = inner.raised
    elif seen.evaluated and raised.kind == "AssertionError":
        return f"gives {seen.shown}"
    return _blame(raised)


def _blame(raised: Raised) -> str:
    blameless = raised.source in ("test", "injected") or raised.bases & _CIRCUMSTANCES
    return "" if blameless else f"raises {raised.summary}"
