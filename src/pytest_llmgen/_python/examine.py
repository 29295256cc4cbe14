"""What happens to one candidate: watch it twice, look for bugs, repair it, and prove it."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pytest_llmgen._domain import Effort, Goal, Oracle, Overruled, Rejected, Rejection
from pytest_llmgen._engine.language import Harvest, Lead, Proven
from pytest_llmgen._python.case import Case, checks, is_check, mark_of, statements, test_of
from pytest_llmgen._python.findings import find_faults, find_hang
from pytest_llmgen._python.mend import Mender
from pytest_llmgen._python.observation import Observation, Seen
from pytest_llmgen._python.repair import Correction, drained, repair
from pytest_llmgen._python.scope import Scope
from pytest_llmgen._python.trials import Proof, Trials
from pytest_llmgen._settings import Settings

# Reading costs beyond a test's length, in lines. They decide between tests that do the same.
_ORIGIN_COST = {"docs": 0.0, "model": 0.5, "suite": 1.0, "explored": 1.5, "hints": 2.0}
_OBSERVED_COST = 0.5
_MOCK_COST = 3.0
# A call that its author expected to be refused probably has a nonsense input.
_REVERSED_COST = 3.0
_CHARACTERS_PER_LINE = 60


@dataclass(frozen=True)
class Candidate:
    """The payload of a Proven test."""

    case: Case
    reached: frozenset[Goal]
    noticed_by: Mapping[Goal, frozenset[int]]
    """For each mutant that it kills, the steps that fail."""
    unobserved: Case | None = None
    """Its form without observed values."""
    names: tuple[str, ...] = ()
    """Once trimmed: what to call it, best first."""
    home: str = ""
    """Once trimmed: the function that it is a test of."""


class Examiner:
    def __init__(self, settings: Settings, scope: Scope, trials: Trials, mender: Mender) -> None:
        self._settings, self._scope, self._trials, self._mender = settings, scope, trials, mender

    def examine(self, case: Case) -> Harvest:
        harvest = self._examine(case)
        code = ast.unparse(test_of(ast.parse(case.source))) if harvest.rejected else ""
        rejected = tuple(replace(each, code=code) for each in harvest.rejected)
        return replace(harvest, rejected=rejected, effort=harvest.effort + Effort(candidates=1))

    def lead(self, case: Case) -> Harvest:
        """For a test of the user's own, which is only a place to start from."""
        return Harvest(leads=self._leads(case, self._trials.observe(case)))

    def _examine(self, case: Case) -> Harvest:
        first = self._trials.observe(case)
        if eager := drained(case, first):
            case, first = eager, self._trials.observe(eager)
        if first.rejected:
            hangs = [f for f in find_hang(self._scope, case, first) if f.id not in self._settings.dismiss]
            return Harvest(findings=tuple(hangs), rejected=(first.rejected,))
        leads = self._leads(case, first)
        failures = [seen.raised for seen in first.steps.values() if seen.raised]
        if (
            not first.reached & self._scope.goals
            and not self._scope.mutants_on(first.reached)
            and not failures
        ):
            return Harvest(
                leads=leads, rejected=(Rejected(Rejection.ADDS_NOTHING, "it reaches no marked line"),)
            )
        second = self._trials.observe(case, shaken=True)
        if second.rejected:
            unstable = Rejected(
                Rejection.UNSTABLE, "it fails in another time zone, locale, date or hash order"
            )
            return Harvest(
                rejected=(unstable if second.rejected.reason is Rejection.FAILED else second.rejected,)
            )
        faults = [
            f for f in find_faults(self._scope, case, first, second) if f.id not in self._settings.dismiss
        ]
        if faults:
            return Harvest(findings=tuple(faults), rejected=(Rejected(Rejection.FINDING, faults[0].message),))
        return replace(self._repair_and_prove(case, first, second), leads=leads)

    def _repair_and_prove(self, case: Case, first: Observation, second: Observation) -> Harvest:
        def docs(seen: Seen) -> str:
            called = self._scope.called(test_of(case.tree()), self._scope.by_function(first.reached))
            return "\n".join(map(self._scope.docs_of, [*self._scope.entered(seen.entries), *called.values()]))

        plain = repaired = repair(case, first, second, docs, observe=False)
        documented = any(mark.oracle is Oracle.DOCUMENTED for mark in case.marks)
        may_repair = "repair" not in self._settings.skip or case.origin != "model"
        if self._settings.oracle == "observed" and may_repair and not documented:
            repaired = repair(case, first, second, docs, observe=True)
        overruled = self._overruled(case, first, repaired.corrections)
        if isinstance(repaired.result, Rejected):
            return Harvest(overruled=overruled, rejected=(repaired.result,))
        unobserved = plain.result if isinstance(plain.result, Case) else None
        surcharge = _REVERSED_COST * any(each.reversed for each in overruled)
        harvest = self.prove(repaired.result, first.reached, unobserved, surcharge)
        return replace(harvest, overruled=overruled)

    def prove(
        self, case: Case, likely: frozenset[Goal], unobserved: Case | None = None, surcharge: float = 0.0
    ) -> Harvest:
        """`likely` is what it reached before it was last edited."""
        scope, test = self._scope, test_of(case.tree())
        reach = scope.by_function(likely)
        called = [function.name for function in scope.called(test, reach).values()]
        proof = self._trials.prove(case, scope.mutants_for(reach, reversed(called)), likely)
        if isinstance(proof, Rejected):
            return Harvest(rejected=(proof,))
        reach = scope.by_function(proof.reached)
        goals = self._earned(proof)
        kills = scope.all_unkilled.intersection(proof.noticed_by)
        if not goals and not kills:
            blind = Rejected(Rejection.CANNOT_FAIL, "it passes even when the code is changed")
            useless = Rejected(Rejection.ADDS_NOTHING, "it reaches no marked line")
            return Harvest(rejected=(blind if proof.reached & scope.goals else useless,), effort=proof.effort)
        marks = [mark_of(check) for check in checks(test)]
        proven = Proven(
            key=case.key,
            goals=goals,
            kills=kills,
            runs=frozenset(reach),
            vouches_for=frozenset(called[-1:] if marks[-1].oracle is Oracle.DOCUMENTED else ()),
            observed=any(mark.oracle is Oracle.OBSERVED for mark in marks),
            private=self._mender.touches_private(case),
            cost=_cost(case) + surcharge,
            code=case.source,
            payload=Candidate(case, proof.reached, proof.noticed_by, unobserved),
        )
        return Harvest(tests=(proven,), effort=proof.effort)

    def _earned(self, proof: Proof) -> frozenset[Goal]:
        """New lines count only in functions where the test notices a mutant, or where none can be made."""
        earned: set[Goal] = set()
        for goals in self._scope.by_function(proof.reached & self._scope.goals).values():
            mutants = self._scope.mutants_on(goals)
            if not mutants or any(mutant in proof.noticed_by for mutant in mutants):
                earned |= goals
        return frozenset(earned)

    def _leads(self, case: Case, run: Observation) -> tuple[Lead, ...]:
        reach = self._scope.by_function(run.reached)
        if run.rejected or not reach:
            return ()
        failed = any(seen.raised and seen.raised.source != "test" for seen in run.steps.values())
        return (Lead(case.key, reach, self._mender.touches_private(case), _cost(case) + failed, case),)

    def _overruled(
        self, case: Case, run: Observation, corrections: tuple[Correction, ...]
    ) -> tuple[Overruled, ...]:
        """Only a check is a prediction. A bare call expects nothing."""
        if case.origin != "model" or not case.marks or not corrections:
            return ()
        runs = self._scope.by_function(run.reached)
        names = [*runs][:1] + [f.name for f in self._scope.called(test_of(case.tree()), runs).values()]
        return tuple(
            Overruled(name, c.subject, c.expected, c.got, c.reversed)
            for name in names[-1:]
            for c in corrections
        )


def _cost(case: Case) -> float:
    tree = case.tree()
    optional = [check for check in checks(test_of(tree)) if mark_of(check).optional]
    lines = [
        s for s in statements(tree) if not isinstance(s, ast.Import | ast.ImportFrom) and s not in optional
    ]
    characters = sum(len(ast.unparse(line).partition("\n")[0]) for line in lines)
    observed = any(is_check(line) and mark_of(line).oracle is Oracle.OBSERVED for line in lines)
    extras = _OBSERVED_COST * observed + _MOCK_COST * ("mock" in case.source or "monkeypatch" in case.source)
    return (
        len(lines) + bool(optional) + characters / _CHARACTERS_PER_LINE + _ORIGIN_COST[case.origin] + extras
    )
