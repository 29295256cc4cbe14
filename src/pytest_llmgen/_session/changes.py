"""--llmgen-diff: the files that differ from a git reference, and what they held there."""

import subprocess
from pathlib import Path

from pytest_llmgen._engine.codebase import Changes
from pytest_llmgen._errors import SettingsError

_FULL_HISTORY = "In GitHub Actions, check out with `fetch-depth: 0`; in GitLab, set `GIT_DEPTH: 0`."


def changes_since(reference: str, root: Path, suffix: str) -> Changes:
    """Between the merge base and the working tree, so uncommitted work counts."""
    git = _Git(root, reference)
    fields = git.output("diff", "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", git.base(), "--")
    parts = fields.decode(errors="surrogateescape").split("\0")[:-1]
    entries = [
        (path, header.split()[2], header.endswith("D"))
        for header, path in zip(parts[::2], parts[1::2], strict=True)
        if path.endswith(suffix)
    ]
    blobs = git.blobs([blob for _, blob, _ in entries if blob.strip("0")])
    untracked = git.output("ls-files", "-z", "--others", "--exclude-standard", "--", f"*{suffix}")
    return Changes(
        dict.fromkeys(untracked.decode(errors="surrogateescape").split("\0")[:-1], b"")
        | {path: blobs.get(blob, b"") for path, blob, is_deleted in entries if not is_deleted},
        tuple(blobs.get(blob, b"") for _, blob, is_deleted in entries if is_deleted),
    )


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
            return subprocess.run(["git", *arguments], cwd=self._root, input=given, capture_output=True)
        except OSError as error:
            raise self._error(f"git cannot be run: {error.strerror}") from None

    def _error(self, message: str) -> SettingsError:
        return SettingsError(f"--llmgen-diff={self._reference}: {message}")
