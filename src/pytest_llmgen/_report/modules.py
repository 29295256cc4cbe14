"""A report's facts regrouped by source file, for the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import FileCoverage, Goal, KeptTest, Target, TargetResult
from pytest_llmgen._report.listing import Mark, Place, coloured, gap_marks, kill_marks, source_lines
from pytest_llmgen._report.record import Report, percent

# Keeps the page of a very large project to a size that opens at once. Functions with new tests come first.
MAX_SOURCE_LINES = 50_000


@dataclass(frozen=True)
class SourceLine:
    number: int
    code: Markup
    mark: Mark | None


@dataclass(frozen=True)
class Function:
    target: Target
    result: TargetResult | None
    tests: Sequence[KeptTest]
    source: Sequence[SourceLine]


@dataclass(frozen=True)
class Module:
    path: str
    before: float | None
    after: float | None
    gain: int
    """In lines and branches."""
    functions: Sequence[Function]


def modules(report: Report) -> list[Module]:
    """The largest gain first."""
    before, after = report.coverage.before or {}, report.coverage.after or {}
    functions = _functions(report)
    found = [
        Module(
            path,
            _percent(before, path),
            _percent(after, path),
            after[path].covered - before[path].covered if path in before and path in after else 0,
            functions.get(path, []),
        )
        for path in {*functions, *(path for path, file in before.items() if file.total)}
    ]
    return sorted(found, key=lambda module: (-module.gain, not module.functions, module.path))


def _percent(files: Mapping[str, FileCoverage], path: str) -> float | None:
    return percent({path: files[path]}) if path in files else None


def _functions(report: Report) -> dict[str, list[Function]]:
    results = {result.name: result for result in report.outcome.targets}
    owners = {goal: gap.name for gap in report.gaps for goal in gap.goals}
    tests = _tests_by_function(report, owners)
    marked = _marks(report)
    listed = _listed(report.gaps, tests)
    texts = {path: source_lines(report.root / path) for path in {gap.path for gap in listed}}
    functions = defaultdict(list)
    for gap in sorted(report.gaps, key=lambda gap: gap.first_line):
        lines = texts[gap.path][gap.first_line - 1 : gap.last_line] if gap in listed else []
        source = [
            SourceLine(number, code, marked.get((gap.path, number)))
            for number, code in enumerate(
                coloured("\n".join(lines), gap.path) if lines else [], gap.first_line
            )
        ]
        functions[gap.path].append(Function(gap, results.get(gap.name), tests.get(gap.name, []), source))
    return functions


def _marks(report: Report) -> dict[Place, Mark]:
    reached = frozenset(goal for test in report.outcome.tests for goal in test.goals)
    if MODES[report.mode].fills_gaps:
        return gap_marks((goal for gap in report.gaps for goal in gap.goals), reached)
    # The other modes do not record which lines a test runs.
    return kill_marks(reached)


def _tests_by_function(report: Report, owners: Mapping[Goal, str]) -> dict[str, list[KeptTest]]:
    """A test belongs to the function that it was written for, and to each whose gap it fills."""
    tests = defaultdict(list)
    for test in report.outcome.tests:
        for name in {test.target, *(owners[goal] for goal in test.goals if goal in owners)}:
            tests[name].append(test)
    return tests


def _listed(gaps: Sequence[Target], tests: Mapping[str, object]) -> set[Target]:
    listed, room = set(), MAX_SOURCE_LINES
    for gap in sorted(gaps, key=lambda gap: gap.name not in tests):
        if (length := gap.last_line - gap.first_line + 1) <= room:
            listed.add(gap)
            room -= length
    return listed
