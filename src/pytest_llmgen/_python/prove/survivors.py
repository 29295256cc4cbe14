"""The mutants that the user's own suite lets live."""

import ast
import copy
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_llmgen._core.records import Goal, Survivor, Target
from pytest_llmgen._engine.verdicts import Survivors
from pytest_llmgen._python.prove.mutants import Mutant, line_of, mutants_of
from pytest_llmgen._python.prove.steps import substitute
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.source.index import SourceIndex

if TYPE_CHECKING:
    from pytest_llmgen._python.prove.warm import WarmProject

# A test that crashes its trial takes the rest of its group with it.
_GROUP = 50
# Each trial collects its tests and runs them unchanged first, which costs more than a few mutants do.
_MUTANTS_PER_TRIAL = 120


class SuiteReach:
    """Which of the user's tests run each line, of those that pass in a trial."""

    def __init__(self, trials: Trials, nodeids: Sequence[str], workers: int) -> None:
        self._trials = trials
        groups = [nodeids[at : at + _GROUP] for at in range(0, len(nodeids), _GROUP)]
        with ThreadPoolExecutor(workers, "llmgen-mutate") as threads:
            reach = {
                name: found for each in threads.map(trials.run_suite, groups) for name, found in each.items()
            }
        self.unusable = [nodeid for nodeid in nodeids if nodeid not in reach]
        self._only_at_first = {line_of(goal) for each in reach.values() for goal in each.only_at_first}
        self._not_in_place: set[Goal] = set()
        self._running: dict[Goal, list[str]] = defaultdict(list)
        for nodeid in sorted(reach, key=lambda nodeid: len(reach[nodeid].goals)):
            for goal in reach[nodeid].goals:
                self._running[goal].append(nodeid)

    def runs(self, mutant: Goal) -> bool:
        """Not one that has turned out to fit no live function, as where a decorator compiles the code."""
        return line_of(mutant).goal in self._running and mutant not in self._not_in_place

    def remembers(self, target: Target) -> bool:
        """Whether it runs otherwise the first time. A test meets its mutants only after that."""
        lines = range(target.first_line, target.last_line + 1)
        return any(place.path == target.path and place.line in lines for place in self._only_at_first)

    def survivors(self, mutants: Iterable[Goal], most_tests: int | None = None) -> list[Goal]:
        """The most focused tests of a line are tried first, since they kill most of its mutants."""
        tests = {mutant: self._running.get(line_of(mutant).goal, [])[:most_tests] for mutant in mutants}
        unnoticed = self._trials.survivors({mutant: some for mutant, some in tests.items() if some})
        self._not_in_place.update(each.mutant for each in unnoticed if not each.is_in_place)
        alive = {each.mutant for each in unnoticed if each.is_in_place}
        return [mutant for mutant, some in tests.items() if mutant in alive or not some]


def with_survivors(
    targets: Sequence[Target], index: SourceIndex, suite: SuiteReach, workers: int
) -> list[Target]:
    """The targets with the surviving mutants of their covered lines as goals, in place of their gaps."""
    tried = [[each.id for each in _mutants(index, target) if suite.runs(each.id)] for target in targets]
    mutants = [mutant for some in tried for mutant in some]
    batches = [mutants[at : at + _MUTANTS_PER_TRIAL] for at in range(0, len(mutants), _MUTANTS_PER_TRIAL)]
    with ThreadPoolExecutor(workers, "llmgen-mutate") as threads:
        alive = {mutant for some in threads.map(suite.survivors, batches) for mutant in some}
    return [
        replace(target, goals=frozenset(alive & {*some})) for target, some in zip(targets, tried, strict=True)
    ]


def find_survivors(warm: "WarmProject", targets: Sequence[Target], nodeids: Sequence[str]) -> Survivors:
    index = warm.index
    suite = SuiteReach(warm.trials, nodeids, warm.workers)
    targets = [target for target in targets if target.name in index.functions]
    judged = with_survivors(targets, index, suite, warm.workers)
    alive = described(index, itertools.filterfalse(suite.remembers, judged))
    undecided = described(index, filter(suite.remembers, judged))
    tried = [suite.runs(mutant.id) for target in targets for mutant in _mutants(index, target)]
    killed = sum(tried) - len(alive) - len(undecided)
    return Survivors(killed, alive, tried.count(False), tuple(suite.unusable), undecided)


def described(index: SourceIndex, targets: Iterable[Target]) -> tuple[Survivor, ...]:
    """The mutants among the targets' goals, each as a statement before and after."""
    found = []
    for target in targets:
        # A copy, since the index shares its trees and each change is made in place.
        function = copy.deepcopy(index.node(index.functions[target.name]))
        for mutant in mutants_of(function, target.path):
            if mutant.id in target.goals:
                before, after = _before_and_after(function, mutant)
                found.append(Survivor(mutant.id, target.name, target.path, mutant.line, before, after))
    return tuple(found)


def _mutants(index: SourceIndex, target: Target) -> list[Mutant]:
    return mutants_of(index.node(index.functions[target.name]), target.path)


def _before_and_after(function: ast.AST, mutant: Mutant) -> tuple[str, str]:
    if mutant.is_decorator:
        return f"@{ast.unparse(mutant.original)}", ""
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    statement = [node for node in statements if mutant.original in ast.walk(node)][-1]
    before = _head(statement)
    if mutant.description == "is deleted":
        return before, "pass"
    if mutant.description in ("returns None", "assigns None"):
        plain = copy.copy(statement)
        vars(plain)["value"] = ast.Constant(None)
        return before, _head(plain)
    if statement is mutant.original:
        return before, _head(mutant.replacement)
    substitute(mutant.parent, mutant.original, mutant.replacement)
    after = _head(statement)
    substitute(mutant.parent, mutant.replacement, mutant.original)
    return before, after


def _head(statement: ast.AST) -> str:
    """Of a block, only the line that opens it."""
    text = ast.unparse(ast.fix_missing_locations(statement))
    return text.partition("\n")[0] if hasattr(statement, "body") or hasattr(statement, "cases") else text
