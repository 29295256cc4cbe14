"""Whose the files are that a trial read or asked about.

A test may rely on a file only if every checkout has it. Any other may be missing here and be there for a
colleague, and then the code takes a way that no trial has seen.
"""

import os
import re
import shutil
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from pytest_llmgen._core.git import run_git
from pytest_llmgen._java.source.project import Project

SCRATCH = "scratch-"
"""How the name of a JVM's folder begins. Its temporary folder in there stands for one that programs share."""

# As in `messages_de_CH.properties`, which a resource bundle looks for before `messages.properties`.
_LOCALE = re.compile(r"(_[a-z]{2,3})(_\w*)?(?=\.properties$)")


class Owner(Enum):
    PROJECT = auto()
    """Or a library, or a folder that the user has allowed."""
    PRIVATE = auto()
    """Git ignores it, or the build made it of something that may be ignored."""
    MACHINE = auto()


class Owners:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._root = project.settings.root.resolve()
        libraries = [entry.resolve() for entry in project.runner_classpath]
        self._jars = {entry for entry in libraries if not entry.is_dir()}
        built = [project.classes, project.built.test_classes, *project.built.resources]
        self._resource_folders = [folder.resolve() for folder in built if folder.is_dir()]
        self._resource_folders += [entry for entry in libraries if entry.is_dir()]

    def of(self, path: Path) -> Owner:
        """`path` is absolute, and has no links."""
        if path in self._jars or self._is_ours(path):
            return Owner.PROJECT
        for folder in self._resource_folders:
            if path.is_relative_to(folder):
                return self._of_resource(path, path.relative_to(folder))
        if path in self._project.private_files and not path.is_dir():
            return Owner.PRIVATE
        is_allowed = any(path.is_relative_to(each.resolve()) for each in self._project.settings.allow.write)
        return Owner.PROJECT if is_allowed or path in self._shared else Owner.MACHINE

    def _is_ours(self, path: Path) -> bool:
        """Compiled classes. What a resource's name is looked for in next is judged there."""
        folder = self._project.folder
        if not path.is_relative_to(folder) or str(path.relative_to(folder)).startswith(SCRATCH):
            return False
        return path.exists() or not path.is_relative_to(self._project.classes)

    def _of_resource(self, path: Path, name: Path) -> Owner:
        if path.suffix == ".class" or path.is_dir():
            return Owner.PROJECT
        if path.exists():
            # A build copies resources into an ignored folder, and may fill in values on the way.
            content = path.read_bytes()
            is_copy = any(original.read_bytes() == content for original in self._named(name.name))
            return Owner.PROJECT if is_copy else Owner.PRIVATE
        # One that no folder has may be an ignored file of a colleague's.
        names = {name, Path(_LOCALE.sub("", str(name)))}
        is_elsewhere = any((folder / each).exists() for folder in self._resource_folders for each in names)
        return Owner.PROJECT if is_elsewhere or name.parts[0] == "META-INF" else Owner.MACHINE

    def _named(self, name: str) -> Sequence[Path]:
        return [path for path in self._shared if path.name == name and path.is_file()]

    @cached_property
    def _shared(self) -> set[Path]:
        """What git tracks, and new files under `src`, which go with the tests; also their folders."""
        folders = {self._project.module / "src", *self._project.built.sources}
        outputs = self._project.built.outputs
        written = (folder for folder in folders if not any(map(folder.is_relative_to, outputs)))
        files = {path for folder in written for path in folder.resolve().rglob("*") if path.is_file()}
        if shutil.which("git"):
            listing = run_git(self._root, "ls-files", "-z")
            names = os.fsdecode(listing.stdout).split("\0")[:-1] if listing.returncode == 0 else []
            files.update(self._root / name for name in names)
        public = {path for path in files if path.exists() and path not in self._project.private_files}
        return public | {folder for path in public for folder in path.parents}
