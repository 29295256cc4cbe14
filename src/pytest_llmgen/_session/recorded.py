"""--llmgen-coverage: a data file from another run, perhaps on other machines."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from coverage import CoverageData, CoverageException

from pytest_llmgen._errors import SettingsError
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._session.measurement import Executed


@dataclass(frozen=True)
class Recorded:
    executed: Executed
    outdated: tuple[str, ...]
    """Files that are shorter now than what was recorded of them."""


def read_recorded(file: Path, index: SourceIndex) -> Recorded:
    executed: Executed = {}
    outdated = set()
    with tempfile.TemporaryDirectory(prefix="llmgen-") as folder:
        # A copy, since coverage writes to a file that it finds empty.
        data = CoverageData(Path(folder, "data"))
        try:
            shutil.copyfile(file, data.data_filename())
            with contextlib.closing(data):
                data.read()
                branch, measured = data.has_arcs(), sorted(data.measured_files())
                for name in measured:
                    if path := _local_path(name, index):
                        lines = data.lines(name) or []
                        executed.setdefault(path, []).extend((data.arcs(name) or []) if branch else lines)
                        if max(lines, default=0) > index.text(path).count("\n") + 1:
                            outdated.add(path)
        except (CoverageException, OSError):
            raise SettingsError(
                f"--llmgen-coverage: {file} is no data file of coverage.py. "
                "Give the .coverage file of `coverage combine` or pytest-cov, not an XML or JSON report."
            ) from None
    if not executed:
        example = f", only files such as {measured[0]}" if measured else ""
        raise SettingsError(f"--llmgen-coverage: {file} has measured none of this project's source{example}")
    return Recorded(executed, tuple(sorted(outdated)))


def _local_path(name: str, index: SourceIndex) -> str | None:
    """The source file that the longest end of a path leads to, from the root or from where it is imported."""
    parts: Sequence[str] = [
        part for part in PureWindowsPath(name).parts if part != PureWindowsPath(name).anchor
    ]
    for start in range(len(parts)):
        # A lone `utils.py` is not ours if it belongs to another package.
        if start and "site-packages" in parts[: start - 1]:
            break
        for base in (index.root, *index.import_roots):
            if (file := base.joinpath(*parts[start:])).is_relative_to(index.root) and file.is_file():
                path = file.relative_to(index.root).as_posix()
                return path if path in index.files else None
    return None
