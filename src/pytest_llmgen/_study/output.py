"""A study's files of results, and its text for the terminal."""

import base64
import csv
import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import jinja2

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.files import write_atomically
from pytest_llmgen._report.text import counted, printable
from pytest_llmgen._study import overview, tables
from pytest_llmgen._study.analysis import Analysis
from pytest_llmgen._study.figures import Picture, draw
from pytest_llmgen._study.plan import Plan
from pytest_llmgen._study.rows import Row, tidy
from pytest_llmgen._study.running import Runner
from pytest_llmgen._study.similarity import Embeddings, Likeness, likenesses

_FORMAT = 1
# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_results(plan: Plan, runner: Runner, shown: Path) -> str:
    """`shown` is the output folder as the user wrote it."""
    rows = tidy(plan, runner.cells, runner.references)
    write_atomically(plan.results / "results.csv", _csv(rows))
    for old in (
        *plan.results.glob("figures/*.svg"),
        plan.results / "results.html",
        plan.results / "results.json",
    ):
        old.unlink(missing_ok=True)
    # A mean over some subjects must not stand beside a mean over others.
    unfinished = {cell.subject.title for cell in runner.waiting}
    whole = [row for row in rows if row.subject not in unfinished]
    if not whole:
        return f"No subject is finished yet. The finished cells are in {shown / 'results.csv'}"
    notes = [f"Left out until all its cells are finished: {counted(len(unfinished), 'subject')}."] * bool(
        unfinished
    )
    similar = _similarity(plan, whole, notes)
    analysis = Analysis(plan.study, whole, similar)
    pictures = draw(analysis)
    for picture in pictures:
        write_atomically(plan.results / "figures" / f"{picture.name}.svg", picture.svg)
    write_atomically(plan.results / "results.json", _json(plan, rows, similar, analysis, notes))
    write_atomically(plan.results / "results.html", _page(plan, analysis, pictures, notes))
    return _text(plan, analysis, notes, shown)


def _similarity(plan: Plan, rows: Sequence[Row], notes: list[str]) -> list[Likeness]:
    model = plan.study.embedding_model
    if model == "none":
        return []
    model = str(plan.folder / model) if os.path.isdir(plan.folder / model) else model
    try:
        return likenesses(rows, plan.study.varied or ["model"], Embeddings(model, plan.results).of)
    except LlmgenError as error:
        notes.append(f"Similarity is left out: {error}")
        return []


def _csv(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0].flat())
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row.flat().values()
        )
    return text.getvalue().encode()


def _json(
    plan: Plan, rows: Sequence[Row], similar: Sequence[Likeness], analysis: Analysis, notes: Sequence[str]
) -> bytes:
    document = {
        "format": _FORMAT,
        "notes": notes,
        "rows": [row.flat() for row in rows],
        "summary": [asdict(each) for each in analysis.standings],
        "similarity": [asdict(each) for each in similar],
        "comparisons": [asdict(each) for each in (*analysis.comparisons, *analysis.distance_comparisons)],
        "difficulty": {scoring: asdict(result) for scoring, result in analysis.by_difficulty.items()},
        "best": analysis.best[0].levels | {"ini": overview.ini_lines(plan, analysis)},
    }
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode()


def _page(plan: Plan, analysis: Analysis, pictures: Sequence[Picture], notes: Sequence[str]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pytest_llmgen._study", "page"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(overview=overview, tables=tables, counted=counted)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("page.html")
    return page.render(plan=plan, analysis=analysis, pictures=pictures, notes=notes).encode()


def _text(plan: Plan, analysis: Analysis, notes: Sequence[str], shown: Path) -> str:
    verdicts = [f"{each.title}. {tables.verdicts(each)[0]}" for each in analysis.comparisons]
    parts = [
        f"Means over {counted(len(analysis.subjects), 'subject')}; coverage, mutants and rates in %:",
        overview.standings_table(analysis).text(),
        "Coverage by difficulty:",
        overview.tiers_table(analysis).text(),
        "\n".join(verdicts),
        "\n".join(notes),
        f"Best: {overview.best_setting(analysis)}",
        "\n".join(overview.ini_lines(plan, analysis)),
        f"Figures, similarity and all statistics: {shown / 'results.html'}",
    ]
    return "\n\n".join(filter(None, parts))
