"""The figures of a study, as SVG. The same results give the same bytes."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pytest_llmgen._report.text import clipped, printable
from pytest_llmgen._study.analysis import SCORINGS, Analysis, Resemblance
from pytest_llmgen._study.study_file import REFERENCE

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "llmgen",
    "text.parse_math": False,
}
_WIDTH = 10
_GREY, _PALE = "#59636f", "#e6e9ee"
_TITLES = {"raw": "Raw first reply", "loop": "Whole loop"}
_LEGEND_COLUMNS = 3


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg: bytes


def draw(analysis: Analysis) -> list[Picture]:
    with matplotlib.rc_context(_STYLE):
        return [_by_difficulty(analysis), _against_cost(analysis), *_wins(analysis), *_heat_maps(analysis)]


def _by_difficulty(analysis: Analysis) -> Picture:
    colours, scorings = _colours(analysis), _scorings(analysis)
    figure, panels = _figure(len(scorings), 3.2 + _legend_height(colours), sharey=True)
    bars = {}
    for scoring, axes in zip(scorings, panels, strict=True):
        standings = [each for each in analysis.standings if each.scoring in (scoring, REFERENCE)]
        width = 0.8 / len(standings)
        for place, each in enumerate(standings):
            at = [analysis.tiers.index(tier) - 0.4 + width * (place + 0.5) for tier in each.tiers]  # type: ignore[arg-type]
            heights = [summary.mean for summary in each.tiers.values()]
            bars[each.setting] = axes.bar(at, heights, width * 0.92, color=colours[each.setting])
        axes.set(title=_TITLES[scoring], ylim=(0, 103))
        axes.set_xticks(range(len(analysis.tiers)), analysis.tiers)
        axes.grid(axis="y", color=_PALE)
    panels[0].set_ylabel("line and branch coverage, %")
    _legend(figure, bars)
    return _picture(figure, "coverage-by-difficulty", "Mean coverage by difficulty")


def _against_cost(analysis: Analysis) -> Picture:
    colours = _colours(analysis)
    standings = [each for each in analysis.standings if each.scoring != REFERENCE]
    costs = [each.mean("cost") for each in standings]
    metric, unit = ("cost", "dollars") if None not in costs and any(costs) else ("tokens", "tokens")
    figure, [axes] = _figure(1, 3.2 + _legend_height(colours))
    points = defaultdict(list)
    for each in standings:
        points[each.setting].append((each.mean(metric), each.mean("coverage")))
    marks = {}
    for setting, path in points.items():
        colour = colours[setting]
        axes.plot(*zip(*path, strict=True), "o-", color=colour, markerfacecolor="white", markersize=8, lw=1)
        [marks[setting]] = axes.plot(*path[-1], "o", color=colour, markersize=8)
    axes.set(xlabel=f"{unit} for one subject", ylabel="line and branch coverage, %", ylim=(-4, 104))
    axes.update_datalim([(0, 0)])
    axes.autoscale(axis="x")
    axes.grid(color=_PALE)
    _legend(figure, marks)
    caption = f"Mean coverage against {unit}: hollow for the raw reply, filled for the whole loop"
    return _picture(figure, "coverage-against-cost", caption)


def _wins(analysis: Analysis) -> Iterator[Picture]:
    if not (compared := analysis.settings_compared):
        return
    colours = _colours(analysis)
    figure, panels = _figure(len(compared), 1 + 0.3 * len(colours), sharex=True)
    for (scoring, comparison), axes in zip(compared.items(), panels, strict=True):
        treatments = comparison.treatments
        at, wins = range(len(treatments)), [each.wins for each in treatments]
        colour = [colours[each.name] for each in treatments]
        axes.barh(at, wins, color=colour)
        axes.barh(at, [each.shared_wins for each in treatments], left=wins, color=colour, alpha=0.3)
        axes.set_yticks(at, [_short(each.name) for each in treatments])
        axes.set(title=_TITLES[scoring], xlabel="subjects", xlim=(0, comparison.samples))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.invert_yaxis()
    yield _picture(figure, "wins", "Subjects on which a setting covers most: dark alone, pale in a tie")


def _heat_maps(analysis: Analysis) -> Iterator[Picture]:
    for factor in dict.fromkeys(each.factor for each in analysis.resemblances):
        pairs = [each for each in analysis.resemblances if each.factor == factor]
        levels = list(dict.fromkeys(setting.levels[factor] for setting in analysis.study.settings))
        levels += [REFERENCE] * any(each.second == REFERENCE for each in pairs)
        scorings = list(dict.fromkeys(each.scoring for each in pairs))
        figure, panels = _figure(len(scorings), min(1.6 + 0.4 * len(levels), 6), sharey=True)
        span = min(each.cosine for each in pairs), max(each.cosine for each in pairs)
        for scoring, axes in zip(scorings, panels, strict=True):
            _heat_map(axes, levels, [each for each in pairs if each.scoring == scoring], span)
            axes.set_title(_TITLES[scoring])
        yield _picture(figure, f"similarity-by-{factor}", f"Cosine similarity of the tests, by {factor}")


def _heat_map(axes: Any, levels: list[str], pairs: Sequence[Resemblance], span: tuple[float, float]) -> None:
    grid = np.full((len(levels), len(levels)), np.nan)
    for each in pairs:
        first, second = levels.index(each.first), levels.index(each.second)
        grid[first, second] = grid[second, first] = each.cosine
    low, high = span[0] - 0.02, span[1]
    axes.pcolormesh(grid, cmap="Blues", vmin=low, vmax=high, edgecolors="white")
    for (row, column), value in np.ndenumerate(grid):
        if not np.isnan(value):
            colour = "white" if value > low + 0.6 * (high - low) else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=colour)
    middles, names = np.arange(len(levels)) + 0.5, [_short(level) for level in levels]
    axes.set_xticks(middles, names, rotation=25, ha="right")
    axes.set_yticks(middles, names)
    axes.set_ylim(len(levels), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _scorings(analysis: Analysis) -> list[str]:
    return [scoring for scoring in SCORINGS if any(each.scoring == scoring for each in analysis.standings)]


def _colours(analysis: Analysis) -> dict[str, Any]:
    titles = [analysis.study.title_of(setting) for setting in analysis.study.settings]
    # The eighth colour of the short palette is as grey as the reference.
    palette = matplotlib.color_sequences["tab10" if len(titles) < 8 else "tab20"]
    return dict(zip(titles, cycle(palette))) | {REFERENCE: _GREY}


def _short(name: str) -> str:
    return clipped(printable(name), 48)


def _figure(panels: int, height: float, **sharing: Any) -> tuple[Any, Any]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, panels, squeeze=False, **sharing)[0]


def _legend_height(colours: dict[str, Any]) -> float:
    return 0.2 * len(colours) / _LEGEND_COLUMNS


def _legend(figure: Any, handles: dict[str, Any]) -> None:
    names = [_short(name) for name in handles]
    in_one_line = sum(len(name) + 8 for name in names) < 140
    columns = len(names) if in_one_line else _LEGEND_COLUMNS
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=columns)


def _picture(figure: Any, name: str, caption: str) -> Picture:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Title": caption})
    return Picture(name, caption, svg.getvalue())
