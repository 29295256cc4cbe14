"""The source, and warm workers that have imported it."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.environment import Environment
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._sandbox.pool import Pool, default_size
from pytest_llmgen._sandbox.protocol import Launch

T = TypeVar("T")
R = TypeVar("R")


class WarmProject:
    def __init__(self, index: SourceIndex, launch: Launch, sources: tuple[Path, ...]) -> None:
        self.index, self.sources = index, sources
        self.workers = default_size()
        self._pool = Pool(launch, self.workers)
        try:
            # A module's `__main__` is a program, and no test imports it.
            modules = sorted(name for name in index.modules if not name.endswith("__main__"))
            self.broken = self._pool.probe_imports(modules)
        except BaseException:
            self.close()
            raise
        importable = [name for name in modules if name not in self.broken]
        oldest_python = Environment(index, Suite()).oldest_python[1]
        self.trials = Trials(self._pool, index, importable, "test_", oldest_python)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        threads = ThreadPoolExecutor(self.workers, "llmgen-judge")
        try:
            return list(threads.map(work, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def nodeid(self, name: str) -> str:
        """From an absolute path, with or without the rest of a node id."""
        path, separator, rest = name.partition("::")
        return Path(os.path.relpath(path, self.index.root)).as_posix() + separator + rest

    def close(self) -> None:
        self._pool.close()
