import random

import pytest

from pytest_llmgen._engine.language import Proven
from pytest_llmgen._engine.selection import select


def proven(key, goals, kills="", *, cost=1.0, private=False, shows=""):
    empty = frozenset()
    return Proven(
        key, frozenset(goals), frozenset(kills), empty, empty, False, private, cost, "", None, shows
    )


def keys(tests, limit=None):
    return [choice.test.key for choice in select(tests, limit)]


@pytest.mark.parametrize("seed", range(30))
def test_the_selection_does_all_that_the_stock_does_with_no_test_to_spare(seed):
    chance = random.Random(seed)
    tests = [
        proven(str(n), chance.sample("abcdefghij", 3), chance.sample("KLMNOP", 1), cost=chance.uniform(1, 9))
        for n in range(25)
    ]
    chosen = [choice.test.goals | choice.test.kills for choice in select(tests)]
    assert set().union(*chosen) == set().union(*(test.goals | test.kills for test in tests))
    for at, own in enumerate(chosen):
        assert own - set().union(*chosen[:at], *chosen[at + 1 :])
    assert keys(tests) == keys(chance.sample(tests, len(tests)))


def test_a_private_test_is_kept_only_for_a_line_that_no_public_one_reaches():
    public = proven("public", "ab", cost=9)
    assert keys([public, proven("private", "ab", "K", private=True)]) == ["public"]
    assert keys([public, proven("private", "abc", private=True)]) == ["public", "private"]


def test_a_function_keeps_a_direct_test_though_a_caller_covers_it():
    tests = [proven("caller", "ab", shows="outer"), proven("direct", "b", shows="inner"), proven("copy", "b")]
    assert keys(tests) == ["caller", "direct"]


def test_a_limit_keeps_the_tests_that_do_most():
    assert keys([proven("little", "a"), proven("much", "bcd")], limit=1) == ["much"]
