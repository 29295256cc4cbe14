"""The project's files as they are now, to tell what has changed."""

import contextlib
import glob
import os
import re
import site
import sysconfig
import time
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._core.secrets.files import is_installed
from pytest_llmgen._python.source.parsing import MAX_FILE_BYTES

_OUR_PACKAGE = Path(__file__).parent.parent
# Running tests changes these, and they change no test.
_IGNORED_FOLDERS = frozenset({"__pycache__", "node_modules", "htmlcov", "site-packages"})
# coverage's data, and what editors write beside a file: swap files, backups, locks and vim's probe.
_IGNORED_FILES = re.compile(r"\.coverage(\..+)?|.+\.sw[a-px]|.+~|\.#.+|#.+#|.+___jb_\w+___|4913|\.DS_Store")
# The coarsest clock of a file system. Within it, a second edit can leave the same times as the first.
_TICK_NS = 2_000_000_000


class Stamp(NamedTuple):
    size: int
    modified: int
    changed: int
    """No program can set this time, so it tells an edit that has kept the other two."""


class Version(NamedTuple):
    stamp: Stamp
    content: bytes | None = None
    """Of a Python file."""


State = Mapping[str, Version]
"""By absolute path."""


class ProjectFiles:
    """Every file counts, since a test may read any."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._state: dict[str, Version] = {}
        self._looked_at = 0
        self._beyond: set[str] = set()
        self._our_output = {os.path.realpath(f"/dev/fd/{number}") for number in (1, 2)}
        """Where a shell has sent it to a file."""
        self._by_products: dict[str, Stamp | None] = {}

    def look(self) -> State:
        began = time.time_ns()
        state = {}
        for path in (*_files_below(str(self.root)), *self._beyond):
            if path not in self._our_output and (version := self._version(path)):
                state[path] = version
        for path in changed(self._state, state):
            if path.endswith(".py") and path in self._state:
                _drop_bytecode(path)
        self._state, self._looked_at = state, began
        return state

    def follow(self, paths: Iterable[str]) -> State:
        """Also look at these, which a run has imported: a linked folder, or a package checked out nearby.

        Returns the last state, with those of them that have not changed since.
        """
        found = {}
        for path in set(paths) - self._state.keys() - self._beyond:
            if path.startswith(f"{self.root}{os.sep}") and not self._is_out_of_sight(path):
                continue
            self._beyond.add(path)
            if (version := self._version(path)) and version.stamp.changed < self._looked_at:
                found[path] = version
        self._state = self._state | found
        return self._state

    def overlook(self, paths: Iterable[str]) -> None:
        """A run has written these itself. They count as changed only once something else touches them."""
        inside = (path for path in paths if path.startswith(f"{self.root}{os.sep}"))
        self._by_products = {path: stamp for path, stamp in self._by_products.items() if stamp}
        self._by_products |= {path: _stamp(path) for path in inside if not path.endswith((".py", ".pyc"))}

    def _is_out_of_sight(self, path: str) -> bool:
        relative = Path(path).relative_to(self.root)
        is_linked = os.path.realpath(path) != os.path.join(os.path.realpath(self.root), relative)
        return is_linked or is_ignored(relative)

    def _version(self, path: str) -> Version | None:
        stamp, known = _stamp(path), self._state.get(path)
        if path in self._by_products and self._by_products[path] == stamp:
            return known
        if stamp is None:
            return None
        if not path.endswith(".py") or stamp.size > MAX_FILE_BYTES:
            return Version(stamp)
        if known and known.stamp == stamp and stamp.changed < self._looked_at - _TICK_NS:
            return known
        try:
            version = Version(stamp, Path(path).read_bytes())
        except OSError:
            return Version(stamp)
        return known if version == known else version


def changed(before: State, now: State) -> set[str]:
    """Also those that were saved as they were: a process may have read what they held in between."""
    return {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}


def edited(before: State, now: State) -> set[str]:
    """Without the Python files that hold what they held."""

    def is_as_it_was(path: str) -> bool:
        old, new = before.get(path), now.get(path)
        return old is not None and new is not None and old.content is not None and old.content == new.content

    return {path for path in changed(before, now) if not is_as_it_was(path)}


def editable(modules: Iterable[str], root: Path) -> frozenset[str]:
    """Of these files of modules, those that are neither installed nor Python's nor ours."""
    fixed = [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")]
    if not _OUR_PACKAGE.is_relative_to(root):
        fixed.append(str(_OUR_PACKAGE))
    starts = tuple(os.path.join(folder, "") for folder in fixed)
    return frozenset(path for path in modules if not (path.startswith(starts) or is_installed(path)))


def installed_packages() -> list[Stamp | None]:
    """Differs once a package is installed, upgraded or removed."""
    return [_stamp(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]


def is_ignored(relative: Path) -> bool:
    return any(map(_is_ignored_folder, relative.parts[:-1])) or bool(_IGNORED_FILES.fullmatch(relative.name))


def _is_ignored_folder(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_FOLDERS


def _files_below(top: str) -> Iterator[str]:
    for here, folders, names in os.walk(top):
        is_environment = here != top and "pyvenv.cfg" in names
        folders[:] = [] if is_environment else [name for name in folders if not _is_ignored_folder(name)]
        yield from (os.path.join(here, name) for name in names if not _IGNORED_FILES.fullmatch(name))


def _stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:  # a broken link, or a file that has just gone
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _drop_bytecode(path: str) -> None:
    """Python and pytest trust it if the source has the same size and the same second as ever."""
    folder = Path(cache_from_source(path)).parent
    for compiled in folder.glob(f"{glob.escape(Path(path).stem)}.*.pyc"):
        with contextlib.suppress(OSError):
            compiled.unlink()
