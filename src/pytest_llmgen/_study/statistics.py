"""Whether treatments differ. Every test is scipy's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import stats

ALPHA = 0.05
MIN_PAIRED = 6
"""With fewer pairs, a two-sided Wilcoxon test cannot reach ALPHA, however they fall."""
MIN_IN_GROUP = 5
"""Below this, the chi-squared approximation of Kruskal-Wallis is not to be trusted."""

# Else 0.3 - 0.1 and 0.4 - 0.2 would not tie.
_DIGITS = 10

Verdict = Literal["differ", "no difference shown", "all equal", "too few samples"]


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    statistic: float | None = None
    p: float | None = None


@dataclass(frozen=True)
class Summary:
    count: int
    mean: float
    median: float
    deviation: float | None
    """Of a sample; None for a single value."""


@dataclass(frozen=True)
class Treatment:
    name: str
    summary: Summary
    wins: int
    """Samples in which it alone is best."""
    shared_wins: int
    rank: float
    """The mean; 1 is best."""


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    first_wins: int
    second_wins: int
    wilcoxon: Result
    """Its verdict follows the corrected p."""
    corrected_p: float | None = None


@dataclass(frozen=True)
class Comparison:
    title: str
    samples: int
    treatments: list[Treatment]
    friedman: Result | None
    """None for two treatments, whose pair says it all."""
    kendall_w: float | None
    kruskal_wallis: Result
    pairs: list[Pair]


def summarize(values: Sequence[float]) -> Summary:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Summary(len(values), float(np.mean(values)), float(np.median(values)), deviation)


def compare(title: str, columns: Mapping[str, Sequence[float]], *, lower_wins: bool = False) -> Comparison:
    """Two or more columns of equal length, in which a row is one sample."""
    losses = _table(columns) * (1 if lower_wins else -1)
    best = losses == losses.min(axis=1, keepdims=True)
    alone = best.sum(axis=1, keepdims=True) == 1
    ranks = stats.rankdata(losses, axis=1).mean(axis=0)
    treatments = [
        Treatment(name, summarize(values), int(wins), int(shared), float(rank))
        for (name, values), wins, shared, rank in zip(
            columns.items(), (best & alone).sum(axis=0), (best & ~alone).sum(axis=0), ranks, strict=True
        )
    ]
    pairs = [
        _pair(first, second, _rounded(other - one))
        for (first, one), (second, other) in combinations(zip(columns, losses.T, strict=True), 2)
    ]
    result, agreement = friedman(columns) if len(columns) > 2 else (None, None)
    groups = kruskal_wallis(list(columns.values()))
    return Comparison(title, len(losses), treatments, result, agreement, groups, _corrected(pairs))


def friedman(columns: Mapping[str, Sequence[float]]) -> tuple[Result, float | None]:
    """With Kendall's W, which is its statistic scaled to run from 0 to 1."""
    table = _table(columns)
    samples, treatments = table.shape
    if samples < MIN_PAIRED:
        return Result("too few samples"), None
    if (table == table[:, :1]).all():
        return Result("all equal"), None
    statistic, p = stats.friedmanchisquare(*table.T)
    return _result(statistic, p), float(statistic) / (samples * (treatments - 1))


def kruskal_wallis(groups: Sequence[Sequence[float]]) -> Result:
    if len(groups) < 2 or min(map(len, groups)) < MIN_IN_GROUP:
        return Result("too few samples")
    if len({value for group in groups for value in group}) == 1:
        return Result("all equal")
    return _result(*stats.kruskal(*groups))


def _table(columns: Mapping[str, Sequence[float]]) -> np.ndarray:
    return _rounded(np.array(list(columns.values()), dtype=float).T)


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.vectorize(lambda value: float(f"{value:.{_DIGITS}g}"))(values)  # type: ignore[no-any-return]


def _pair(first: str, second: str, starting_points: np.ndarray) -> Pair:
    """`starting_points` is by how much the first is better, in each sample."""
    unequal = starting_points[starting_points != 0]
    if len(starting_points) >= MIN_PAIRED and not len(unequal):
        result = Result("all equal")
    elif len(unequal) < MIN_PAIRED:
        result = Result("too few samples")
    else:
        result = _result(*stats.wilcoxon(unequal))
    return Pair(first, second, int((starting_points > 0).sum()), int((starting_points < 0).sum()), result)


def _corrected(pairs: Sequence[Pair]) -> list[Pair]:
    """By Benjamini and Hochberg. A pair that could not be tested counts, with p = 1."""
    adjusted = stats.false_discovery_control(
        [1.0 if each.wilcoxon.p is None else each.wilcoxon.p for each in pairs]
    )
    return [
        pair
        if pair.wilcoxon.p is None
        else replace(pair, wilcoxon=replace(pair.wilcoxon, verdict=_verdict(p)), corrected_p=float(p))
        for pair, p in zip(pairs, adjusted, strict=True)
    ]


def _result(statistic: float, p: float) -> Result:
    return Result(_verdict(p), float(statistic), float(p))


def _verdict(p: float) -> Verdict:
    return "differ" if p < ALPHA else "no difference shown"
