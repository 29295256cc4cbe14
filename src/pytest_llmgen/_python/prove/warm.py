"""The source, and warm workers that have imported it."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from pytest_llmgen._python.prove.loaded import loaded_files
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.environment import Environment
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.worker.jobs import Reach
from pytest_llmgen._sandbox.pool import Pool, default_size
from pytest_llmgen._sandbox.protocol import Launch, Sandbox

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Loaded:
    """What a worker holds on to."""

    files: frozenset[str]
    forks: bool
    """A worker that cannot fork also keeps whatever its trials import."""


@dataclass
class _Inspect:
    worker: int = 0

    def prepare(self) -> None:
        self.worker = os.getpid()

    def run(self, sandbox: Sandbox) -> Iterator[Loaded]:
        yield Loaded(loaded_files(), forks=os.getpid() != self.worker)


class _RememberingTrials(Trials):
    """What each of the user's tests reaches is measured once, and not for every question."""

    reach: dict[str, Reach | None]

    def run_suite(self, nodeids: Sequence[str]) -> dict[str, Reach]:
        if unknown := [nodeid for nodeid in nodeids if nodeid not in self.reach]:
            self.reach.update(dict.fromkeys(unknown) | super().run_suite(unknown))
        return {nodeid: reach for nodeid in nodeids if (reach := self.reach[nodeid])}


class WarmProject:
    def __init__(
        self, index: SourceIndex, launch: Launch, sources: tuple[Path, ...], *, varied: bool = False
    ) -> None:
        """With `varied`, the worker for such trials warms up beside the first."""
        self.index, self.launch, self.sources = index, launch, sources
        self.workers = default_size()
        self._pool = Pool(launch, self.workers)
        try:
            if varied:
                self._pool.start(1)
            # It may find that session fixtures must run first. If nothing helps, each verdict says why.
            self._pool.why_no_test_passes()
            # A module's `__main__` is a program, and no test imports it.
            modules = sorted(name for name in index.modules if not name.endswith("__main__"))
            self.broken = self._pool.probe_imports(modules)
        except BaseException:
            self.close()
            raise
        importable = [name for name in modules if name not in self.broken]
        self.trials_in = partial(Trials, index=index, modules=importable, test_prefix="test_")
        oldest_python = Environment(index, Suite()).oldest_python[1]
        self.trials = _RememberingTrials(self._pool, index, importable, "test_", oldest_python)
        self.trials.reach = {}

    def loaded(self) -> Loaded:
        return next(iter(self._pool.run(_Inspect()).results), Loaded(frozenset(), forks=False))

    def forget(self, test_files: Collection[str]) -> bool:
        """These have changed. Returns whether the workers are still fit for use."""
        if not test_files:
            return True
        if any(self.nodeid(path) in self.index.files for path in test_files):
            return False
        if not (loaded := self.loaded()).forks or not loaded.files.isdisjoint(test_files):
            return False
        measured = {nodeid.partition("::")[0] for nodeid in self.trials.reach}
        stems = [Path(path).stem.encode() for path in test_files]
        others = measured - set(map(self.nodeid, test_files))
        # One test file may import another.
        is_shared = any(stem in _content(self.index.root / file) for file in others for stem in stems)
        self.trials.reach = {
            nodeid: reach
            for nodeid, reach in self.trials.reach.items()
            if not is_shared and nodeid.partition("::")[0] in others
        }
        return True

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


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""
