"""From an input on which the versions differ, to a small one on which they reliably do."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_llmgen._core.changes import Change
from pytest_llmgen._python.changes.describing import describe
from pytest_llmgen._python.changes.differences import Difference, difference, is_comparable
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.running import LINES_PER_RUN, Seen
from pytest_llmgen._python.changes.shrinking import smaller
from pytest_llmgen._python.changes.sides import Side, Sides
from pytest_llmgen._python.source.records import Function

_SHRINKING_ROUNDS = 12
_FORMS_PER_ROUND = 60
# In each of two processes. A coin falls alike in all of them, on both sides, once in four million times.
_SEEDS = tuple(range(6))
_LINES_OF_A_HANG = 50 * LINES_PER_RUN


@dataclass(frozen=True)
class Sighting:
    """An input that differed, perhaps only through chance or what an earlier input left behind."""

    given: Input
    found: Difference
    sites: frozenset[int]
    hangs: bool


def confirmed(sides: Sides, function: Function, sighting: Sighting) -> Change | None:
    """It runs alone in fresh processes, with other random numbers, orders of sets, clocks and time zones."""
    given = sighting.given

    def runs(side: Side) -> list[Seen | None]:
        if sighting.hangs:
            return side.replay([given], spell=True, lines=_LINES_OF_A_HANG)
        return side.replay([given], seeds=_SEEDS, spell=True) + side.replay(
            [given], seeds=_SEEDS, varied=True, reorder_sets=True
        )

    old_runs, new_runs = sides.both(runs)
    olds, news = list(filter(None, old_runs)), list(filter(None, new_runs))
    if None in (*old_runs, *new_runs) or (found := difference(given, olds, news)) is None:
        return None
    return describe(function, given, found, olds, news)


def shrunk(sides: Sides, sighting: Sighting, site: int | None) -> Sighting:
    """It still runs the site, and still crashes if it did."""
    for _ in range(_SHRINKING_ROUNDS):
        forms = smaller(sighting.given)[:_FORMS_PER_ROUND]
        alike = (
            each
            for each in sightings(sides, forms)[0]
            if (each.found.is_crash, each.found.is_doubtful)
            == (sighting.found.is_crash, sighting.found.is_doubtful)
            and (site is None or site in each.sites)
        )
        if (better := next(alike, None)) is None:
            break
        sighting = better
    return sighting


def sightings(sides: Sides, inputs: Sequence[Input]) -> tuple[list[Sighting], list[tuple[Input, Seen, Seen]]]:
    """The inputs that differ, in order, and all those that both versions could take."""
    olds, news = sides.both(lambda side: side.replay(inputs))
    runs = [
        (given, old, new)
        for given, old, new in zip(inputs, olds, news, strict=True)
        if old and new and is_comparable(old)
    ]
    differing = [(given, old, new) for given, old, new in runs if difference(given, [old], [new])]
    # A second run weeds out most of what only chance or the clock has made differ.
    again = [given for given, _, _ in differing]
    found = []
    for (given, old, new), old_again, new_again in zip(
        differing, *sides.both(lambda side: side.replay(again, seeds=(1,), varied=True)), strict=True
    ):
        if old_again and new_again and (each := difference(given, [old, old_again], [new, new_again])):
            found.append(Sighting(given, each, old.sites | new.sites, old.hangs or new.hangs))
    return found, runs
