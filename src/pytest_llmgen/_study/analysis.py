"""What the rows of a study add up to."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_llmgen._study.difficulty import TIERS
from pytest_llmgen._study.rows import Row, by_subject, grouped
from pytest_llmgen._study.similarity import Likeness
from pytest_llmgen._study.statistics import Comparison, Result, Summary, compare, kruskal_wallis, summarize
from pytest_llmgen._study.study_file import REFERENCE, Setting, Study

SCORINGS = ("raw", "loop")

# Beyond this many pairs of levels, the pairs of those pairs are too many to read or to correct for.
_MOST_PAIRS = 21


@dataclass(frozen=True)
class Standing:
    """One setting under one scoring, over the subjects."""

    setting: str
    scoring: str
    metrics: Mapping[str, Summary]
    tiers: Mapping[str, Summary]
    """Of coverage."""

    def mean(self, metric: str) -> float | None:
        return self.metrics[metric].mean if metric in self.metrics else None


@dataclass(frozen=True)
class Resemblance:
    """Of two levels, over the subjects for which both have tests."""

    factor: str
    scoring: str
    first: str
    second: str
    subjects: int
    euclidean: float
    cosine: float
    dot: float


class Analysis:
    def __init__(self, study: Study, rows: Sequence[Row], likenesses: Sequence[Likeness]) -> None:
        """`rows` has every cell of each of its subjects."""
        self.study, self._rows = study, rows
        self.subjects = {row.subject: row.difficulty for row in rows}
        self.tiers = [tier for tier in TIERS if tier in self.subjects.values()]
        self.standings = [
            self._standing(*key, members)
            for key, members in grouped(rows, lambda row: (row.setting, row.scoring)).items()
        ]
        self._scored = {s: found for s in SCORINGS if (found := [row for row in rows if row.scoring == s])}
        self.settings_compared = {
            scoring: comparison
            for scoring, members in self._scored.items()
            for comparison in _compared(f"Coverage by setting, {scoring}", members, lambda row: row.setting)
        }
        self.comparisons = [*self.settings_compared.values(), *self._by_factor(), *self._raw_against_loop()]
        self.by_difficulty = {
            scoring: self._across_tiers(members) for scoring, members in self._scored.items()
        }
        self.resemblances = list(_resemblances(likenesses))
        self.distance_comparisons = list(_distances_compared(likenesses))

    @property
    def best(self) -> tuple[Setting, Standing]:
        """By the loop's mean coverage, then its mutation score, then the lower cost, then fewer tokens."""

        def merit(standing: Standing) -> list[float]:
            signs = {"coverage": 1, "mutation_score": 1, "cost": -1, "tokens": -1}
            return [round(sign * (standing.mean(metric) or 0), 8) for metric, sign in signs.items()]

        standing = max((each for each in self.standings if each.scoring == "loop"), key=merit)
        return next(s for s in self.study.settings if self.study.title_of(s) == standing.setting), standing

    def _standing(self, setting: str, scoring: str, rows: Sequence[Row]) -> Standing:
        metrics = {name: list(by_subject(rows, name).values()) for name in rows[0].metrics}
        return Standing(
            setting,
            scoring,
            {name: summarize(values) for name, values in metrics.items() if values},
            {tier: summarize(values) for tier, values in self._by_tier(rows).items()},
        )

    def _by_tier(self, rows: Sequence[Row]) -> dict[str, list[float]]:
        members = grouped(rows, lambda row: row.difficulty)
        return {t: list(by_subject(members[t], "coverage").values()) for t in self.tiers if t in members}

    def _across_tiers(self, rows: Sequence[Row]) -> Result:
        return kruskal_wallis(list(self._by_tier(rows).values()))

    def _by_factor(self) -> Iterator[Comparison]:
        """With a single factor, its levels are the settings."""
        for factor in self.study.varied if len(self.study.varied) > 1 else ():
            for scoring, rows in self._scored.items():
                yield from _compared(f"Coverage by {factor}, {scoring}", rows, _level(factor))

    def _raw_against_loop(self) -> Iterator[Comparison]:
        asked = {row.setting for row in self._scored.get("raw", ())}
        rows = [row for row in self._rows if row.setting in asked]
        yield from _compared("Coverage, raw against loop", rows, lambda row: row.scoring)


def _level(factor: str) -> Callable[[Row], str]:
    return lambda row: row.levels[factor]


def _compared(title: str, rows: Sequence[Row], treatment: Callable[[Row], str]) -> Iterator[Comparison]:
    columns = {name: by_subject(members, "coverage") for name, members in grouped(rows, treatment).items()}
    return _paired(title, columns, lower_wins=False)


def _paired(
    title: str, columns: Mapping[str, Mapping[str, float]], *, lower_wins: bool
) -> Iterator[Comparison]:
    """Over the subjects that every column has; nothing where there is nothing to compare."""
    shared = sorted(set.intersection(*map(set, columns.values()))) if len(columns) > 1 else []
    if shared:
        table = {name: [values[subject] for subject in shared] for name, values in columns.items()}
        yield compare(title, table, lower_wins=lower_wins)


def _resemblances(likenesses: Sequence[Likeness]) -> Iterator[Resemblance]:
    pairs = defaultdict(list)
    for each in likenesses:
        pairs[each.factor, each.scoring, each.first, each.second].append(each)
    for key, members in sorted(pairs.items(), key=lambda pair: (pair[0][0], SCORINGS.index(pair[0][1]))):
        euclidean, cosine, dot = map(
            fmean, zip(*((m.euclidean, m.cosine, m.dot) for m in members), strict=True)
        )
        yield Resemblance(*key, len(members), euclidean, cosine, dot)


def _distances_compared(likenesses: Sequence[Likeness]) -> Iterator[Comparison]:
    groups = defaultdict(list)
    for each in likenesses:
        groups[each.factor, each.scoring].append(each)
    for (factor, scoring), members in groups.items():
        pairs: dict[str, dict[str, float]] = defaultdict(dict)
        kinds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for each in members:
            pairs[f"{each.first} to {each.second}"][each.subject] = each.euclidean
            kind = "to the reference" if each.second == REFERENCE else "to each other"
            kinds[kind][each.subject].append(each.euclidean)
        means = {kind: {s: fmean(values) for s, values in found.items()} for kind, found in kinds.items()}
        yield from _paired(f"Distance of each {factor}'s tests, {scoring}", means, lower_wins=True)
        if len(pairs) <= _MOST_PAIRS:
            yield from _paired(f"Distance by pair of {factor} levels, {scoring}", pairs, lower_wins=True)
