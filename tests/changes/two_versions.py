"""A repository whose working tree differs from its last commit."""

import os
import subprocess
import sys

from support.project import Project

from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._python.changes.comparer import compare
from pytest_llmgen._python.changes.edits import Edits
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._sandbox.protocol import Launch


def git(root, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True).stdout


def edit(root, old, new):
    """A text of None deletes the file."""
    Project(root).write({".gitignore": "__pycache__\n", "pytest.ini": "", "shop/__init__.py": "", **old})
    git(root, "init", "--initial-branch=main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Begin")
    Project(root).write({name: text for name, text in new.items() if text is not None})
    for name in new:
        if new[name] is None:
            (root / name).unlink()
    return SourceIndex(root, [root / "shop"])


def edits_between(root, old, new):
    index = edit(root, old, new)
    return Edits(index, changes_since("main", root, ".py"))


def compared(root, old, new, tests=()):
    index = edit(root, old, new)
    launch = Launch(
        root=root,
        cwd=root,
        args=(),
        ini_file=root / "pytest.ini",
        sys_path=(str(root), *sys.path),
        environment={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        out=root / "tests" / "generated",
        allow=Allowances(),
        seconds=5,
        memory_mb=500,
    )
    return compare(index, launch, "main", tests=tests)
