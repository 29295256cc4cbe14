"""The Python source as this process sees it, and the means to try tests on it."""

import hashlib
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_llmgen._core.records import Problem
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._python.changes.edits import Edits
from pytest_llmgen._python.source.importability import Importability, on_path
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.library import UNSUPPORTED
from pytest_llmgen._python.source.native import PLUGIN, write_stand_ins
from pytest_llmgen._python.source.records import Suite

if TYPE_CHECKING:
    from pytest_llmgen._python.language import PythonLanguage
    from pytest_llmgen._sandbox.protocol import Launch

_APART = "is native, and its module has selected Python functions too; give it a run of its own"


class PythonSource:
    """The controller has one, and so has each xdist worker that helps it."""

    def __init__(self, start: Start, settings: Settings) -> None:
        self._start, self._settings = start, settings
        library = start.sources.library
        # A module that defines a selected function in Python must be traced itself, not as a copy.
        defining = {pattern.partition(":")[0] for pattern in library.patterns}
        natives = [each for each in library.native if each.module not in defining]
        self.problems = (
            *(Problem(name, UNSUPPORTED) for name in library.unsupported),
            *(Problem(each.target, _APART) for each in library.native if each.module in defining),
        )
        self._stand_ins = write_stand_ins(natives, library.modules, settings.cache)
        self.natives = frozenset(native.target for native in natives)
        files = {**library.modules, **self._stand_ins.files}.values()
        self._library_paths = {Path(os.path.relpath(file, settings.root)).as_posix() for file in files}
        # What the project omits, such as its virtual environment, says nothing about a library that it names.
        self.omit = () if files else tuple(start.scope.omit)
        self.sources = (*start.sources.python, *files)
        with on_path(start.sys_path_with_conftests):
            self.index = SourceIndex(settings.root, self.sources, self.omit, [settings.cache])

    @cached_property
    def importability(self) -> Importability:
        own = {name: path for name, path in self.index.modules.items() if not self.is_library(path)}
        return Importability(self.index.root, own, self._start.sys_path_with_conftests)

    def is_library(self, path: str) -> bool:
        return path in self._library_paths

    def digest(self) -> str:
        """Equal in two processes if they would come to the same results."""
        modules = [(name, path, self.index.text(path)) for name, path in sorted(self.index.modules.items())]
        facts = (version("pytest-llmgen"), sys.version_info[:2], self._start.folder, modules)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def language(
        self,
        suite: Suite,
        workers: int | None,
        edits: Edits | None = None,
        failed: Sequence[str] = (),
        out: Path | None = None,
    ) -> "PythonLanguage":
        """With `edits`, it can compare them with the base. `failed` are the user's tests that fail."""
        # Most of our code hangs on this import, and a run with nothing to do goes without it.
        from pytest_llmgen._python.language import PythonLanguage

        settings = replace(self._settings, out=out or self._settings.out)
        launch = replace(self.launch(), out=settings.out)
        if edits:
            from pytest_llmgen._python.changes.language import ComparingLanguage

            return ComparingLanguage(settings, self.index, suite, launch, workers, edits, failed)
        return PythonLanguage(settings, self.index, suite, launch, workers)

    def launch(self) -> "Launch":
        launch = self._start.launch(self._settings, self.importability.missing_roots)
        if self.natives:
            environment = {**launch.environment, **self._stand_ins.variables}
            allow = replace(launch.allow, read=(*launch.allow.read, self._settings.cache))
            launch = replace(launch, args=(*launch.args, "-p", PLUGIN), environment=environment, allow=allow)
        return launch
