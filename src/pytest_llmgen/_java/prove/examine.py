"""From candidates to proven tests: compile, probe, repair, and run the result again and again."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Effort, Goal, Oracle, Rejected, Rejection
from pytest_llmgen._engine.language import Proven, Results, StartingPoint
from pytest_llmgen._java.prove.case import Case, Step, repeated_arguments, up_to_last_check
from pytest_llmgen._java.prove.proof import ADDS_NOTHING, CANNOT_FAIL, Prover
from pytest_llmgen._java.prove.runner import Run
from pytest_llmgen._java.prove.trials import Batch, Trials
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.rescue.repair import Repair
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write import printing

# A made-up input that needs longer than this would make a poor test.
_GUESS_SECONDS = 1.0
# Each of these costs a new JVM, and the rest of the batch is likely to be alike.
_MOST_STOPPED_GUESSES = 2
# In lines. Of two tests that reach the same, the one with ordinary values is chosen.
_ODD_COST = 1.5


class Examiner:
    def __init__(
        self, project: Project, probes: Probes, imports: Imports, trials: Trials, prover: Prover
    ) -> None:
        self._project, self._probes, self._imports, self._trials = project, probes, imports, trials
        self._prover = prover

    def examine(
        self,
        cases: Sequence[Case],
        *,
        wanted: Collection[Goal] | None = None,
        is_hurried: Callable[[], bool] = lambda: False,
    ) -> Results:
        """With `wanted`, the cases are our own guesses: only those that gain more of it are kept."""
        if is_hurried():
            return Results()
        checked = self._trials.checked([self._imports.complete(case) for case in cases])
        types = {case.key: found for case, found in zip(checked.cases, checked.types, strict=True)}

        def probe(case: Case, at: int) -> str:
            return printing.probed(case, at, lambda code: types[case.key].get(" ".join(code.split()), ""))

        parts = [Results(rejected=tuple(checked.rejected))]
        repaired = []
        left = set(wanted or ())
        stopped = 0
        with self._trials.compiled(checked.cases, probe, mend=False) as batch:
            parts.append(Results(rejected=tuple(batch.rejected)))
            for number, case in enumerate(batch.cases):
                if is_hurried() or (wanted is not None and (not left or stopped >= _MOST_STOPPED_GUESSES)):
                    break
                run = self._trials.run(batch.test(number), seconds=0 if wanted is None else _GUESS_SECONDS)
                stopped += run.cost_the_jvm
                results, result = self._repair(case, types[case.key], run, guessed=wanted is not None)
                parts.append(results)
                is_news = result and (result.outcome in left or self._prover.may_gain(run, left))
                if result and (wanted is None or (result.steps and is_news)):
                    repaired.append(self._imports.complete(result))
                    left -= {*self._probes.reached(run.hits), result.outcome}
        whole = Results.of([*parts, self.prove(repaired, wanted=wanted)])
        return whole if wanted is None else replace(whole, rejected=(), overruled=())

    def _repair(
        self, case: Case, types: dict[str, str], run: Run, *, guessed: bool
    ) -> tuple[Results, Case | None]:
        effort = Effort(explored_inputs=1) if guessed else Effort(candidates=1)
        if run.stopped:
            return Results(rejected=(replace(run.stopped, code=case.body),), effort=effort), None
        done = Repair(self._project, self._probes, case, types, run, guessed=guessed).done()
        starting_points = self.starting_points(case, run.hits) if done.case else ()
        told = (tuple(done.findings), tuple(done.overruled), tuple(done.rejected))
        has_nothing_more = done.case and not done.case.steps and done.rejected
        return Results((), starting_points, *told, effort), None if has_nothing_more else done.case

    def starting_points(self, case: Case, hits: Collection[str]) -> tuple[StartingPoint, ...]:
        reached = self._probes.reached(hits)
        reach = {name: reached & self._probes.of[name] for name in self._probes.ran(hits)}
        return (StartingPoint(case.key, reach, False, len(case.steps), case),) if reach else ()

    def prove(
        self, cases: Sequence[Case], *, mend: bool = True, wanted: Collection[Goal] | None = None
    ) -> Results:
        """The cases as they will be written. They must pass every time, and reach the same code."""
        if self._project.settings.oracle == "predicted":
            stripped = [without_observed(case) for case in cases]
            lost = [case for case, rest in zip(cases, stripped, strict=True) if case.steps and not rest.steps]
            rejected = [Rejected(Rejection.OBSERVED, code=case.body) for case in lost]
            cases = [case for case in stripped if case.steps]
        else:
            rejected = [_without_assertion(case) for case in cases if not case.steps]
            cases = [case for case in cases if case.steps]
        tests = []
        left = None if wanted is None else set(wanted)
        with self._trials.compiled(cases, self._trials.as_kept, mend=mend) as batch:
            rejected += batch.rejected
            for number, case in enumerate(batch.cases):
                result = self._proven(batch, number, left)
                if isinstance(result, Proven):
                    tests.append(result)
                    left = left and left - result.goals - result.kills - {result.shows}
                else:
                    rejected.append(replace(result, code=case.body))
        return Results(tests=tuple(tests), rejected=tuple(rejected), effort=self._prover.take_effort())

    def _proven(self, batch: Batch, number: int, wanted: Collection[Goal] | None) -> Proven | Rejected:
        case, test = batch.cases[number], batch.test(number)
        first = self._trials.run(test)
        if first.failure:
            return first.failure
        documented = any(step.oracle is Oracle.DOCUMENTED for step in case.steps)
        shows = case.outcome if case.outcome in (wanted or ()) else ""
        wanted = None if shows else wanted
        if not documented and not self._prover.may_gain(first, wanted):
            return ADDS_NOTHING
        ran = self._probes.ran(first.hits)
        if not any(self._checks_the_project(case, step, ran) for step in case.steps):
            return _without_assertion(case)
        throws = any(step.kind == "throws" for step in case.steps)
        proof = self._prover.prove(
            test, first, case.method.name, wanted=wanted, is_documented=documented, throws=throws
        )
        if isinstance(proof, Rejected):
            return proof
        # No mutant takes a `throw` away. That a certain exception came is evidence enough.
        if proof.cannot_fail and not documented and not throws:
            return CANNOT_FAIL
        if case.is_ours:
            case = replace(case, name="")
        return Proven(
            key=case.key,
            goals=proof.goals,
            kills=proof.kills,
            runs=proof.runs,
            example_of=frozenset([case.method.name] if documented else ()),
            observed=case.is_ours,
            private=False,
            cost=2 + len(case.body.splitlines()) + len(case.body) / 200 + _ODD_COST * _oddities(case),
            code=printing.method(self._project, case, case.name or "test", throws=False),
            payload=case,
            shows=shows,
        )

    def _checks_the_project(self, case: Case, step: Step, ran: Collection[str]) -> bool:
        """Its subject is a call of the project, or a variable that such a call has filled or was given."""
        if step.oracle is None:
            return False
        called = {self._project.index.methods[name].called for name in ran} | dict(case.helpers).keys()

        def calls(code: str) -> bool:
            return any(f"{name}(" in code or f"{name}<" in code or f"::{name}" in code for name in called)

        touched: set[str] = set()
        for earlier in case.steps[: case.steps.index(step)]:
            if calls(earlier.plain):
                touched |= earlier.names & case.variables
            elif earlier.names & touched:
                touched.add(earlier.variable)
        code = step.subject or step.code
        return calls(code) or bool(touched.intersection(syntax.names(code)))


def without_observed(case: Case) -> Case:
    """A call stays for its effects, unless it throws."""
    steps = [
        step if step.oracle is not Oracle.OBSERVED else Step("call", subject=step.subject)
        for step in case.steps
        if step.oracle is not Oracle.OBSERVED or (step.kind == "value" and step.subject.endswith(")"))
    ]
    name = "" if case.is_ours else case.name
    return replace(case, steps=tuple(tidied(up_to_last_check(steps))), name=name, promised=0)


def _oddities(case: Case) -> int:
    """Values at which a reader stops, and inputs that cannot be told apart."""
    inputs = " ".join(step.subject or step.code for step in case.steps)
    return len(re.findall(r"\bnull\b|NaN|INFINITY|_VALUE|\d{7}", inputs)) + len(repeated_arguments(case))


def _without_assertion(case: Case) -> Rejected:
    return Rejected(Rejection.NO_ASSERTION, "nothing that it does has a result to check", case.body)
