"""Selected Python code that the list of untested functions says nothing about."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pytest_llmgen._core.records import Problem, Target
from pytest_llmgen._pytest.coverage.measurement import Scope
from pytest_llmgen._pytest.selection import Selection
from pytest_llmgen._python.source.gaps import Gaps
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import default_sources, source_files

ADVICE = (
    "Move it into a function, so that tests can be generated for it. "
    "Or run the file from a test of your own, or mark the code `# pragma: no cover`."
)


def untested_outside_functions(
    index: SourceIndex, selection: Selection, gaps: Gaps, path: str, *, only_scripts: bool
) -> str | None:
    """Names the lines. A script is a `__main__` block, or a file without functions that nothing runs."""
    missing = gaps.missing_outside_functions(path)
    if not missing:
        return None
    is_script = not (index.in_file(path) or gaps.lines_run(path))
    lines = [
        statement.line
        for statement in selection.outside_functions(path)
        if statement.line in missing and (is_script or statement.in_script or not only_scripts)
    ]
    return f"{path}:{_ranges(lines)}" if lines else None


def _ranges(lines: Sequence[int]) -> str:
    runs = []
    for _, pairs in groupby(enumerate(sorted(set(lines))), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (line for _, line in pairs)
        runs.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(runs)


def not_importable(gaps: Gaps, untested: Sequence[Target]) -> Iterator[Problem]:
    """Unlike an abstract method, these functions need a test, though none can be generated here."""
    for target in untested:
        if target.skip_reason and not gaps.can_be_imported(target.path):
            yield Problem(target.path, target.skip_reason)


def changed_beside_the_source(index: SourceIndex, selection: Selection, scope: Scope) -> list[str]:
    """The changed files that the project ships, and that are not among this run's source."""
    if selection.diff is None:
        return []
    source = {*index.files, *(problem.path for problem in index.problems)}
    changed = filter(selection.may_touch, selection.diff.before.keys() - source)
    others = {path for path in changed if not scope.leaves_out(index.root / path)}
    if not others:
        return []
    files = (file for source in default_sources(index.root) for file in source_files(source))
    return sorted(others & {file.relative_to(index.root).as_posix() for file in files})
