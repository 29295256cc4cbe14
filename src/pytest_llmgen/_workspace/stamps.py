"""Tells whether anything in a project has changed."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

Stamp = frozenset[tuple[str, int, int, int]]

# Running tests changes these, and they change no test.
_BY_PRODUCTS = frozenset({"__pycache__", "node_modules", "htmlcov", "site-packages"})


def stamp_of(root: Path) -> Stamp:
    """Every file counts, since a test may read any. The change time tells an edit that kept size and date."""
    return frozenset(_files(str(root)))


def drop_stale_bytecode(before: Stamp, now: Stamp) -> None:
    """Python and pytest trust it if the source has the same size and the same second as ever."""
    known = {path for path, *_ in before}
    for file in (Path(path) for path, *_ in now - before if path.endswith(".py") and path in known):
        for compiled in (file.parent / "__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)


def _files(folder: str) -> Iterator[tuple[str, int, int, int]]:
    for here, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _BY_PRODUCTS]
        for path in (os.path.join(here, name) for name in names if name != ".coverage"):
            try:
                status = os.stat(path)
            except OSError:  # a broken link, or a file that has just gone
                continue
            yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
