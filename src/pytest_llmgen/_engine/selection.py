"""A small set of tests that reaches and kills all that the whole archive does."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable

from pytest_llmgen._core.records import Goal
from pytest_llmgen._engine.language import Choice, Proven

# A line or branch is worth this many mutants.
_GOAL_WEIGHT = 3


def select(tests: Collection[Proven], limit: int | None = None) -> list[Choice]:
    """Best first. A test of private names counts only if it reaches a goal that no public test does."""
    public = [test for test in tests if not test.private]
    reached_publicly = {goal for test in public for goal in test.goals}
    private = [test for test in tests if test.private and not test.goals <= reached_publicly]
    done: set[Goal] = set()
    documented = [test for test in public if test.example_of]
    picked = [test for tier in (documented, public, private) for test in _greedy(tier, done)]
    return _with_purposes(_without_redundant(picked)[:limit])


def _greedy(tests: Iterable[Proven], done: set[Goal]) -> list[Proven]:
    def entry(test: Proven) -> tuple[float, str]:
        gain = _GOAL_WEIGHT * len(test.goals - done) + len(_aims(test) - test.goals - done)
        return -gain / test.cost, test.key

    by_key = {test.key: test for test in tests}
    heap = sorted(map(entry, by_key.values()))
    picked = []
    # Gains only fall, so a stale entry is an upper bound and only the top needs recounting.
    while heap:
        current = entry(test := by_key[heapq.heappop(heap)[1]])
        if current[0] == 0:
            continue
        if heap and current > heap[0]:
            heapq.heappush(heap, current)
        else:
            picked.append(test)
            done |= _aims(test)
    return picked


def _without_redundant(picked: list[Proven]) -> list[Proven]:
    """Later picks may have made an earlier one needless. A weaker kind of test never displaces a stronger."""
    kept = {test.key: test for test in picked}
    for rank in (0, 1, 2):
        peers = [test for test in kept.values() if _rank(test) <= rank]
        counts = Counter(goal for test in peers for goal in _aims(test))
        for test in sorted(peers, key=lambda test: (-test.cost, test.key)):
            if _rank(test) == rank and all(counts[goal] > 1 for goal in _aims(test)):
                counts.subtract(_aims(test))
                del kept[test.key]
    return list(kept.values())


def _aims(test: Proven) -> frozenset[Goal]:
    return test.goals | test.kills | ({test.shows} if test.shows and not test.private else set())


def _rank(test: Proven) -> int:
    return 2 if test.private else 0 if test.example_of else 1


def _with_purposes(tests: list[Proven]) -> list[Choice]:
    done: set[Goal] = set()
    choices = []
    for test in tests:
        choices.append(Choice(test, (test.goals | test.kills) - done))
        done |= choices[-1].kept_for
    return choices
