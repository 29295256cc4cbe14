"""The workers of the two versions."""

import ast
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.diff import Diff
from pytest_llmgen._python.changes.edits import Edits, Site, is_test_file
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.running import Replay, Seen, Version
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.worker.project import Subject
from pytest_llmgen._sandbox.overlay import overlaid
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch

T = TypeVar("T")


@dataclass(frozen=True)
class Side:
    is_old: bool
    pool: Pool
    version: Version

    def replay(self, inputs: Sequence[Input], *, varied: bool = False, **how: Any) -> list[Seen | None]:
        """One for each input and seed. An input that takes the process down costs those after it."""
        job = Replay(self.version, tuple(inputs), **how)
        seen = list(self.pool.run(job, varied=varied).results) if inputs else []
        return seen + [None] * (len(inputs) * len(job.seeds) - len(seen))


class Sides:
    """The base's workers run the working tree's tests and conftests, so that only the source differs."""

    def __init__(self, index: SourceIndex, launch: Launch, diff: Diff, pool: Pool | None) -> None:
        """`pool` has the working tree's workers, and stays open."""
        self._index, self._launch, self._diff = index, launch, diff
        self._resources = ExitStack()
        self._threads = self._resources.enter_context(ThreadPoolExecutor(1, "llmgen-base"))
        self._folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="llmgen-base-")))
        self._new_pool = pool or self._pool(launch)
        self._copies: dict[str, str] = {}
        self.has_old_conftests = False
        """The new ones need the new code, so the project's fixtures may differ between the sides."""
        self.broken: dict[str, str] = {}
        """By path, why a module cannot be compared."""

    def open(self, edits: Edits, sites: Sequence[Site], paths: Collection[str], test_prefix: str) -> None:
        """`paths` are the files that inputs will call."""
        index = self._index
        loaded = [path for module, path in index.modules.items() if module in sys.modules]
        wanted = sorted({*paths, *loaded, *(site.path for site in sites)})
        new_modules = {path: index.module_of(path) for path in wanted if path in index.files}
        old_modules = {path: edits.old_modules.get(path) or new_modules[path] for path in wanted}
        base = self._threads.submit(self._open_base, _importable(old_modules.values()))
        new_errors = self._new_pool.probe_imports(_importable(new_modules.values()))
        old_pool, old_errors = base.result()
        for where, modules, errors in (
            ("", new_modules, new_errors),
            (" on the base", old_modules, old_errors),
        ):
            for path, module in modules.items():
                if module in errors:
                    self.broken.setdefault(path, f"{module} cannot be imported{where}: {errors[module]}")

        secrets = _spelled_secrets([*edits.old_texts.values(), *(index.text(path) for path in new_modules)])
        packages = frozenset(name.partition(".")[0] for name in (*index.modules, *old_modules.values()))
        files = {path: os.path.realpath(index.root / path) for path in (*index.files, *edits.old_modules)}

        def version(is_old: bool, modules: Iterable[str], errors: Collection[str]) -> Version:
            own = {path: self._copies.get(file, file) if is_old else file for path, file in files.items()}
            subject = Subject(
                tuple((file, path) for path, file in own.items() if os.path.exists(file)),
                tuple(name for name in _importable(modules) if name not in errors),
                packages,
                test_prefix,
            )
            return Version(subject, _by_line(sites, is_old=is_old), secrets)

        old = version(True, old_modules.values(), old_errors)
        self.old = Side(True, old_pool, replace(old, names=edits.old_names, methods=edits.old_methods))
        self.new = Side(False, self._new_pool, version(False, new_modules.values(), new_errors))

    def both(self, work: Callable[[Side], T]) -> tuple[T, T]:
        """Of the base and of the working tree, at the same time."""
        old = self._threads.submit(work, self.old)
        new = work(self.new)
        return old.result(), new

    def close(self) -> None:
        self._resources.close()

    def _pool(self, launch: Launch) -> Pool:
        pool = Pool(launch, 1)
        self._resources.callback(pool.close)
        return pool

    def _open_base(self, modules: Sequence[str]) -> tuple[Pool, Mapping[str, str]]:
        with suppress(WorkerError):
            pool = self._base_pool(with_tests=False)
            return pool, pool.probe_imports(modules)
        self.has_old_conftests = True
        pool = self._base_pool(with_tests=True)
        try:
            return pool, pool.probe_imports(modules)
        except WorkerError as error:
            lines = [line.removeprefix("E ").strip() for line in str(error).split("\n") if "Error" in line]
            why = mask_secrets(lines[-1]) if lines else "pytest does not start"
            return pool, dict.fromkeys(modules, why)

    def _base_pool(self, *, with_tests: bool) -> Pool:
        index, launch = self._index, self._launch
        for number, (path, content) in enumerate({**self._diff.before, **self._diff.gone}.items()):
            file = index.root / path
            is_source = path in index.files or not is_test_file(path)
            if (is_source or with_tests) and file not in index.private:
                copy = self._folder.resolve() / str(number) / file.name
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(content)
                self._copies[os.path.realpath(file)] = str(copy)
        return self._pool(overlaid(launch, self._copies, self._folder / "base.json"))


def _importable(modules: Iterable[str]) -> list[str]:
    """A package's `__main__` is a program."""
    return sorted({name for name in modules if not name.endswith("__main__")})


def _by_line(sites: Sequence[Site], *, is_old: bool) -> dict[str, dict[int, tuple[int, ...]]]:
    table: dict[str, dict[int, tuple[int, ...]]] = defaultdict(dict)
    for number, site in enumerate(sites):
        for line in site.lines if site.is_old == is_old else ():
            table[site.path][line] = (*table[site.path].get(line, ()), number)
    return dict(table)


def _spelled_secrets(texts: Iterable[str]) -> frozenset[str]:
    """The strings that masking would hide. A trial knows only those that a module holds."""
    found: set[str] = set()
    for text in texts:
        if (masked := mask_secrets(text)) != text:
            with suppress(Unreadable):
                found |= _strings(text) - _strings(masked)
    return frozenset(found)


def _strings(text: str) -> set[str]:
    constants = (node.value for node in ast.walk(parse(text)) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}
