"""A subject: what there is to cover in it, and scratch copies of it."""

import contextlib
import hashlib
import os
import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from coverage import Coverage, CoverageException

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Goal
from pytest_llmgen._pytest.coverage.measurement import installed_plugins
from pytest_llmgen._python.prove.mutants import mutants_of
from pytest_llmgen._python.source.gaps import Gaps
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import default_sources
from pytest_llmgen._retrieval.store import FILE_NAME as INDEX_FILE
from pytest_llmgen._study.difficulty import estimate_tier
from pytest_llmgen._study.study_file import SubjectEntry

CACHE = ".llmgen_cache"

_OUT = "generated_for_study"
_MOST_MUTANTS = 1_000
_NOT_COPIED = {".git", ".hg", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox", CACHE}
_NOT_COPIED |= {"__pycache__", "node_modules"}


class Subject:
    def __init__(self, entry: SubjectEntry, key: str, folder: Path, results: Path) -> None:
        """`key` names the entry in messages; `folder` is the study file's."""
        self.title = entry.title
        self.root = (folder / entry.path).resolve()
        self._results = results.resolve()
        if not self.root.is_dir():
            raise SettingsError(f"{key}.path: {entry.path} is no folder")
        self.source = self._inside(entry.source, f"{key}.source")
        tests = self._inside(entry.tests, f"{key}.tests") if entry.tests else None
        self.test_files = self._test_files(tests) if tests else []
        if tests and not self.test_files:
            raise SettingsError(f"{key}.tests: {entry.tests} holds no test_*.py or *_test.py")
        # Below the subject's tests, so that their conftest's fixtures can be used.
        self.out = (tests.parent if tests and tests.suffix == ".py" else tests or Path("tests")) / _OUT

        sources = [self.root / self.source] if self.source.parts else default_sources(self.root)
        self.index = SourceIndex(self.root, sources)
        try:
            with contextlib.chdir(self.root):
                coverage = Coverage(data_file=None, branch=True)
                coverage.set_option("run:plugins", installed_plugins(coverage))
                gaps = Gaps(self.index, coverage)
                self.targets = [target for target in gaps.targets() if not target.skip_reason]
        except CoverageException as error:
            raise SettingsError(f"{key}.path: coverage cannot start there: {error}") from None
        if not self.targets:
            why = "".join(f"; {problem.path}: {problem.message}" for problem in self.index.problems[:1])
            raise SettingsError(f"{key}.source: {entry.source} holds no Python function to test{why}")
        self.goals = frozenset(goal for target in self.targets for goal in target.goals)
        self.mutants = self._mutants()
        self.tier = entry.difficulty or estimate_tier(map(self.index.tree, self.index.files))
        self.index_file = self.root / CACHE / INDEX_FILE
        self.digest = self._digest()

    @contextlib.contextmanager
    def scratch_copy(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="llmgen-study-", ignore_cleanup_errors=True) as folder:
            copy = Path(folder).resolve() / "subject"
            shutil.copytree(self.root, copy, symlinks=True, ignore=self._left_out)
            if not (copy / self.out).resolve().is_relative_to(copy):
                raise SettingsError(f"{self.title}: {self.out.parent} is a link to a folder outside it")
            (copy / self.out).mkdir(parents=True, exist_ok=True)
            yield copy

    def import_roots(self, copy: Path) -> list[str]:
        """They go first on the path, or an installed subject would be imported from its own folder."""
        inside = (root for root in self.index.import_roots if root.is_relative_to(self.root))
        return [str(copy / root.relative_to(self.root)) for root in inside] or [str(copy)]

    def _inside(self, name: str, key: str) -> Path:
        path = (self.root / name).resolve()
        if not path.exists() or not path.is_relative_to(self.root):
            raise SettingsError(f"{key}: there is no {name} inside {self.root}")
        return path.relative_to(self.root)

    def _test_files(self, tests: Path) -> list[Path]:
        if (self.root / tests).is_file():
            return [tests]
        files = self._python_files(self.root / tests)
        return [file for file in files if file.match("test_*.py") or file.match("*_test.py")]

    def _python_files(self, top: Path) -> list[Path]:
        found = []
        for folder, folders, files in os.walk(top):
            folders[:] = set(folders) - set(self._left_out(folder, folders))
            paths = (Path(folder, name) for name in files if name.endswith(".py"))
            found += [path.relative_to(self.root) for path in paths if path.is_file()]
        return sorted(found)

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in _NOT_COPIED
            or Path(folder, name) == self._results
            or os.path.exists(Path(folder, name, "pyvenv.cfg"))
        ]

    def _mutants(self) -> list[Goal]:
        found = [
            mutant.id
            for target in self.targets
            for mutant in mutants_of(self.index.node(self.index.functions[target.name]), target.path)
        ]
        return sorted(random.Random(0).sample(found, min(len(found), _MOST_MUTANTS)))

    def _digest(self) -> str:
        digest = hashlib.sha256(f"{self.source.as_posix()}\0{self.out.as_posix()}".encode())
        for file in self._python_files(self.root):
            digest.update(f"\0{file.as_posix()}\0".encode() + (self.root / file).read_bytes())
        return digest.hexdigest()
