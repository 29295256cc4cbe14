"""A monorepo's packages that have tests of their own. Each gets its own output folder, and so its own ledger.

A run takes the folders in turn, since each has its own conftests. They share one budget and one report.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from pytest_llmgen._core.records import Estimate, Outcome
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._pytest.settings.sources import TEST_FOLDERS
from pytest_llmgen._python.source.layout import projects_of
from pytest_llmgen._report.record import Report

T = TypeVar("T")
Amount = TypeVar("Amount", int, float)


def with_package_folders(settings: Settings) -> Settings:
    """For settings whose output folder nobody has named."""
    folders: dict[Path, Path] = {}
    has_other_source = False
    for source in settings.sources:
        projects = projects_of(source, settings.root)
        has_other_source |= not projects
        for project in projects:
            tests = [project / name for name in TEST_FOLDERS if (project / name).is_dir()]
            has_other_source |= not tests
            if tests:
                folders[project] = tests[0] / "generated"
    elsewhere = [project for project, out in folders.items() if out != settings.out]
    if not elsewhere or _has_worked_on(settings, elsewhere):
        return settings
    out = settings.out if has_other_source else next(iter(folders.values()))
    return replace(settings, out=out, package_outs=tuple(folders.items()))


def _has_worked_on(settings: Settings, projects: Sequence[Path]) -> bool:
    """Then that one ledger knows which tests were deleted, so it must stay in charge."""
    names = Ledger.load(settings.out).targets
    modules = {name.partition(":")[0].replace(".", "/") for name in names}
    places = (
        folder / module for project in projects for folder in (project, project / "src") for module in modules
    )
    return any(
        place.with_name(f"{place.name}.py").is_file() or (place / "__init__.py").is_file() for place in places
    )


def after_spending(settings: Settings, outcome: Outcome, seconds: float) -> Settings:
    """With what is left of each budget."""

    def less(budget: Amount | None, spent: Amount) -> Amount | None:
        return None if budget is None else max(0, budget - spent)

    return replace(
        settings,
        max_cost=less(settings.max_cost, outcome.usage.cost or 0),
        max_tokens=less(settings.max_tokens, outcome.usage.tokens),
        max_time=less(settings.max_time, seconds),
        max_tests=less(settings.max_tests, len(outcome.tests)),
    )


def blank(report: Report) -> Report:
    """Without what belongs to one folder."""
    return replace(report, outcome=Outcome(), comparison=None, estimate=None, red=(), withdrawn=())


def joined(earlier: Report, later: Report) -> Report:
    estimate = earlier.estimate or later.estimate
    if earlier.estimate and later.estimate:
        estimate = Estimate(
            *(getattr(earlier.estimate, n) + getattr(later.estimate, n) for n in ("targets", "usage"))
        )
    comparison = earlier.comparison or later.comparison
    if earlier.comparison and later.comparison:
        comparison = _summed(earlier.comparison, later.comparison)
    return replace(
        later,
        outcome=_summed(earlier.outcome, later.outcome),
        comparison=comparison,
        estimate=estimate,
        red=earlier.red + later.red,
        withdrawn=earlier.withdrawn + later.withdrawn,
        notes=tuple(dict.fromkeys(later.notes)),
    )


def _summed(first: T, second: T) -> T:
    """Field by field. Of two that cannot be added, such as errors, the first counts."""
    values = {}
    for field in fields(first):  # type: ignore[arg-type]
        one, other = getattr(first, field.name), getattr(second, field.name)
        is_a_sum = hasattr(one, "__add__") and not isinstance(one, str)
        values[field.name] = one + other if is_a_sum else one or other
    return type(first)(**values)
