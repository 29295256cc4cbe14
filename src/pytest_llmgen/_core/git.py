"""Runs git on the repository that holds a folder, also when we are called from one of git's hooks."""

import os
import subprocess
from pathlib import Path

# git sets these for a hook. They hold only in the folder where the hook starts, and for that one repository.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE")
_OF_ONE_REPOSITORY = (
    *_LOCATIONS,
    *("GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
)


def run_git(folder: Path, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """`given` is its standard input. Raises OSError where there is no git."""
    command = ["git", *arguments]
    return subprocess.run(command, cwd=folder, env=_environment(folder), input=given, capture_output=True)


def _environment(folder: Path) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    if all(os.environ.get(name) for name in _LOCATIONS):
        # A working tree may have no `.git` at all, as in a deployment from a bare repository.
        directory, tree = (os.path.realpath(os.environ[name]) for name in _LOCATIONS)
        folder = folder.resolve()
        has_git = any((each / ".git").exists() for each in (folder, *folder.parents))
        if folder.is_relative_to(tree) and not has_git:
            variables |= {"GIT_DIR": directory, "GIT_WORK_TREE": tree}
    return variables
