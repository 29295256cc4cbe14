"""`llmgen compare`: the statistics of any table."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._report.text import counted
from pytest_llmgen._study import tables
from pytest_llmgen._study.sheet import Sheet, read_sheet
from pytest_llmgen._study.statistics import MIN_PAIRED, compare, friedman

_MOST_GROUPS = 50


def compare_table(path: Path, by: str | None, labels: Sequence[str], *, lower_wins: bool) -> str:
    sheet = read_sheet(path, [*labels, *filter(None, [by])])
    groups = _groups(sheet, by) if by else {"all rows": sheet.treatments}
    if len(groups) > _MOST_GROUPS:
        raise SettingsError(f"--by {by} makes {len(groups):,} groups; the limit is {_MOST_GROUPS}")
    better = "Lower" if lower_wins else "Higher"
    parts = ["\n".join([f"Labels: {', '.join(sheet.labels) or 'none'}. {better} is better.", *sheet.notes])]
    for title, columns in groups.items():
        comparison = compare(title, columns, lower_wins=lower_wins)
        parts += [
            f"== {title}: {counted(comparison.samples, 'sample')}",
            tables.treatments_table(comparison).text(),
            "\n".join(tables.verdicts(comparison)),
            tables.pairs_table(comparison).text(),
        ]
    if not by and (within := _within_labels(sheet)):
        parts += ["== within each label, not corrected (--by COLUMN gives all statistics)", "\n".join(within)]
    return "\n\n".join(parts)


def _groups(sheet: Sheet, label: str) -> dict[str, dict[str, list[float]]]:
    rows = defaultdict(list)
    for row, value in enumerate(sheet.labels[label]):
        rows[f"{label} = {value}"].append(row)
    return {
        title: {name: [values[row] for row in members] for name, values in sheet.treatments.items()}
        for title, members in rows.items()
    }


def _within_labels(sheet: Sheet) -> list[str]:
    """For the labels that split the rows into groups large enough to test."""
    lines = []
    for label, values in sheet.labels.items():
        if len(sheet.treatments) > 2 and 1 < len(set(values)) <= min(_MOST_GROUPS, len(values) // MIN_PAIRED):
            for title, columns in _groups(sheet, label).items():
                lines.append(tables.told(f"{title}: Friedman", "chi-squared", *friedman(columns)))
    return lines
