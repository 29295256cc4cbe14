"""For `--llmgen-mode=mutants`: the mutants that the user's own suite lets live."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pytest_llmgen._domain import Goal, Target
from pytest_llmgen._python.goals import Place
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._python.mutants import mutants_of
from pytest_llmgen._python.trials import Trials

# A test that crashes its trial takes the rest of its group with it.
_GROUP = 50
# A line that hundreds of tests run is judged by the most focused of them.
_TESTS_PER_LINE = 40


def with_survivors(
    targets: Sequence[Target], index: SourceIndex, trials: Trials, nodeids: Sequence[str], workers: int
) -> list[Target]:
    """The targets with their surviving mutants as goals, in place of their gaps."""
    with ThreadPoolExecutor(workers, "llmgen-mutate") as threads:
        groups = threads.map(
            trials.run_suite, [nodeids[at : at + _GROUP] for at in range(0, len(nodeids), _GROUP)]
        )
        reach = {nodeid: goals for group in groups for nodeid, goals in group.items()}
        running: dict[Goal, list[str]] = defaultdict(list)
        for nodeid in sorted(reach, key=lambda nodeid: len(reach[nodeid])):
            for goal in reach[nodeid]:
                running[goal].append(nodeid)

        def survey(target: Target) -> Target:
            mutants = mutants_of(index.node(index.functions[target.name]), target.path)
            lines = {mutant.id: Place(target.path, mutant.line).goal for mutant in mutants}
            covered = [mutant for mutant, line in lines.items() if running.get(line)]
            tests = dict.fromkeys(nodeid for m in covered for nodeid in running[lines[m]][:_TESTS_PER_LINE])
            return replace(target, goals=frozenset(trials.survivors(list(tests), covered)))

        return list(threads.map(survey, targets))
