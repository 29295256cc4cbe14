"""--llmgen-diff: the files that differ from a git reference, and what they held there.

Only git's plumbing commands are used, since the user's settings for `git diff` do not change them.
"""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.git import run_git
from pytest_llmgen._engine.codebase import Changes

_FULL_HISTORY = "In GitHub Actions, check out with `fetch-depth: 0`; in GitLab, set `GIT_DEPTH: 0`."
_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Diff(Changes):
    unseen: dict[str, str] = field(default_factory=dict)
    """The folders whose changes cannot be told, each with the reason."""
    gone: dict[str, bytes] = field(default_factory=dict)
    """The deleted files, by path."""


def changes_since(
    reference: str, root: Path, suffix: str | tuple[str, ...], sources: Iterable[Path] = ()
) -> Diff:
    """Between the merge base and the working tree, so uncommitted work counts. Submodules count too."""
    git = _Git(root, reference)
    comparison = _Comparison(root, reference, suffix)
    comparison.add(git, "", git.base())
    comparison.add_ignored_repositories(sources)
    return Diff(comparison.before, tuple(comparison.gone.values()), comparison.unseen, comparison.gone)


def messages_since(reference: str, root: Path) -> list[str]:
    """Of the commits after the merge base, the oldest first."""
    git = _Git(root, reference)
    listing = git.output(
        "rev-list", "--reverse", "--no-merges", "--format=%B%x00", f"{git.base()}..HEAD", "--"
    )
    # Each starts with a line that names the commit.
    entries = listing.decode(errors="replace").split("\0")
    return list(filter(None, (entry.lstrip().partition("\n")[2].strip() for entry in entries)))


class _Comparison:
    def __init__(self, root: Path, reference: str, suffix: str | tuple[str, ...]) -> None:
        self._root, self._reference, self._suffix = root, reference, suffix
        self.before: dict[str, bytes] = {}
        self.gone: dict[str, bytes] = {}
        self.unseen: dict[str, str] = {}
        self._known: set[str] = set()
        """The files that one of the repositories has, or had."""
        self._compared: set[str] = set()

    def add(self, git: "_Git", prefix: str, base: str | None) -> None:
        """One repository and those in it. Without a base, all of it is new."""
        blobs, old_commits = git.tree(base) if base else ({}, {})
        staged = git.staged()
        untracked = git.names("ls-files", "-z", "--others", "--exclude-standard")
        suspects = {*untracked, *(entry.path for entry in staged if entry.is_unwatched)}
        if base:
            suspects.update(git.names("diff-index", "-z", "--name-only", "--relative", base, "--"))
        else:
            suspects.update(entry.path for entry in staged)

        # A folder that has become a submodule is still known by what the outer repository had there.
        paths = sorted(path for path in suspects if path.endswith(self._suffix))
        paths = [path for path in paths if prefix + path not in self._known]
        contents = git.blobs([blobs[path] for path in paths if path in blobs])
        for path in paths:
            self._add_file(prefix + path, contents.get(blobs.get(path, ""), b""))
        self._known.update(prefix + path for path in (*blobs, *untracked, *(each.path for each in staged)))

        new_commits = {entry.path: entry.name for entry in staged if entry.mode == _SUBMODULE_MODE}
        nested = {path.removesuffix("/") for path in untracked if path.endswith("/")}
        for path in sorted({*new_commits, *nested}):
            self._add_repository(prefix + path, old_commits.get(path), new_commits.get(path))

    def _add_file(self, path: str, old: bytes) -> None:
        file = self._root / path
        if not file.is_file():
            self.gone[path] = old
        elif not (os.access(file, os.R_OK) and file.read_bytes() == old):
            self.before[path] = old

    def _add_repository(self, path: str, old_commit: str | None, new_commit: str | None) -> None:
        if not (self._root / path / ".git").exists():
            if old_commit != new_commit:
                self.unseen[path] = (
                    "is a changed submodule that is not checked out; run `git submodule update --init`"
                )
            return
        self._compared.add(path)
        git = _Git(self._root / path, self._reference)
        if old_commit and not git.has(old_commit):
            self.unseen[path] = (
                f"is a submodule that lacks its earlier commit; run `git -C {path} fetch origin {old_commit}`"
            )
        else:
            self.add(git, f"{path}/", old_commit)

    def add_ignored_repositories(self, sources: Iterable[Path]) -> None:
        """No commit of the project says where these stood, so the reference must be one of theirs too."""
        for source in sources:
            path = Path(os.path.relpath(source, self._root))
            if path.as_posix() in self._known or ".." in path.parts:
                continue
            folder = next((each for each in path.parents[:-1] if (self._root / each / ".git").exists()), None)
            if folder is None or (name := folder.as_posix()) in self._compared:
                continue
            self._compared.add(name)
            git = _Git(self._root / folder, self._reference)
            try:
                self.add(git, f"{name}/", git.base())
            except SettingsError:
                self.unseen[name] = f"is a repository of its own, which lacks {self._reference}"


@dataclass(frozen=True)
class _Staged:
    path: str
    mode: str
    name: str
    is_unwatched: bool
    """git has been told not to look at the file, with --assume-unchanged or --skip-worktree."""


class _Git:
    def __init__(self, root: Path, reference: str) -> None:
        self._root, self._reference = root, reference

    def base(self) -> str:
        name = self._reference
        shallow = self.output("rev-parse", "--is-shallow-repository").strip() == b"true"
        commit = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if commit.returncode:
            branch = name.removeprefix("origin/")
            refspec = f"{branch}:refs/remotes/origin/{branch}" if branch != name else f"{branch}:{branch}"
            if not shallow:
                raise self._error(f"git knows no such commit; for a branch, run `git fetch origin {refspec}`")
            wanted = f" {refspec}" if not set(name) & set("~^@") else ""
            raise self._error(
                f"this clone is shallow and lacks it; run `git fetch --unshallow origin{wanted}`. "
                + _FULL_HISTORY
            )
        base = self._run("merge-base", commit.stdout.decode().strip(), "HEAD")
        if base.returncode and shallow:
            raise self._error(
                "this clone is shallow and lacks the merge base; run `git fetch --unshallow`. "
                + _FULL_HISTORY
            )
        if base.returncode:
            raise self._error("it has no history in common with HEAD")
        return base.stdout.decode().strip()

    def has(self, commit: str) -> bool:
        return self._run("cat-file", "-e", commit).returncode == 0

    def tree(self, commit: str) -> tuple[dict[str, str], dict[str, str]]:
        """By path: the names of the files' blobs, and the commits of the submodules."""
        blobs: dict[str, str] = {}
        commits: dict[str, str] = {}
        for entry in self.names("ls-tree", "-r", "-z", commit):
            header, _, path = entry.partition("\t")
            mode, _, name = header.split()
            (commits if mode == _SUBMODULE_MODE else blobs)[path] = name
        return blobs, commits

    def staged(self) -> list[_Staged]:
        found = []
        for entry in self.names("ls-files", "-z", "--stage", "-v"):
            header, _, path = entry.partition("\t")
            status, mode, name, _ = header.split()
            found.append(_Staged(path, mode, name, is_unwatched=status.islower() or status == "S"))
        return found

    def names(self, *arguments: str) -> list[str]:
        return os.fsdecode(self.output(*arguments)).split("\0")[:-1]

    def blobs(self, names: list[str]) -> dict[str, bytes]:
        if not names:
            return {}
        stream = self.output("cat-file", "--batch", given="".join(f"{name}\n" for name in names).encode())
        found, at = {}, 0
        for name in names:
            end = stream.index(b"\n", at)
            size, at = stream[at:end].split()[-1], end + 1
            if size.isdigit():
                found[name] = stream[at : at + int(size)]
                at += int(size) + 1
        return found

    def output(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._run(*arguments, given=given)
        if done.returncode:
            raise self._error("git says: " + " ".join(done.stderr.decode(errors="replace").split()))
        return done.stdout

    def _run(self, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        try:
            return run_git(self._root, *arguments, given=given)
        except OSError as error:
            raise self._error(f"git cannot be run: {error.strerror}") from None

    def _error(self, message: str) -> SettingsError:
        return SettingsError(f"--llmgen-diff={self._reference}: {message}")
