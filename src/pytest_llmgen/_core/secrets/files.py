"""Which files belong to this working copy alone: those that git ignores, and `.env` files."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from os.path import dirname, realpath  # bound now, because tests patch them
from pathlib import Path

from pytest_llmgen._core.git import run_git

_DOTENV = re.compile(r"\.env(rc|[._-].+)?|.+\.env")
# These are committed to show which names exist, and hold no values of anyone's.
_TEMPLATE = re.compile(r"[._-](example|sample|template|dist)\b")
# Ignored, but the same for everyone who installs the project.
_INSTALLED = re.compile(r"([/\\](site-packages|dist-packages|__pycache__)|\.(egg|dist)-info)([/\\]|\Z)")


class PrivateFiles:
    """Asks git once, so it can be pickled and used where no process may be started."""

    def __init__(self, root: Path, exempt: Iterable[Path] = ()) -> None:
        """Nothing in `exempt` is private."""
        root = root.resolve()
        ignored, tracked = _list_around(root) if shutil.which("git") else ([], [])
        self._ignored = frozenset(ignored)
        self._exempt: tuple[str, ...] = ()
        for path in exempt:
            self.exempt(path)
        self._tracked = {folder for file in tracked for folder in _up_from(file)}
        if str(root) not in self._tracked:
            self._tracked.clear()

    def __contains__(self, path: str | os.PathLike[str]) -> bool:
        given, real = os.path.abspath(path), realpath(path)
        if os.path.join(real, "").startswith(self._exempt) or is_installed(real):
            return False
        # A link is private if it or its target is.
        link = os.path.join(realpath(dirname(given)), os.path.basename(given))
        return any(is_dotenv(each) or self._is_ignored(each) for each in {link, real})

    def exempt(self, path: Path) -> None:
        self._exempt += (os.path.join(realpath(path), ""),)

    def is_in_every_clone(self, real_path: str) -> bool:
        """For a file or folder of the project. Before anything is tracked, all that is there counts."""
        return real_path in self._tracked if self._tracked else os.path.exists(real_path)

    def _is_ignored(self, path: str) -> bool:
        return not self._ignored.isdisjoint(_up_from(path))


def is_installed(path: str) -> bool:
    return _INSTALLED.search(path) is not None


def is_dotenv(path: str) -> bool:
    name = os.path.basename(path)
    return bool(_DOTENV.fullmatch(name)) and not _TEMPLATE.search(name)


def _up_from(path: str) -> Iterator[str]:
    yield path
    while (folder := dirname(path)) != path:
        yield (path := folder)


def _list_around(root: Path) -> tuple[list[str], list[str]]:
    """The ignored and the tracked paths of the repository that holds `root`."""
    if top := _git(root, "rev-parse", "--show-toplevel").removesuffix("\n"):
        ignored, tracked = _list(Path(top).resolve())
        # A project unpacked in an ignored folder, such as `build/`, is no part of that repository.
        if set(_up_from(str(root))).isdisjoint(ignored):
            return ignored, tracked
    # Without a repository, the project's `.gitignore` files still say what it keeps private.
    with tempfile.TemporaryDirectory() as empty:
        _git(Path(empty), "init", "--quiet", "--bare", "--template=", empty)
        return _list(root, f"--git-dir={empty}", f"--work-tree={root}")[0], []


def _list(top: Path, *options: str) -> tuple[list[str], list[str]]:
    def listed(*which: str) -> list[str]:
        names = _git(top, *options, "ls-files", "-z", "--exclude-standard", *which).split("\0")[:-1]
        return [os.path.normpath(os.path.join(top, name)) for name in names]

    ignored, tracked = listed("--others", "--ignored", "--directory"), listed("--cached")
    # Of a submodule, or a repository that merely lies inside, git lists only the folder.
    for path in (*tracked, *listed("--others")):
        if os.path.lexists(os.path.join(path, ".git")) and not os.path.islink(path):
            more_ignored, more_tracked = _list(Path(path))
            ignored += more_ignored
            tracked += more_tracked
    return ignored, tracked


def _git(folder: Path, *arguments: str) -> str:
    """What git prints; nothing where it fails."""
    done = run_git(folder, *arguments)
    return os.fsdecode(done.stdout) if done.returncode == 0 else ""
