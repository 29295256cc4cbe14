"""Turns each documented example into a test, or into a finding."""

import ast
import itertools
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from pytest_llmgen._domain import Oracle, Rejected, Rejection
from pytest_llmgen._engine.language import Harvest
from pytest_llmgen._python.case import Case, checks, is_expectation, test_of
from pytest_llmgen._python.examine import Examiner
from pytest_llmgen._python.findings import finding
from pytest_llmgen._python.mend import Mender
from pytest_llmgen._python.observation import Observation
from pytest_llmgen._python.scope import Scope
from pytest_llmgen._python.seeds.examples import Example, examples_in, is_abbreviated
from pytest_llmgen._python.source import Function
from pytest_llmgen._python.steps import steps
from pytest_llmgen._python.trials import Trials

_MAX_EXAMPLES = 30
# An example that needs a file, a server or a package says nothing about the code.
_CIRCUMSTANCES = {"OSError", "ImportError", "Warning"}


class Documented:
    def __init__(
        self, scope: Scope, trials: Trials, mender: Mender, examiner: Examiner, dismissed: frozenset[str]
    ) -> None:
        self._scope, self._trials, self._mender, self._examiner = scope, trials, mender, examiner
        self._dismissed = dismissed

    def harvest(self, function: Function) -> Iterator[Harvest]:
        docs = [self._scope.index.docstring(function)]
        if (owner := self._scope.class_of(function)) and self._is_first_target(function):
            docs.append(ast.get_docstring(owner) or "")
        for docstring in docs:
            for example in examples_in(docstring)[:_MAX_EXAMPLES]:
                if example.output or example.error:
                    yield self._check(function, example, own=docstring is docs[0])
                elif case := self._case(function, example, example.source):
                    yield self._examiner.examine(case)

    def as_written(self, function: Function) -> Iterator[Case]:
        """The examples that state a result, in their likeliest reading, without running any."""
        for example in examples_in(self._scope.index.docstring(function))[:_MAX_EXAMPLES]:
            for reading, _ in itertools.islice(_readings(example), bool(example.output or example.error)):
                if case := self._case(function, example, reading):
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

    def _check(self, function: Function, example: Example, *, own: bool) -> Harvest:
        """Docs show a value, its repr or what it prints. The code disagrees only if it fits no reading."""
        failure = None
        for reading, worth_keeping in _readings(example):
            if (case := self._case(function, example, reading)) is None or not case.marks:
                continue
            run = self._trials.observe(case)
            if run.rejected:
                return Harvest(rejected=(run.rejected,))
            if (outcome := _outcome(case, run)) is None:
                return self._examiner.examine(case) if worth_keeping else self._examiner.lead(case)
            failure = failure or (outcome and (case, run, outcome))
        if not failure or _outcome(failure[0], self._trials.observe(failure[0], shaken=True)) != failure[2]:
            return Harvest()
        case, run, outcome = failure
        if outcome.startswith("gives") and is_abbreviated(example.output, outcome):
            return self._examiner.lead(case)
        ran, test = set(self._scope.by_function(run.reached)), test_of(case.tree())
        called = list(self._scope.called(case.tree(), ran).values())
        if not called or (own and function.name not in ran):
            return Harvest()
        stated = f"raises {example.error}" if example.error else f"gives {example.output}"
        message = f"the docs say that `{example.source}` {stated}, but it {outcome}"
        about, last_step = f"{example.source} {stated}", steps(test).index(checks(test)[-1])
        found = finding(
            self._scope, function if own else called[-1], "example", about, message, case, last_step, ran
        )
        if found.id in self._dismissed:
            return self._examiner.lead(case)
        return Harvest(findings=(found,), rejected=(Rejected(Rejection.FINDING, message),))


def _readings(example: Example) -> Iterator[tuple[str, bool]]:
    """Checks that could be meant, each with whether it reads well enough to be a test."""
    source, output = example.source, example.output
    if example.error:
        yield f"with pytest.raises({example.error}):\n{textwrap.indent(source, '    ')}", True
        return
    match ast.parse(source, mode="eval").body:
        case ast.Call(func=ast.Name(id="print"), args=[printed], keywords=[]):
            source = f"str({ast.unparse(printed)})"
            yield f"assert {source} == {output!r}", True
            yield f"assert {source}.split() == {output!r}.split()", False
            return
        case ast.Call(func=ast.Name(id="print")):
            return
    try:
        value = ast.parse(output, mode="eval").body
    except (SyntaxError, ValueError):
        value = None
    if value is not None and not isinstance(value, ast.Name):
        operator = "is" if output in ("True", "False", "None") else "=="
        yield f"assert ({source}) {operator} ({output})", True
        if "." in output:
            yield f"assert ({source}) == pytest.approx({output})", True
        yield f"assert bool(({source}) == ({output}))", False
    yield f"assert repr({source}) == {output!r}", True
    yield f"{source}\nassert capsys.readouterr().out == {output + chr(10)!r}", True
    yield f"assert {output!r}.split() in (repr(shown := {source}).split(), str(shown).split())", False


def _outcome(case: Case, run: Observation) -> str | None:
    """None if the example holds; what it does instead; or "" where that says nothing about the code."""
    test = test_of(case.tree())
    check = checks(test)[-1]
    number = steps(test).index(check)
    if (seen := run.steps.get(number)) is None:
        return ""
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
    blameless = raised.source in ("test", "injected") or raised.bases & _CIRCUMSTANCES
    return "" if blameless else f"raises {raised.summary}"
