"""The tidy table of a study: a row for each cell and scoring, and one for each subject's own tests."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.source.goals import place_of
from pytest_llmgen._study.plan import Cell, Plan
from pytest_llmgen._study.records import Scored
from pytest_llmgen._study.study_file import FACTORS, REFERENCE
from pytest_llmgen._study.subject import Subject

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Row:
    subject: str
    difficulty: str
    setting: str
    levels: Mapping[str, str]
    """By factor; empty for the reference."""
    repeat: int | None
    scoring: str
    metrics: Mapping[str, float | None]
    code: tuple[str, ...]

    def flat(self) -> dict[str, object]:
        levels = {factor: self.levels.get(factor) for factor in FACTORS}
        labels = {"subject": self.subject, "difficulty": self.difficulty, **levels}
        return {**labels, "repeat": self.repeat, "scoring": self.scoring, **self.metrics}


def tidy(
    plan: Plan, cells: Mapping[Cell, Mapping[str, Scored]], references: Mapping[Subject, Scored]
) -> list[Row]:
    rivals: dict[tuple[Subject, int, str], Counter[Goal]] = defaultdict(Counter)
    generated: dict[Subject, Counter[Goal]] = defaultdict(Counter)
    for cell, results in cells.items():
        for scoring, scored in results.items():
            rivals[cell.subject, cell.repeat, scoring].update(scored.score.reached)
            generated[cell.subject].update(scored.score.reached)
    rows = []
    for cell in plan.cells:
        subject, title = cell.subject, plan.study.title_of(cell.setting)
        for scoring, scored in cells.get(cell, {}).items():
            metrics = _metrics(subject, scored, rivals[subject, cell.repeat, scoring])
            labels = (subject.title, subject.tier, title, cell.setting.levels, cell.repeat, scoring)
            rows.append(Row(*labels, metrics, scored.score.code))
    for subject in plan.subjects:
        if own := references.get(subject):
            metrics = _metrics(subject, own, generated[subject] + Counter(own.score.reached))
            rows.append(
                Row(subject.title, subject.tier, REFERENCE, {}, None, REFERENCE, metrics, own.score.code)
            )
    return rows


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def by_subject(rows: Iterable[Row], metric: str) -> dict[str, float]:
    """A subject is one sample: its repeats, and whatever else varies, are averaged."""
    values = {
        subject: [value for row in members if (value := row.metrics[metric]) is not None]
        for subject, members in grouped(rows, lambda row: row.subject).items()
    }
    return {subject: fmean(known) for subject, known in values.items() if known}


def _metrics(subject: Subject, scored: Scored, coverers: Counter[Goal]) -> dict[str, float | None]:
    score, usage = scored.score, scored.usage
    lines, all_lines = _lines(score.reached), _lines(subject.goals)
    return {
        "coverage": _percent(len(score.reached), len(subject.goals)),
        "line_coverage": _percent(len(lines), len(all_lines)),
        "branch_coverage": _percent(len(score.reached) - len(lines), len(subject.goals) - len(all_lines)),
        "passing_coverage": _percent(len(score.reached_passing), len(subject.goals)),
        "mutation_score": _percent(score.mutants_killed, len(subject.mutants)),
        "generation_rate": _percent(scored.targets_with_tests, scored.targets),
        "parse_rate": _percent(scored.replies_parsed, scored.replies),
        "execution_rate": _percent(score.executed, score.tests),
        "pass_rate": _percent(score.passed, score.tests),
        "execution_failure": int(not score.reached),
        "unique_lines": sum(coverers[line] == 1 for line in lines),
        "findings": scored.findings,
        "targets": scored.targets,
        "tests": score.tests,
        "requests": usage.requests if usage else None,
        "cut_off_replies": scored.replies_cut_off,
        "failed_requests": scored.failed_requests,
        "prompt_tokens": usage.prompt_tokens if usage else None,
        "completion_tokens": usage.completion_tokens if usage else None,
        "tokens": usage.tokens if usage else None,
        "cost": None if usage is None or usage.cost is None else round(usage.cost, 8),
        "seconds": None if scored.seconds is None else round(scored.seconds, 2),
    }


def _lines(goals: Collection[Goal]) -> list[Goal]:
    return [goal for goal in goals if place_of(goal).destination is None]


def _percent(part: int | None, whole: int | None) -> float | None:
    return round(100 * part / whole, 2) if whole and part is not None else None
