"""What each test is worth."""

import ast
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path

from pytest_llmgen._domain import Goal, Rejected, Rejection, Target
from pytest_llmgen._python.case import TestDef
from pytest_llmgen._python.goals import place_of
from pytest_llmgen._python.judge.checks import why_empty
from pytest_llmgen._python.judge.jobs import Listed, ListTests, MutateForTest, Noticed, Tried, TryTest
from pytest_llmgen._python.judge.lab import Lab
from pytest_llmgen._python.judge.survivors import SuiteReach
from pytest_llmgen._python.mend.imports import imported_names
from pytest_llmgen._python.mutants import line_of, mutants_of
from pytest_llmgen._python.parsing import Unreadable, parse, read_source
from pytest_llmgen._python.scope import paths_of

# So that one broad test does not take minutes. Those on lines that only it runs come first.
_MUTANTS_PER_TEST = 200
# After this many mutants have crashed a trial or damaged its state, the test's other mutants go untried.
_RESTARTS = 6
_LOST = Rejected(Rejection.CRASH, "its trial ended without a result")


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
    """All the mutants that it notices."""


class Judge:
    def __init__(self, lab: Lab, gaps: Sequence[Target], rest: Sequence[str]) -> None:
        """`rest` are the suite's other tests, and `gaps` what they leave unreached."""
        self._lab, self._trials, self._index, self._rest = lab, lab.trials, lab.index, rest
        self._missing = frozenset(goal for target in gaps for goal in target.goals)

    def judge(self, names: Sequence[str]) -> list[Judgement]:
        """A test is redundant beside the rest of the suite and the proved tests before it."""
        nodeids = sorted(map(self._lab.nodeid, names), key=lambda nodeid: nodeid.partition("::")[0])
        by_file = [tuple(ids) for _, ids in itertools.groupby(nodeids, lambda each: each.partition("::")[0])]
        tests = [test for listed in self._lab.map(self._list, by_file) for test in listed]
        judgements = self._lab.map(self._judge_alone, tests)
        done: set[Goal] = set()
        for position, judgement in enumerate(judgements):
            if judgement.verdict is Verdict.PROVED:
                judgements[position] = self._weigh(judgement, done)
                done.update(judgement.new_lines, judgement.new_branches, judgement.kills)
        return judgements

    def _list(self, nodeids: tuple[str, ...]) -> Sequence[Listed]:
        trial = self._trials.run(lambda subject: ListTests(subject, frozenset(), nodeids))
        return [Listed(nodeids[0].partition("::")[0], rejected=trial.fault)] if trial.fault else trial.results

    def _judge_alone(self, test: Listed) -> Judgement:
        tried = Tried(test.rejected) if test.rejected else self._try(test)
        if rejected := tried.rejected:
            verdict = _VERDICTS.get(rejected.reason, Verdict.UNSAFE)
            return Judgement(
                test.nodeid, verdict, rejected.detail or rejected.reason.value, tried.line or test.line
            )
        noticed = self._mutate(test, tried.reached)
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

    def _try(self, test: Listed) -> Tried:
        first = self._run(test, elsewhere=False)
        if first.rejected:
            return first
        found = [each for each in first.dependencies if each.firm and each.is_a_place]
        if found and (harmful := self._trials.hazard(first.reached)):
            detail = (
                f"it consults {found[0].what}, and with other files there it may call {harmful}; use tmp_path"
            )
            return Tried(Rejected(Rejection.OUTSIDE, detail))
        second = self._run(test, elsewhere=True)
        if second.rejected and second.rejected.reason is Rejection.FAILED:
            detail = (
                f"with another date, time zone, locale, hash seed and file order: {second.rejected.detail}"
            )
            return Tried(Rejected(Rejection.UNSTABLE, detail), second.line)
        return first

    def _run(self, test: Listed, *, elsewhere: bool) -> Tried:
        oldest = self._trials.oldest_python
        trial = self._trials.run(
            lambda subject: TryTest(subject, frozenset(), test, oldest, thorough=not elsewhere),
            shaken=elsewhere,
        )
        return trial.results[0] if trial.results else Tried(trial.fault or _LOST)

    def _mutate(self, test: Listed, reached: frozenset[Goal]) -> list[Noticed]:
        functions = self._trials.functions(reached)
        mutants = [
            mutant.id for each in functions for mutant in mutants_of(self._index.node(each), each.path)
        ]
        mutants = [mutant for mutant in mutants if line_of(mutant).goal in reached]
        mutants.sort(key=lambda mutant: line_of(mutant).goal not in self._missing)
        remaining, noticed = tuple(mutants[:_MUTANTS_PER_TEST]), list[Noticed]()
        for _ in range(_RESTARTS):
            if not remaining:
                break
            job = partial(MutateForTest, paths=paths_of(reached), mutants=remaining, test=test)
            trial = self._trials.run(job)
            noticed += trial.results
            remaining = remaining[len(trial.results) + (trial.fault is not None) :]
        return noticed

    def _why_empty(self, test: Listed, tried: Tried) -> str | None:
        """No mutant has made a check of it false."""
        try:
            tree = parse(read_source(Path(test.path)))
        except Unreadable:
            return None
        functions = (node for node in ast.walk(tree) if isinstance(node, TestDef))
        function = next((node for node in functions if _first_line(node) == test.line), None)
        if function is None:  # a doctest, or a test that a plugin has made
            return None
        packages = {module.partition(".")[0] for module in self._index.modules}
        imported = imported_names(ast.walk(tree))
        names = {name for name, origin in imported.items() if origin.partition(".")[0] in packages}
        return why_empty(function, tried.own_lines, None if tried.reached else names)

    def _weigh(self, judgement: Judgement, done: set[Goal]) -> Judgement:
        lines = tuple(goal for goal in judgement.new_lines if goal not in done)
        branches = tuple(goal for goal in judgement.new_branches if goal not in done)
        judgement = replace(judgement, new_lines=lines, new_branches=branches)
        gains = {"line": len(lines), "branch": len(branches)}
        if not lines and not branches:
            gains["killed mutant"] = len(self._suite.survivors(m for m in judgement.kills if m not in done))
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

    @cached_property
    def _suite(self) -> SuiteReach:
        return SuiteReach(self._trials, self._rest, self._lab.workers)


def _first_line(function: TestDef) -> int:
    return min(node.lineno for node in (function, *function.decorator_list))
