"""What each test is worth."""

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property, partial
from pathlib import Path

from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Goal, Rejected, Rejection, Target
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.prove.checks import why_empty
from pytest_llmgen._python.prove.constraints import Constraints
from pytest_llmgen._python.prove.jobs import Listed, ListTests, MutateForTests, Noticed, Tried, TryTests
from pytest_llmgen._python.prove.mutants import line_of, mutants_of
from pytest_llmgen._python.prove.survivors import SuiteReach
from pytest_llmgen._python.prove.trials import LOST, RESTARTS, Trials
from pytest_llmgen._python.prove.warm import WarmProject
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.source.goals import place_of
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.source.syntax import start_line

# So that one broad test does not take minutes. Those on lines that only it runs come first.
_MUTANTS_PER_TEST = 200
_GROUP = 25


class Verdict(StrEnum):
    PROVED = "proved"
    REDUNDANT = "redundant"
    SKIPPED = "skipped"
    FAILS = "fails"
    UNSTABLE = "unstable"
    UNSAFE = "unsafe"
    CHECKS_NOTHING = "checks-nothing"

    @property
    def is_sound(self) -> bool:
        return self in (Verdict.PROVED, Verdict.REDUNDANT, Verdict.SKIPPED)


_VERDICTS = {
    Rejection.SKIPPED: Verdict.SKIPPED,
    Rejection.FAILED: Verdict.FAILS,
    Rejection.UNSTABLE: Verdict.UNSTABLE,
}
"""Whatever else a trial holds against a test is something that confinement forbids."""
_LIMITS = {Rejection.TIMEOUT: "--llmgen-trial-seconds", Rejection.MEMORY: "--llmgen-trial-memory"}


@dataclass(frozen=True)
class Judgement:
    nodeid: str
    verdict: Verdict
    reason: str
    line: int
    """Of the failure where there is one, and else of the test."""
    new_lines: tuple[Goal, ...] = ()
    """Lines that the rest of the suite does not run."""
    new_branches: tuple[Goal, ...] = ()
    kills: tuple[Goal, ...] = ()
    """The mutants that it was seen to notice. Most that an earlier test has killed are not tried again."""


class Judge:
    def __init__(self, warm: WarmProject, gaps: Sequence[Target], rest: Sequence[str]) -> None:
        """`rest` are the suite's other tests, and `gaps` what they leave unreached."""
        self._warm, self._trials, self._index, self._rest = warm, warm.trials, warm.index, rest
        self._missing = frozenset(goal for target in gaps for goal in target.goals)
        self._mutants_of = cache(lambda each: [m.id for m in mutants_of(warm.index.node(each), each.path)])

    def judge(self, names: Sequence[str]) -> list[Judgement]:
        """A test is redundant beside the rest of the suite and the proved tests before it."""
        nodeids = sorted(map(self._warm.nodeid, names), key=lambda nodeid: nodeid.partition("::")[0])
        by_file = [tuple(ids) for _, ids in itertools.groupby(nodeids, lambda each: each.partition("::")[0])]
        files = self._warm.map(self._list, by_file)
        groups = [tests[at : at + _GROUP] for tests in files for at in range(0, len(tests), _GROUP)]
        judgements = [each for group in self._warm.map(self._judge_group, groups) for each in group]
        done: set[Goal] = set()
        for position, judgement in enumerate(judgements):
            if judgement.verdict is Verdict.PROVED:
                judgements[position] = self._weigh(judgement, done)
                done.update(judgement.new_lines, judgement.new_branches, judgement.kills)
        for judgement in judgements:
            log.info("%s: %s: %s", judgement.verdict, judgement.nodeid, judgement.reason)
        return judgements

    def _list(self, nodeids: tuple[str, ...]) -> Sequence[Listed]:
        trial = self._trials.run(lambda subject: ListTests(subject, frozenset(), nodeids))
        return [Listed(nodeids[0].partition("::")[0], rejected=trial.fault)] if trial.fault else trial.results

    def _judge_group(self, tests: Sequence[Listed]) -> list[Judgement]:
        """Each by itself. They share trials, since importing their file costs more than running one."""
        tried = {test: Tried(test.rejected) for test in tests if test.rejected}
        tried |= self._try([test for test in tests if test not in tried], elsewhere=False)
        for test in tests:
            if not tried[test].rejected and (harm := self._later_harm(tried[test])):
                tried[test] = Tried(harm)
        passing = [test for test in tests if not tried[test].rejected]
        for test, again in self._try(passing, elsewhere=True).items():
            if again.rejected and again.rejected.reason is Rejection.FAILED:
                detail = f"with another date, zone, locale, hash seed and file order: {again.rejected.detail}"
                tried[test] = Tried(Rejected(Rejection.UNSTABLE, detail), again.line)
        noticed = self._mutate({test: tried[test].reached for test in tests if not tried[test].rejected})
        return [self._judgement(test, tried[test], noticed[test]) for test in tests]

    def _judgement(self, test: Listed, tried: Tried, noticed: list[Noticed]) -> Judgement:
        if rejected := tried.rejected:
            verdict = _VERDICTS.get(rejected.reason, Verdict.UNSAFE)
            reason = rejected.detail or rejected.reason.value
            if flag := _LIMITS.get(rejected.reason):
                reason += f" ({flag} sets the limit)"
            return Judgement(test.nodeid, verdict, reason, tried.line or test.line)
        if not any(each.by_check for each in noticed) and (why := self._why_empty(test, tried)):
            return Judgement(test.nodeid, Verdict.CHECKS_NOTHING, why, test.line)
        new = sorted(
            map(place_of, tried.reached & self._missing), key=lambda at: (*at[:2], at.destination or 0)
        )
        return Judgement(
            test.nodeid,
            Verdict.PROVED,
            "",
            test.line,
            new_lines=tuple(place.goal for place in new if place.destination is None),
            new_branches=tuple(place.goal for place in new if place.destination is not None),
            kills=tuple(each.mutant for each in noticed if each.fails),
        )

    def _try(self, tests: Sequence[Listed], *, elsewhere: bool) -> dict[Listed, Tried]:
        results: list[Tried] = []
        while remaining := tuple(tests[len(results) :]):
            oldest = self._trials.oldest_python
            job = partial(
                TryTests, paths=frozenset(), tests=remaining, oldest_python=oldest, thorough=not elsewhere
            )
            trial = self._trials.run(job, varied=elsewhere)
            results += trial.results
            if len(results) < len(tests) and (trial.fault or not trial.results):
                results.append(Tried(trial.fault or LOST))
        return dict(zip(tests, results, strict=True))

    def _later_harm(self, tried: Tried) -> Rejected | None:
        places = [each.what for each in tried.dependencies if each.firm and each.is_a_place]
        if places and (harmful := self._trials.hazard(tried.reached)):
            detail = (
                f"it consults {places[0]}, and with other files there it may call {harmful}; use tmp_path"
            )
            return Rejected(Rejection.OUTSIDE, detail)
        return None

    def _mutate(self, reach: Mapping[Listed, frozenset[Goal]]) -> dict[Listed, list[Noticed]]:
        noticed: dict[Listed, list[Noticed]] = defaultdict(list)
        remaining = [(test, mutant) for test, reached in reach.items() for mutant in self._mutants(reached)]
        restarts: Counter[Listed] = Counter()
        while remaining:
            mutants = tuple(dict.fromkeys(mutant for _, mutant in remaining))
            paths = frozenset(line_of(mutant).path for mutant in mutants)
            trial = self._trials.run(
                partial(MutateForTests, paths=paths, mutants=mutants, pairs=tuple(remaining))
            )
            for (test, _), result in zip(remaining, trial.results, strict=False):
                noticed[test].append(result)
            # After a fault, the next mutant is the one that took the process down.
            done = max(1, len(trial.results) + (trial.fault is not None))
            restarts[remaining[min(done, len(remaining)) - 1][0]] += 1
            remaining = [pair for pair in remaining[done:] if restarts[pair[0]] < RESTARTS]
        return noticed

    def _mutants(self, reached: frozenset[Goal]) -> list[Goal]:
        mutants = [
            mutant for function in self._trials.functions(reached) for mutant in self._mutants_of(function)
        ]
        mutants = [mutant for mutant in mutants if line_of(mutant).goal in reached]
        mutants.sort(key=lambda mutant: line_of(mutant).goal not in self._missing)
        return mutants[:_MUTANTS_PER_TEST]

    def _why_empty(self, test: Listed, tried: Tried) -> str | None:
        """No mutant has made a check of it false."""
        if (function := _function_at(Path(test.path), test.line)) is None:
            return None
        packages = {module.partition(".")[0] for module in self._index.modules}
        imported = imported_names(ast.walk(parse(read_source(Path(test.path)))))
        names = {name for name, origin in imported.items() if origin.partition(".")[0] in packages}
        return why_empty(function, tried.own_lines, None if tried.reached else names)

    def _weigh(self, judgement: Judgement, done: set[Goal]) -> Judgement:
        lines = tuple(goal for goal in judgement.new_lines if goal not in done)
        branches = tuple(goal for goal in judgement.new_branches if goal not in done)
        judgement = replace(judgement, new_lines=lines, new_branches=branches)
        gains = {"line": len(lines), "branch": len(branches)}
        if not lines and not branches:
            gains["killed mutant"] = len(self._suite.survivors(m for m in judgement.kills if m not in done))
        if not any(gains.values()):
            declared = tuple(each for each in self._constraints_checked(judgement) if each not in done)
            judgement = replace(judgement, kills=(*judgement.kills, *declared))
            gains["killed mutant"] = len(declared)
        told = [
            f"{n} {noun}{'' if n == 1 else 'es' if noun == 'branch' else 's'}"
            for noun, n in gains.items()
            if n
        ]
        if told:
            return replace(judgement, reason=f"adds {' and '.join(told)}")
        reason = (
            "other tests run its lines and kill its mutants"
            if judgement.kills
            else "it kills no mutant, and adds no line"
        )
        return replace(judgement, verdict=Verdict.REDUNDANT, reason=reason)

    def _constraints_checked(self, judgement: Judgement) -> list[Goal]:
        path = self._index.root / judgement.nodeid.partition("::")[0]
        if (function := _function_at(path, judgement.line)) is None:
            return []

        def fails(trials: Trials) -> bool:
            return not trials.run_suite([judgement.nodeid])

        return [
            each.id for each in self._constraints.killed_by(ast.unparse(function), read_source(path), fails)
        ]

    @cached_property
    def _constraints(self) -> Constraints:
        return Constraints(self._index, self._warm.launch, self._warm.trials_in, self._trials, self._rest)

    @cached_property
    def _suite(self) -> SuiteReach:
        return SuiteReach(self._trials, self._rest, self._warm.workers)


def _function_at(path: Path, line: int) -> TestDef | None:
    """None for a doctest, or a test that a plugin has made."""
    try:
        tree = parse(read_source(path))
    except Unreadable:
        return None
    functions = (node for node in ast.walk(tree) if isinstance(node, TestDef))
    return next((node for node in functions if start_line(node) == line), None)
