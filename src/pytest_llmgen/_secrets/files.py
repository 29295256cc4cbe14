"""Which files belong to this working copy alone: those that git ignores, and `.env` files."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from os.path import dirname, realpath  # bound now, because tests patch them
from pathlib import Path

_DOTENV = re.compile(r"\.env(rc|[._-].+)?|.+\.env")
# These are committed to show which names exist, and hold no values of anyone's.
_TEMPLATE = re.compile(r"[._-](example|sample|template|dist)\b")
# Ignored, but the same for everyone who installs the project.
_INSTALLED = re.compile(r"site-packages|dist-packages|__pycache__|.+\.(egg|dist)-info")
_SUBMODULE_MODE = "160000"


class PrivateFiles:
    """Asks git once, so it can be pickled and used where no process may be started."""

    def __init__(self, root: Path) -> None:
        root = root.resolve()
        self._ignored = frozenset(map(str, _ignored_around(root))) if shutil.which("git") else frozenset()

    def __contains__(self, path: str | os.PathLike[str]) -> bool:
        given, real = os.path.abspath(path), realpath(path)
        if any(map(_INSTALLED.fullmatch, real.split(os.sep))):
            return False
        # A link is private if it or its target is.
        link = os.path.join(realpath(dirname(given)), os.path.basename(given))
        return any(is_dotenv(each) or self._is_ignored(each) for each in {link, real})

    def _is_ignored(self, path: str) -> bool:
        while path not in self._ignored:
            if dirname(path) == path:
                return False
            path = dirname(path)
        return True


def is_dotenv(path: str) -> bool:
    name = os.path.basename(path)
    return bool(_DOTENV.fullmatch(name)) and not _TEMPLATE.search(name)


def _ignored_around(root: Path) -> list[Path]:
    """The ignored files and folders of the repository that holds `root`."""
    if top := _git(root, "rev-parse", "--show-toplevel").removesuffix("\n"):
        ignored = list(_ignored_in(Path(top).resolve()))
        # A project unpacked in an ignored folder, such as `build/`, is no part of that repository.
        if not any(root.is_relative_to(path) for path in ignored):
            return ignored
    # Without a repository, the project's `.gitignore` files still say what it keeps private.
    with tempfile.TemporaryDirectory() as empty:
        _git(root, "init", "--quiet", "--bare", "--template=", empty)
        return list(_ignored_in(root, f"--git-dir={empty}", f"--work-tree={root}"))


def _ignored_in(top: Path, *options: str) -> Iterator[Path]:
    def listed(*which: str) -> list[str]:
        return _git(top, *options, "ls-files", "-z", *which).split("\0")[:-1]

    others = listed("--others", "--exclude-standard")
    ignored = listed("--others", "--exclude-standard", "--ignored", "--directory")
    yield from (top / name for name in ignored)
    # Git lists neither a submodule's files nor those of a repository that merely lies inside.
    nested = [name for name in others if name.endswith("/")]
    nested += [line.partition("\t")[2] for line in listed("--stage") if line.startswith(_SUBMODULE_MODE)]
    for name in nested:
        if (top / name / ".git").exists():
            yield from _ignored_in(top / name)


def _git(folder: Path, *arguments: str) -> str:
    """What git prints; nothing where it fails."""
    # Inside a git hook, these name one repository and one index, whatever the folder.
    of_a_hook = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
    environment = {name: value for name, value in os.environ.items() if name not in of_a_hook}
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    return os.fsdecode(done.stdout) if done.returncode == 0 else ""
