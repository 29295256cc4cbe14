"""Proves one of a reply's tests as it stands. It must pass all that ours must, and is never edited."""

import ast
import re
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pytest_llmgen._core.oracle import quoted_from
from pytest_llmgen._core.records import Effort, Goal, Overruled, Rejected, Rejection
from pytest_llmgen._engine.language import Proven, Results
from pytest_llmgen._python.prove.authored import ENVIRONMENT, GO_BACK, AuthoredTest
from pytest_llmgen._python.prove.case import statements
from pytest_llmgen._python.prove.checks import expects_an_error, why_empty
from pytest_llmgen._python.prove.constraints import Constraints
from pytest_llmgen._python.prove.jobs import Noticed
from pytest_llmgen._python.prove.mutants import line_of, mutants_of
from pytest_llmgen._python.prove.observation import Observation
from pytest_llmgen._python.prove.scope import Scope, paths_of
from pytest_llmgen._python.prove.subject import subject_of_test
from pytest_llmgen._python.prove.survivors import SuiteReach
from pytest_llmgen._python.prove.trials import LOST, PINNINGS, RESTARTS, Trials
from pytest_llmgen._python.rescue.vet import private_name
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.worker.as_written import ProveAsWritten, Ran, RunAsWritten
from pytest_llmgen._sandbox.leaks import CHANGES_A_VARIABLE, STAYS_ELSEWHERE

# On lines that the suite runs already, a test is tried against at most this many mutants.
_MUTANTS_ON_COVERED_LINES = 60
# Of a larger suite, only the nearest tests are asked whether they kill such a mutant too. Asking too few can
# only keep a test that is redundant.
_SUITE_TESTS, _TESTS_PER_MUTANT = 300, 6
_SHOWN_CHARACTERS = 160


@dataclass(frozen=True)
class Kept:
    """The payload of an authored Proven test."""

    test: AuthoredTest
    home: str
    """The function that it is a test of."""


class AsWritten:
    """Thread-safe."""

    def __init__(
        self, scope: Scope, trials: Trials, suite: Suite, workers: int, constraints: Constraints | None
    ) -> None:
        """Without `constraints`, no mutants are made."""
        self._scope, self._trials, self._constraints = scope, trials, constraints
        self._fixtures = {*suite.plugin_fixtures, *(fixture.name for fixture in suite.fixtures)}
        self._open_suite: Callable[[], SuiteReach] = partial(
            SuiteReach, trials, nearest_tests(suite.passed, scope), workers
        )
        self._suite: SuiteReach | None = None
        self._survives: dict[Goal, bool] = {}
        self._lock = threading.Lock()

    def examine(self, test: AuthoredTest, asked_about: Collection[str]) -> Results:
        """It holds the proved test, or one rejection. `asked_about` are the targets of its request."""
        results = self._examine(test, asked_about)
        modules = self._scope.index.modules
        while results.rejected and (tidy := _tidied_up(test, results.rejected[0], modules)) != test:
            test, results = tidy, self._examine(tidy, asked_about)
        rejected = tuple(replace(each, code=test.text.strip()) for each in results.rejected)
        return replace(results, rejected=rejected, effort=results.effort + Effort(candidates=1))

    def _examine(self, test: AuthoredTest, asked_about: Collection[str]) -> Results:
        test, first = self._settle(test)
        run = first.observation
        if run.rejected and not first.failure:
            return Results(rejected=(run.rejected,))
        if unknown := first.fixtures - self._fixtures:
            return _rejected(Rejection.UNAVAILABLE_IMPORT, f"the project has no fixture `{min(unknown)}`")
        second = self._run(test, varied=True)
        if first.failure:
            return self._disagreement(test, first, second, asked_about)
        if again := second.observation.rejected:
            detail = "it fails in another time zone, locale, date, hash order or file order"
            return Results(
                rejected=(
                    Rejected(Rejection.UNSTABLE, detail) if again.reason is Rejection.FAILED else again,
                )
            )
        if run.saw_a_decoy and run.reached != second.observation.reached:
            return _rejected(Rejection.UNSTABLE, "its path depends on a private setting")
        return self._prove(test, first, asked_about)

    def _settle(self, test: AuthoredTest) -> tuple[AuthoredTest, Ran]:
        """The test with the pins that it needs, and its run. A pin may lead to code that needs another."""
        ran = unpinned = self._run(test)
        for _ in range(PINNINGS):
            settled = test.pinned(
                pin for each in ran.observation.dependencies if each.firm for pin in each.pins
            )
            if settled == test:
                break
            test, ran = settled, self._run(settled)
        if not (test.pins and ran.failure):
            return test, ran
        # The failure may be the doing of our pins. So it is nothing to dispute, and a refusal says more.
        return test, replace(unpinned if unpinned.observation.rejected else ran, failure=None)

    def _run(self, test: AuthoredTest, *, varied: bool = False) -> Ran:
        if refused := self._trials.unsafe_import(test.source):
            return Ran(Observation(rejected=refused))
        job = partial(RunAsWritten, paths=frozenset(), source=test.source, seed=int(varied))
        trial = self._trials.run(job, varied=varied)
        if not trial.results:
            return Ran(Observation(rejected=trial.fault or LOST))
        ran = trial.results[0]
        vetted = self._trials.vetted(ran.observation)
        return ran if vetted is ran.observation else Ran(vetted)

    def _disagreement(
        self, test: AuthoredTest, first: Ran, second: Ran, asked_about: Collection[str]
    ) -> Results:
        assert first.failure
        statement = _statement_at(test.source, first.failure.line)
        if first.failure != second.failure or first.observation.saw_a_decoy:
            return _rejected(Rejection.FAILED, f"`{statement}` fails")
        summary = first.failure.summary
        failed = _rejected(Rejection.FAILED, f"`{statement}` fails with {summary}")
        reach = self._scope.by_function(first.observation.reached)
        if not reach:
            return failed
        home = subject_of_test(test, reach, first.entries, asked_about, self._scope).name
        suspects = tuple(name for name in reach if name != home)
        overruled = Overruled(home, statement, "no failure", summary, False, test.source, suspects)
        return replace(failed, overruled=(overruled,))

    def _prove(self, test: AuthoredTest, ran: Ran, asked_about: Collection[str]) -> Results:
        scope, reached = self._scope, ran.observation.reached
        reach = scope.by_function(reached)
        tree = ast.parse(test.source)
        why_blind = why_empty(test.function_in(tree), ran.own_lines, None)
        fails = partial(_fails, test)
        declared = self._constraints.killed_by(test.text, test.source, fails) if self._constraints else []
        if reach:
            home = subject_of_test(test, reach, ran.entries, asked_about, scope).name
        elif declared:
            beside = (each.name for each in scope.index.in_file(declared[0].place.path))
            home = next(beside, min(asked_about))
        elif why_blind:  # A check may be all that it lacks, since that would run a generator.
            return _rejected(Rejection.NO_ASSERTION, why_blind)
        else:
            return _rejected(Rejection.ADDS_NOTHING, "it runs none of the project's functions")
        goals = reached & scope.goals
        in_gaps = scope.mutants_for(reach, [home])
        near = [home, *(name for name in reach if name in asked_about or reach[name] & goals)]
        near += [name for name in reach if scope.index.node(scope.index.functions[name]).decorator_list]
        mutants = tuple(dict.fromkeys([*in_gaps, *self._other_mutants(near, reached, in_gaps)]))
        noticed = self._try_mutants(test, mutants, reached)
        if isinstance(noticed, Rejected):
            return Results(rejected=(noticed,))
        effort = Effort(mutant_runs=len(noticed))
        killed = {each.mutant for each in noticed if each.fails}
        if not declared and not any(each.by_check for each in noticed):
            # Any test fails where a mutant makes the code raise, so its checks must be read.
            if why_blind:
                return replace(_rejected(Rejection.NO_ASSERTION, why_blind), effort=effort)
            # An error may come from a library, before the code that the mutants change has any effect.
            if mutants and not killed and not expects_an_error(test.function_in(tree)):
                blind = _rejected(Rejection.CANNOT_FAIL, "it passes even when the code is changed")
                return replace(blind, effort=effort)
        kills = (killed & scope.all_unkilled) | self._missed_by_the_suite(killed - scope.all_unkilled)
        kills |= {each.id for each in declared}
        quotes = frozenset(self._quotes(test, reach))
        if not (goals or kills or quotes):
            return replace(_rejected(Rejection.ADDS_NOTHING, "it reaches no marked line"), effort=effort)
        proven = Proven(
            key=test.key,
            goals=goals,
            kills=frozenset(kills),
            runs=frozenset(reach),
            example_of=frozenset(),
            observed=False,
            private=private_name(tree) is not None,
            cost=1 + test.text.count("\n") + len(test.helpers) + len(test.pins),
            code=ast.unparse(tree),
            payload=Kept(test, home),
            authored=True,
            quotes=quotes,
        )
        return Results(tests=(proven,), effort=effort)

    def _other_mutants(
        self, near: Sequence[str], reached: frozenset[Goal], known: Collection[Goal]
    ) -> list[Goal]:
        """On covered lines of the functions that the test is about. Perhaps no other test kills them."""
        index = self._scope.index
        functions = [index.functions[name] for name in dict.fromkeys(near)] if self._constraints else []
        mutants = [mutant for each in functions for mutant in mutants_of(index.node(each), each.path)]
        mutants.sort(key=lambda mutant: not mutant.is_decorator)
        others = [each.id for each in mutants if line_of(each.id).goal in reached and each.id not in known]
        return others[:_MUTANTS_ON_COVERED_LINES]

    def _try_mutants(
        self, test: AuthoredTest, mutants: tuple[Goal, ...], reached: frozenset[Goal]
    ) -> list[Noticed] | Rejected:
        trials = self._trials
        noticed: list[Noticed] = []
        for attempt in range(RESTARTS):
            job = partial(
                ProveAsWritten,
                paths=paths_of(reached),
                mutants=mutants,
                source=test.source,
                lines=trials.lines_in(reached),
                oldest_python=trials.oldest_python,
                is_known_stable=attempt > 0,
            )
            trial = trials.run(job)
            start = trial.results[0] if trial.results else trial.fault or LOST
            if isinstance(start, Rejected):
                return start
            tried = [each for each in trial.results if isinstance(each, Noticed)]
            noticed += tried
            # After a fault, the next mutant is the one that took the process down.
            mutants = mutants[len(tried) + (trial.fault is not None) :]
            if not mutants:
                break
        return noticed

    def _missed_by_the_suite(self, mutants: set[Goal]) -> set[Goal]:
        with self._lock:
            if new := sorted(mutants - self._survives.keys()):
                self._suite = self._suite or self._open_suite()
                alive = set(self._suite.survivors(new, _TESTS_PER_MUTANT))
                self._survives |= {mutant: mutant in alive for mutant in new}
            return {mutant for mutant in mutants if self._survives[mutant]}

    def _quotes(self, test: AuthoredTest, runs: Collection[str]) -> list[str]:
        comments = re.findall(r"#(.*)", test.text)
        functions = [self._scope.index.functions[name] for name in runs] if comments else []
        found = (
            (each, quoted_from(comment, self._scope.docs_of(each)))
            for each in functions
            for comment in comments
        )
        return [f"{function.name} says {quote}" for function, quote in found if quote]


def _fails(test: AuthoredTest, trials: Trials) -> bool:
    job = partial(RunAsWritten, paths=frozenset(), source=test.source, seed=0)
    return any(ran.failure for ran in trials.run(job).results)


def _tidied_up(test: AuthoredTest, why: Rejected, modules: Collection[str]) -> AuthoredTest:
    """A fixture can put back the things that tests most often leave changed."""
    if why.detail == STAYS_ELSEWHERE:
        return test.pinned([GO_BACK])
    if why.detail.startswith(CHANGES_A_VARIABLE):
        return replace(test, restores=tuple(sorted({*test.restores, ENVIRONMENT})))
    module = why.detail.removeprefix("changes ").rpartition(".")[0]
    if why.reason is Rejection.LEAKS and module in modules and "reload(" in test.source:
        return replace(test, restores=tuple(sorted({*test.restores, module})))
    return test


def _rejected(reason: Rejection, detail: str) -> Results:
    return Results(rejected=(Rejected(reason, detail),))


def nearest_tests(nodeids: Sequence[str], scope: Scope) -> list[str]:
    """First those whose id has the name of a module under test."""
    modules = {scope.index.functions[name].module.rpartition(".")[2].strip("_") for name in scope.unkilled}
    ranked = sorted(nodeids, key=lambda nodeid: (not any(module in nodeid for module in modules), nodeid))
    return ranked[:_SUITE_TESTS]


def _statement_at(source: str, line: int) -> str:
    around = [node for node in statements(ast.parse(source)) if node.lineno <= line <= (node.end_lineno or 0)]
    return " ".join(ast.unparse(around[-1]).split())[:_SHOWN_CHARACTERS] if around else ""
