"""A small set of tests that reaches and kills all that the whole archive does.

The smallest such set is too costly to find, so this is the usual greedy cover: always take the test that
gains most for what it asks of a reader. It runs tier by tier, best kind of test first. So a row of ours
never displaces a test that its author named, however much shorter it is.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable
from enum import IntEnum

from pytest_llmgen._core.records import Goal
from pytest_llmgen._engine.language import Choice, Proven

# A line or branch is worth this many mutants.
_GOAL_WEIGHT = 3


class _Tier(IntEnum):
    AUTHORED = 0
    DOCUMENTED = 1
    AUTHORED_PRIVATE = 2
    PUBLIC = 3
    PRIVATE = 4

    @classmethod
    def of(cls, test: Proven) -> "_Tier":
        if test.private:
            return cls.AUTHORED_PRIVATE if test.authored else cls.PRIVATE
        if test.authored:
            return cls.AUTHORED
        return cls.DOCUMENTED if test.example_of else cls.PUBLIC


def select(tests: Collection[Proven], limit: int | None = None) -> list[Choice]:
    """Best first. Our own test of private names counts only for a goal that no public test reaches."""
    reached_publicly = {goal for test in tests if not test.private for goal in test.goals}
    eligible = [
        test for test in tests if _Tier.of(test) is not _Tier.PRIVATE or not test.goals <= reached_publicly
    ]
    done: set[Goal] = set()
    picked: list[Proven] = []
    for tier in _Tier:
        picked += _greedy([test for test in eligible if _Tier.of(test) is tier], done)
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
    """Later picks may have made an earlier one needless. A lower tier never displaces a higher one."""
    kept = {test.key: test for test in picked}
    for tier in _Tier:
        peers = [test for test in kept.values() if _Tier.of(test) <= tier]
        counts = Counter(goal for test in peers for goal in _aims(test))
        for test in sorted(peers, key=lambda test: (-test.cost, test.key)):
            if _Tier.of(test) is tier and all(counts[goal] > 1 for goal in _aims(test)):
                counts.subtract(_aims(test))
                del kept[test.key]
    return list(kept.values())


def _aims(test: Proven) -> frozenset[Goal]:
    aims = {*test.goals, *test.kills, *test.quotes}
    if test.shows and not test.private:
        aims.add(test.shows)
    return frozenset(aims)


def _with_purposes(tests: list[Proven]) -> list[Choice]:
    done: set[Goal] = set()
    choices = []
    for test in tests:
        choices.append(Choice(test, (test.goals | test.kills) - done))
        done |= choices[-1].kept_for
    return choices
