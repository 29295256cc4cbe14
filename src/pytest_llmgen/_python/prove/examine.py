"""What happens to one candidate: watch it twice, look for bugs, repair it, and prove it."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Effort, Goal, Oracle, Overruled, Rejected, Rejection
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Proven, Results, StartingPoint
from pytest_llmgen._python.prove.case import Case, TestDef, checks, is_check, mark_of, statements, test_of
from pytest_llmgen._python.prove.findings import find_faults, find_hang
from pytest_llmgen._python.prove.observation import Observation, Seen
from pytest_llmgen._python.prove.pins import pinned
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import steps
from pytest_llmgen._python.prove.strength import why_weak
from pytest_llmgen._python.prove.trials import Proof, Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.rescue.patches import patches
from pytest_llmgen._python.rescue.repair import Callees, Correction, drained, repair
from pytest_llmgen._python.write import as_unittest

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
    may_fail: bool = False
    given_name: str = ""
    """The model's name for a test of the specification. Only tests of one name share a table."""


class Examiner:
    def __init__(self, settings: Settings, scope: Scope, trials: Trials, mender: Mender) -> None:
        self._settings, self._scope, self._trials, self._mender = settings, scope, trials, mender

    def examine(self, case: Case) -> Results:
        results = self._examine(case)
        code = ast.unparse(test_of(ast.parse(case.source))) if results.rejected else ""
        if case.origin != "model":  # a password in a model's test is its own invention
            code = mask_secrets(code)
        rejected = tuple(replace(each, code=code) for each in results.rejected)
        return replace(results, rejected=rejected, effort=results.effort + Effort(candidates=1))

    def starting_point(self, case: Case) -> Results:
        """For a test of the user's own, which is only a place to start from."""
        return Results(starting_points=self._starting_points(*self._trials.settle(case)))

    def rerecord(self, case: Case, first: Observation) -> Case | None:
        """The case with what the code does now in place of its failing checks."""
        second = self._trials.observe(case, varied=True)
        if second.rejected:
            return None
        result = repair(case, first, second, self._callees(case, first), observe=True).result
        return result if isinstance(result, Case) else None

    def _examine(self, case: Case) -> Results:
        case, first = self._trials.settle(case)
        if eager := drained(case, first):
            case, first = self._trials.settle(eager)
        results = self._judge(case, first)
        if not any(each.reason is Rejection.UNSTABLE for each in results.rejected):
            return results
        if draws := [pin for each in first.dependencies if each.is_draw for pin in each.pins]:
            return self._judge(*self._trials.settle(pinned(case, draws)))
        # If the second run shows which values belong to this build of Python, the others can be kept.
        again = self._judge(case, first, staged=first.reached)
        return again if again.tests else results

    def _judge(self, case: Case, first: Observation, staged: Collection[Goal] = ()) -> Results:
        if self._settings.no_private and self._mender.touches_private(case):
            return Results(rejected=(Rejected(Rejection.PRIVATE, "it would have to patch a private name"),))
        if first.rejected:
            hangs = [f for f in find_hang(self._scope, case, first) if f.id not in self._settings.dismiss]
            return Results(findings=tuple(hangs), rejected=(first.rejected,))
        starting_points = self._starting_points(case, first)
        failures = [seen.raised for seen in first.steps.values() if seen.raised]
        if (
            not first.reached & self._scope.goals
            and not self._scope.mutants_on(first.reached)
            and not failures
        ):
            useless = Rejected(Rejection.ADDS_NOTHING, "it reaches no marked line")
            return Results(
                starting_points=starting_points,
                rejected=() if MODES[self._settings.mode].hunts_bugs else (useless,),
            )
        second = self._trials.observe(case, varied=True, staged=staged)
        if second.rejected:
            unstable = Rejected(
                Rejection.UNSTABLE, "it fails in another time zone, locale, date, hash order or file order"
            )
            return Results(
                rejected=(unstable if second.rejected.reason is Rejection.FAILED else second.rejected,)
            )
        if first.saw_a_decoy and first.reached != second.reached:
            return Results(rejected=(Rejected(Rejection.UNSTABLE, "its path depends on a private setting"),))
        faults = [
            f for f in find_faults(self._scope, case, first, second) if f.id not in self._settings.dismiss
        ]
        if faults:
            return Results(findings=tuple(faults), rejected=(Rejected(Rejection.FINDING, faults[0].message),))
        if MODES[self._settings.mode].hunts_bugs:
            return replace(self._unproved_suspicions(case, first, second), starting_points=starting_points)
        return replace(self._repair_and_prove(case, first, second), starting_points=starting_points)

    def _callees(self, case: Case, run: Observation) -> Callees:
        return Callees(partial(self._docs, case, run), self._gives_an_answer)

    def _gives_an_answer(self, seen: Seen) -> bool:
        """Then None is a result to check, and not the sign of a call that is made for its effect."""
        nodes = (self._scope.index.node(function) for function in self._scope.entered(seen.entries)[-1:])
        return any(isinstance(each, ast.Return) and each.value for node in nodes for each in ast.walk(node))

    def _docs(self, case: Case, run: Observation, seen: Seen) -> str:
        called = self._scope.called(case.tree(), self._scope.by_function(run.reached))
        return "\n".join(map(self._scope.docs_of, [*self._scope.entered(seen.entries), *called.values()]))

    def _unproved_suspicions(self, case: Case, first: Observation, second: Observation) -> Results:
        """Checks that fail without a quote from the docs. The next round asks for one."""
        wrong = repair(case, first, second, self._callees(case, first), observe=False).corrections
        overruled = self._overruled(case, first, wrong)
        details = (
            f"`{o.subject}`: expected {o.expected}, got {o.got}; no quote backs this" for o in overruled
        )
        return Results(overruled=overruled, rejected=tuple(Rejected(Rejection.FAILED, d) for d in details))

    def _repair_and_prove(self, case: Case, first: Observation, second: Observation) -> Results:
        callees = self._callees(case, first)
        plain = repaired = repair(case, first, second, callees, observe=False)
        documented = any(mark.oracle is Oracle.DOCUMENTED for mark in case.marks)
        may_repair = "repair" not in self._settings.skip or case.origin != "model"
        if self._settings.oracle == "observed" and may_repair and not documented:
            repaired = repair(case, first, second, callees, observe=True)
        overruled = self._overruled(case, first, repaired.corrections)
        if isinstance(repaired.result, Rejected):
            return Results(overruled=overruled, rejected=(repaired.result,))
        unobserved = plain.result if isinstance(plain.result, Case) else None
        surcharge = _REVERSED_COST * any(each.reversed for each in repaired.corrections if case.marks)
        results = self.prove(repaired.result, first.reached, unobserved, surcharge)
        return replace(results, overruled=overruled)

    def prove(
        self, case: Case, likely: frozenset[Goal], unobserved: Case | None = None, surcharge: float = 0.0
    ) -> Results:
        """`likely` is what it reached before it was last edited."""
        if self._settings.style == "unittest" and (why := as_unittest.unfit(case)):
            return Results(rejected=(why,))
        scope, tree = self._scope, case.tree()
        test = test_of(tree)
        reach = scope.by_function(likely)
        called = [function.name for function in scope.called(tree, reach).values()]
        proof = self._trials.prove(case, scope.mutants_for(reach, reversed(called)), likely)
        if isinstance(proof, Rejected):
            return Results(rejected=(proof,))
        if weak := why_weak(test, frozenset().union(*proof.noticed_by.values())):
            return Results(rejected=(Rejected(Rejection.NO_ASSERTION, weak),), effort=proof.effort)
        reach = scope.by_function(proof.reached)
        goals = self._earned(proof)
        kills = scope.all_unkilled.intersection(proof.noticed_by)
        if not goals and not kills:
            blind = Rejected(Rejection.CANNOT_FAIL, "it passes even when the code is changed")
            useless = Rejected(Rejection.ADDS_NOTHING, "it reaches no marked line")
            return Results(rejected=(blind if proof.reached & scope.goals else useless,), effort=proof.effort)
        marks = [mark_of(check) for check in checks(test)]
        proven = Proven(
            key=case.key,
            goals=goals,
            kills=kills,
            runs=frozenset(reach),
            example_of=frozenset(called[-1:] if marks[-1].oracle is Oracle.DOCUMENTED else ()),
            observed=any(mark.oracle is Oracle.OBSERVED for mark in marks),
            private=self._uses_internals(case),
            cost=_cost(case) + surcharge,
            code=case.source,
            payload=Candidate(case, proof.reached, proof.noticed_by, unobserved),
            shows=_shown(test, called, scope.by_function(goals)),
        )
        return Results(tests=(proven,), effort=proof.effort)

    def _uses_internals(self, case: Case) -> bool:
        """It uses private names, or patches the insides of an object."""
        nodes = list(ast.walk(test_of(case.tree())))
        locals_ = {node.arg for node in nodes if isinstance(node, ast.arg)}
        locals_ |= {
            node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        patched = {patch.path.partition(".")[0] for patch in patches(nodes, {}) if patch.undone}
        return self._mender.touches_private(case) or not locals_.isdisjoint(patched)

    def _earned(self, proof: Proof) -> frozenset[Goal]:
        """New lines count only in functions where the test notices a mutant, or where none can be made."""
        earned: set[Goal] = set()
        for goals in self._scope.by_function(proof.reached & self._scope.goals).values():
            mutants = self._scope.mutants_on(goals)
            if not mutants or any(mutant in proof.noticed_by for mutant in mutants):
                earned |= goals
        return frozenset(earned)

    def _starting_points(self, case: Case, run: Observation) -> tuple[StartingPoint, ...]:
        reach = self._scope.by_function(run.reached)
        if run.rejected or not reach:
            return ()
        failed = any(seen.raised and seen.raised.source != "test" for seen in run.steps.values())
        return (StartingPoint(case.key, reach, self._uses_internals(case), _cost(case) + failed, case),)

    def _overruled(
        self, case: Case, run: Observation, corrections: tuple[Correction, ...]
    ) -> tuple[Overruled, ...]:
        """Only a check is a prediction. A bare call expects nothing."""
        if case.origin != "model" or not case.marks or not corrections:
            return ()
        scope, tree = self._scope, case.tree()
        ordered = steps(test_of(tree))
        runs = scope.by_function(run.reached)
        overruled = []
        for each in corrections:
            # The function that was called last, up to the step that went otherwise.
            called = scope.called(tree, runs, ordered[: each.step + 1]).values()
            names = [*runs][:1] + [function.name for function in called]
            if names:
                suspects = tuple(name for name in runs if name != names[-1])
                overruled.append(
                    Overruled(
                        names[-1], each.subject, each.expected, each.got, each.reversed, case.source, suspects
                    )
                )
        return tuple(overruled)


def _shown(test: TestDef, called: Sequence[str], newly_covered: Collection[str]) -> str:
    """The function whose ordinary use the test shows; for a predicate, with the answer."""
    text = ast.unparse(test)
    if not called or called[-1] not in newly_covered or "pytest.raises" in text:
        return ""
    answer = re.search(r"\) is (True|False)$", text)
    return f"{called[-1]} {answer[1] if answer else ''}"


def _cost(case: Case) -> float:
    tree = case.tree()
    optional = [check for check in checks(test_of(tree)) if mark_of(check).optional]
    lines = [
        s for s in statements(tree) if not isinstance(s, ast.Import | ast.ImportFrom) and s not in optional
    ]
    characters = sum(len(ast.unparse(line).partition("\n")[0]) for line in lines)
    observed = any(is_check(line) and mark_of(line).oracle is Oracle.OBSERVED for line in lines)
    extras = _OBSERVED_COST * observed + _MOCK_COST * ("mock" in case.source or "monkeypatch" in case.source)
    if case.origin == "hints":  # a made-up value is no better for being short
        characters = _CHARACTERS_PER_LINE - min(characters, _CHARACTERS_PER_LINE)
    return (
        len(lines) + bool(optional) + characters / _CHARACTERS_PER_LINE + _ORIGIN_COST[case.origin] + extras
    )
