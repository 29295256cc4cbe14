"""Which differences between the runs of one input count.

A refactoring is free to change how nonsense fails, and Python's own words for an error. And whatever varies
between the runs on one side says nothing about the other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_llmgen._python.changes.facts import Key
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.running import ARGUMENT, LINES_PER_RUN, STDOUT, Seen
from pytest_llmgen._python.prove.observation import Raised

# The same sum in another order differs by far less.
_TOLERANCE = 1e-9
_NEGLIGIBLE = 1e-12
# A call hangs if the other version finishes it this many times over within the limit.
_HANG_FACTOR = 10
# How Python itself refuses a value of the wrong type.
_WRONG_TYPE = ("TypeError", "AttributeError")


@dataclass(frozen=True)
class Difference:
    key: Key | None
    """The first fact that differs. None where the runs end differently."""
    step: int = 0
    """Where they end differently."""
    is_crash: bool = False
    is_doubtful: bool = False
    """The working tree may only be refusing a value that we guessed wrong."""


def is_comparable(old: Seen) -> bool:
    """Not where the base lacks a name or a parameter that the input uses."""
    return not (old.raised and old.raised.source == "test" and not old.lines)


def difference(given: Input, olds: Sequence[Seen], news: Sequence[Seen]) -> Difference | None:
    """`olds` and `news` are runs on each side, under whatever circumstances."""
    old, new = olds[0], news[0]
    if any(_ending(each) != _ending(runs[0]) for runs in (olds, news) for each in runs[1:]):
        return None
    if old.raised and not _is_refusal(old.raised, given):
        return None
    if new.raised and not given.is_trusted and _is_wrong_type(new.raised):
        return None if old.ends_early else Difference(None, new.last_step, is_crash=True, is_doubtful=True)
    keys = [key for key, fact in old.facts.items() if key in new.facts and not same(fact, new.facts[key])]
    for key in sorted(keys, key=_rank):
        if is_steady(key, olds) and is_steady(key, news):
            return Difference(key)
    return _other_ending(olds, news)


def is_steady(key: Key, runs: Sequence[Seen]) -> bool:
    return all(key in each.facts and same(each.facts[key], runs[0].facts[key]) for each in runs)


def same(one: str | float, other: str | float) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        both_nan = math.isnan(one) and math.isnan(other)
        return both_nan or math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_NEGLIGIBLE)
    return one == other


def _rank(key: Key) -> int:
    """Results come before output, and that before effects."""
    root = key[0]
    return 0 if isinstance(root, int) else 1 if root == STDOUT else 3 if root.startswith(ARGUMENT) else 2


def _ending(seen: Seen) -> object:
    return seen.hangs, seen.raised and (seen.last_step, seen.raised.kind)


def _is_wrong_type(raised: Raised) -> bool:
    return raised.source in ("accident", "test") and raised.kind in _WRONG_TYPE


def _is_refusal(raised: Raised, given: Input) -> bool:
    """Whether the base's error is a behaviour, and not a sign that the input makes no sense there."""
    return raised.source != "test" and (given.is_written or not _is_wrong_type(raised))


def _other_ending(olds: Sequence[Seen], news: Sequence[Seen]) -> Difference | None:
    old, new = olds[0], news[0]
    if not (old.ends_early or new.ends_early):
        return None
    step = min(each.last_step for each in (old, new) if each.ends_early)
    if old.hangs or new.hangs:
        is_quick = min(old.lines, new.lines) * _HANG_FACTOR < LINES_PER_RUN
        return Difference(None, step, is_crash=new.hangs) if is_quick else None
    before, after = (each.raised if each.last_step == step else None for each in (old, new))
    if before and after:
        if before.source != "deliberate" and after.source != "deliberate":
            return None
        if before.kind == after.kind:
            is_steady = all(each.raised == runs[0].raised for runs in (olds, news) for each in runs)
            return Difference(None, step) if is_steady and _is_reworded(before, after) else None
    return Difference(None, step, is_crash=after is not None and after.source == "accident")


def _is_reworded(before: Raised, after: Raised) -> bool:
    if before.source != after.source or before.kind == "AssertionError":  # pytest rewrites those
        return False
    if before.exit_code != after.exit_code:
        return True
    has_own_words = bool(before.message and after.message)
    return has_own_words and before.message != after.message and before.summary != after.summary
