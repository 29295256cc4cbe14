"""Results as tables of text, which the terminal, the Markdown file and the page all show."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from pytest_llmgen._study.statistics import Comparison, Result, Summary

NOTHING = "-"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns at the left hold words, not numbers."""

    def text(self, style: str = "simple") -> str:
        align = ["left"] * self.labels + ["right"] * (len(self.header) - self.labels)
        return tabulate(
            self.rows, self.header, style, disable_numparse=True, colalign=align if self.rows else None
        )


def number(value: float | None, decimals: int) -> str:
    return NOTHING if value is None else f"{value:,.{decimals}f}"


def p_value(p: float | None) -> str:
    return "<0.0001" if p is not None and p < 0.00005 else number(p, 4)


def spread(summary: Summary, decimals: int) -> list[str]:
    return [number(value, decimals) for value in (summary.mean, summary.median, summary.deviation)]


def told(name: str, symbol: str, result: Result, agreement: float | None = None) -> str:
    if result.p is None:
        return f"{name}: {result.verdict}" + (
            ", so no verdict" if result.verdict == "too few samples" else ""
        )
    p = p_value(result.p)
    p = f"p < {p[1:]}" if p.startswith("<") else f"p = {p}"
    w = "" if agreement is None else f", Kendall's W = {agreement:.2f}"
    return f"{name}: {symbol} = {result.statistic:.2f}, {p}{w}: {result.verdict}"


def verdicts(comparison: Comparison) -> list[str]:
    if comparison.friedman:
        paired = told("Friedman", "chi-squared", comparison.friedman, comparison.kendall_w)
    else:
        paired = told("Wilcoxon signed-rank", "T", comparison.pairs[0].wilcoxon)
    return [paired, told("Kruskal-Wallis (as if unpaired)", "H", comparison.kruskal_wallis)]


def treatments_table(comparison: Comparison) -> Table:
    largest = max(abs(each.summary.mean) for each in comparison.treatments)
    rows = [
        [
            each.name,
            *spread(each.summary, 2 if largest >= 2 else 4),
            str(each.wins),
            str(each.shared_wins),
            number(each.rank, 2),
        ]
        for each in comparison.treatments
    ]
    return Table(["treatment", "mean", "median", "sd", "wins", "shared wins", "mean rank"], rows)


def pairs_table(comparison: Comparison) -> Table:
    rows = [
        [
            f"{pair.first} vs {pair.second}",
            pair.wilcoxon.verdict,
            f"{pair.first_wins}:{pair.second_wins}",
            p_value(pair.wilcoxon.p),
            p_value(pair.corrected_p),
        ]
        for pair in comparison.pairs
    ]
    return Table(["Wilcoxon signed-rank", "verdict", "wins", "p", "corrected p"], rows, labels=2)


def verdicts_table(comparisons: Sequence[Comparison]) -> Table:
    rows = []
    for each in comparisons:
        paired, point = each.friedman or each.pairs[0].wilcoxon, min(t.rank for t in each.treatments)
        leaders = [treatment.name for treatment in each.treatments if treatment.rank == point]
        rows.append(
            [
                each.title,
                paired.verdict,
                leaders[0] if len(leaders) == 1 else "a tie",
                "Friedman" if each.friedman else "Wilcoxon",
                str(each.samples),
                p_value(paired.p),
                number(each.kendall_w, 2),
            ]
        )
    return Table(["comparison", "verdict", "best rank", "test", "subjects", "p", "W"], rows, labels=4)
