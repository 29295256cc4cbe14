"""What each test is worth."""

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

from pytest_llmgen._core.records import Goal, Rejected, Rejection, Target
from pytest_llmgen._engine.verdicts import Judgement, Verdict, judgement_against, weighed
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
        return weighed(judgements, lambda mutants: self._suite.survivors(mutants), self._constraints_checked)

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
            return judgement_against(test.nodeid, rejected, tried.line or test.line)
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
