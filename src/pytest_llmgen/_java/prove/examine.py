"""From candidates to proven tests: compile, probe, repair, and run the result again and again."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pytest_llmgen._core.records import Effort, Goal, Oracle, Rejected, Rejection
from pytest_llmgen._engine.language import Proven, Results, StartingPoint
from pytest_llmgen._java.prove.case import Case, Step, up_to_last_check
from pytest_llmgen._java.prove.runner import Run
from pytest_llmgen._java.prove.trials import Batch, Trials
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.rescue.repair import Repair
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write import printing

# Each has its own clock, time zone, locale and charset. A test that takes such a default must pass with all
# that `Variation.java` lists.
_VARIATIONS, _ALL_VARIATIONS = 3, 10
# A made-up input that needs longer than this would make a poor test.
_GUESS_SECONDS = 1.0
# Each of these costs a new JVM, and the rest of the batch is likely to be alike.
_MOST_STOPPED_GUESSES = 2


class Examiner:
    def __init__(self, project: Project, probes: Probes, imports: Imports, trials: Trials) -> None:
        self._project, self._probes, self._imports, self._trials = project, probes, imports, trials
        self.gaps: frozenset[Goal] = frozenset()

    def examine(
        self,
        cases: Sequence[Case],
        *,
        wanted: Collection[Goal] | None = None,
        is_hurried: Callable[[], bool] = lambda: False,
    ) -> Results:
        """With `wanted`, the cases are our own guesses: only those that reach more of it are proved."""
        if is_hurried():
            return Results()
        checked = self._trials.checked([self._imports.complete(case) for case in cases])
        types = {case.key: found for case, found in zip(checked.cases, checked.types, strict=True)}

        def probe(case: Case, at: int) -> str:
            return printing.probed(
                case, at, lambda code: types[case.key].get(" ".join(code.split())) == "void"
            )

        parts = [Results(rejected=tuple(checked.rejected))]
        repaired = []
        left = set(wanted or ())
        stopped = 0
        with self._trials.compiled(checked.cases, probe, mend=False) as batch:
            parts.append(Results(rejected=tuple(batch.rejected)))
            for number, case in enumerate(batch.cases):
                if is_hurried() or (wanted is not None and (not left or stopped >= _MOST_STOPPED_GUESSES)):
                    break
                run = self._trials.run(batch, number, seconds=None if wanted is None else _GUESS_SECONDS)
                stopped += run.cost_the_jvm
                results, result = self._repair(case, types[case.key], run, guessed=wanted is not None)
                parts.append(results)
                reached = self._probes.reached(run.hits)
                if result and (wanted is None or (reached & left and any(s.oracle for s in result.steps))):
                    repaired.append(self._imports.complete(result))
                    left -= reached
        whole = Results.of([*parts, self.prove(repaired)])
        return whole if wanted is None else replace(whole, rejected=(), overruled=())

    def _repair(
        self, case: Case, types: dict[str, str], run: Run, *, guessed: bool
    ) -> tuple[Results, Case | None]:
        effort = Effort(explored_inputs=1) if guessed else Effort(candidates=1)
        if run.stopped:
            return Results(rejected=(replace(run.stopped, code=case.body),), effort=effort), None
        done = Repair(self._project, self._probes, case, types, run, guessed=guessed).done()
        reached = self._probes.reached(run.hits)
        reach = {name: reached & self._probes.of[name] for name in self._probes.ran(run.hits)}
        starting_points = (
            (StartingPoint(case.key, reach, False, len(case.steps), case),) if reach and done.case else ()
        )
        told = (tuple(done.findings), tuple(done.overruled), tuple(done.rejected))
        has_nothing_more = done.case and not done.case.steps and done.rejected
        return Results((), starting_points, *told, effort), None if has_nothing_more else done.case

    def prove(self, cases: Sequence[Case], *, mend: bool = True) -> Results:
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
        with self._trials.compiled(cases, self._trials.as_kept, mend=mend) as batch:
            rejected += batch.rejected
            for number, case in enumerate(batch.cases):
                result = self._proven(batch, number)
                if isinstance(result, Proven):
                    tests.append(result)
                else:
                    rejected.append(replace(result, code=case.body))
        return Results(tests=tuple(tests), rejected=tuple(rejected))

    def _proven(self, batch: Batch, number: int) -> Proven | Rejected:
        case, first = batch.cases[number], self._trials.run(batch, number)
        if first.failure:
            return first.failure
        goals, ran = self._probes.reached(first.hits) & self.gaps, self._probes.ran(first.hits)
        documented = any(step.oracle is Oracle.DOCUMENTED for step in case.steps)
        if not goals and not documented:
            return Rejected(Rejection.ADDS_NOTHING, "it runs only code that other tests run")
        if not any(self._checks_the_project(case, step, ran) for step in case.steps):
            return _without_assertion(case)
        for variation in range(1, _ALL_VARIATIONS if first.uses_conventions else _VARIATIONS):
            again = self._trials.run(batch, number, variation)
            if again.failure:
                detail = "its result depends on the locale, the time zone, the charset or a hash's order"
                return Rejected(Rejection.UNSTABLE, detail)
            goals &= self._probes.reached(again.hits)
        return Proven(
            key=case.key,
            goals=goals,
            kills=frozenset(),
            runs=ran,
            example_of=frozenset([case.method.name] if documented else ()),
            observed=any(step.oracle is Oracle.OBSERVED for step in case.steps),
            private=False,
            cost=2 + len(case.body.splitlines()) + len(case.body) / 200,
            code=printing.method(self._project, case, case.name or "test", throws=False),
            payload=case,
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
    return case.with_steps(tidied(up_to_last_check(steps)))


def _without_assertion(case: Case) -> Rejected:
    return Rejected(Rejection.NO_ASSERTION, "nothing that it does has a result to check", case.body)
