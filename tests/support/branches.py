"""A git repository whose branches are merged, and the project that the release of format 1 has written."""

import os
import re
import subprocess
from pathlib import Path

# `base` is a project after two runs of that release, with a test deleted in between. `later` has the files
# that changed when it went on to refresh a test and to cover a new module.
FORMAT_1 = Path(__file__).parents[1] / "engine/format_1"
_MARK = re.compile(rb"(?m)^(<{7} .*|={7}\r?|>{7} .*)\n")


def unpack(stage, root):
    for stored in (FORMAT_1 / stage).rglob("*.txt"):
        path = root / stored.relative_to(FORMAT_1 / stage).with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stored.read_text().encode())


class Repository:
    def __init__(self, root, *, crlf=False):
        self.root = root
        self._settings = ("user.name=test", "user.email=test@example.invalid", f"core.autocrlf={crlf}")
        root.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main", "--template=")
        (root / ".gitignore").write_text("__pycache__/\nreport.json\n")

    def git(self, *arguments, check=True):
        options = [part for setting in self._settings for part in ("-c", setting)]
        plain = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *options, *arguments], cwd=self.root, env=plain, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")

    def branch(self, name, start="main"):
        self.git("switch", "--create", name, start)

    def check_out_anew(self):
        """So that every file has the newlines of a checkout."""
        for name in self.git("ls-files").splitlines():
            (self.root / name).unlink()
        self.git("checkout", ".")

    def join(self, other, how="merge"):
        """Returns the files in conflict."""
        said = self.git(how, other, check=False)
        conflicts = self.git("diff", "--name-only", "--diff-filter=U").splitlines()
        if not conflicts:
            self.git("merge-base", "--is-ancestor", other, "HEAD")
        assert bool(conflicts) == ("CONFLICT" in said)
        return conflicts

    def keep_both_sides(self, names):
        for path in (self.root / name for name in names):
            path.write_bytes(_MARK.sub(b"", path.read_bytes()))
