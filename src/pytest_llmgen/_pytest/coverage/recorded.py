"""--llmgen-coverage: a data file from another run, perhaps on other machines."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from coverage import Coverage, CoverageException
from coverage.python import PythonFileReporter

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._pytest.coverage.children import read_data_file
from pytest_llmgen._pytest.coverage.measurement import Executed
from pytest_llmgen._python.source.fit import misfit
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, compiling

_GREENLETS = " If the code runs in greenlets, record it with `concurrency = thread,greenlet`."


class _Match(NamedTuple):
    path: str
    length: int
    """How many parts at the end of the recorded name lead to it."""


def read_recorded(file: Path, index: SourceIndex, original_of: Callable[[str], str]) -> Executed:
    """`original_of` applies the `[paths]` of coverage's configuration."""
    try:
        recorded = read_data_file(file)
    except (CoverageException, OSError):
        raise SettingsError(
            f"--llmgen-coverage: {file} is no data file of coverage.py. "
            "Give the .coverage file of `coverage combine` or pytest-cov, not an XML or JSON report."
        ) from None
    matches = {name: match for name in recorded if (match := _local_path(original_of(name), index))}
    if not matches:
        example = f", only files such as {next(iter(recorded))}" if recorded else ""
        raise SettingsError(f"--llmgen-coverage: {file} has measured none of this project's source{example}")

    executed: Executed = {}
    misfits: dict[str, str] = {}
    plain = Coverage(data_file=None, config_file=False)
    for name, match in sorted(matches.items(), key=lambda pair: -pair[1].length):
        if not (why := _misfit(match.path, recorded[name], index, plain)):
            executed.setdefault(match.path, []).extend(recorded[name])
        # Beside a better match, this is another package's file of the same name.
        elif not any(other.path == match.path and other.length > match.length for other in matches.values()):
            misfits[match.path] = why
    if misfits:
        path = min(misfits)
        others = f" Nor does it fit {len(misfits) - 1:,} more." if len(misfits) > 1 else ""
        raise SettingsError(
            f"--llmgen-coverage: {file.name} does not fit {path}: {misfits[path]}.{others} "
            "Record it again from this code, or check out the commit that it is from."
            + (_GREENLETS if find_spec("greenlet") else "")
        )
    return executed


def _misfit(path: str, ran: list[Any], index: SourceIndex, coverage: Coverage) -> str | None:
    if not ran:
        return None
    arcs = [each for each in ran if not isinstance(each, int)]
    lines = {line for arc in arcs for line in arc} if arcs else ran
    try:
        tree = index.tree(path)
        with compiling():
            return misfit(PythonFileReporter(str(index.root / path), coverage), tree, lines, arcs)
    except (Unreadable, CoverageException):
        return None  # it is among the index's problems once its gaps are counted


def _local_path(name: str, index: SourceIndex) -> _Match | None:
    """The source file that the longest end of a path leads to, from the root or from where it is imported."""
    parts = [part for part in PureWindowsPath(name).parts if part != PureWindowsPath(name).anchor]
    for start in range(len(parts)):
        # A lone `utils.py` is not ours if it belongs to another package.
        if start and "site-packages" in parts[: start - 1]:
            break
        for base in (index.root, *index.import_roots):
            if (file := base.joinpath(*parts[start:])).is_relative_to(index.root) and file.is_file():
                path = file.relative_to(index.root).as_posix()
                return _Match(path, len(parts) - start) if path in index.files else None
    return None
