"""What a run changed in the test files and the ledger, as a patch for `git apply`."""

import difflib
import io
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_llmgen._engine.ledger_files import is_ledger_file
from pytest_llmgen._report.record import Report

_TEST_SUFFIXES = (".py", ".java")


def snapshot(*outs: Path) -> dict[Path, bytes]:
    """The files that a run may write. Whatever tests or other reports leave in the folder is not ours."""
    files = {}
    for folder, folders, names in itertools.chain(*map(os.walk, outs)):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(folder, name) for name in names):
            if (path.name.endswith(_TEST_SUFFIXES) or is_ledger_file(path)) and path.is_file():
                files[path] = path.read_bytes()
    return files


def contents_of(paths: Iterable[Path]) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in paths if path.is_file()}


def render_patch(report: Report) -> bytes:
    before, after = report.originals, contents_of(report.originals) | snapshot(*report.outs)
    # git reads a patch's paths from the top of the repository, and silently skips those that it cannot place.
    root = report.root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return b"".join(
        line
        for path in sorted({*before, *after})
        if before.get(path) != after.get(path)
        for line in _diff(Path(os.path.relpath(path.resolve(), top)), before.get(path), after.get(path))
    )


def _diff(path: Path, before: bytes | None, after: bytes | None) -> Iterator[bytes]:
    old, new = _quoted("a" / path), _quoted("b" / path)
    yield b"diff --git %s %s\n" % (old, new)
    if before is None:
        old = b"/dev/null"
        yield b"new file mode 100644\n"
    if after is None:
        new = b"/dev/null"
        yield b"deleted file mode 100644\n"
    # Only "\n" ends a line for git; `splitlines` would also cut at "\r".
    old_lines, new_lines = (io.BytesIO(content or b"").readlines() for content in (before, after))
    for line in difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, old, new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: Path) -> bytes:
    name = os.fsencode(path.as_posix())
    escaped = b"".join(
        bytes([byte]) if 0x20 <= byte < 0x7F and byte not in b'"\\' else b"\\%03o" % byte for byte in name
    )
    return name if escaped == name and b" " not in name else b'"%s"' % escaped
