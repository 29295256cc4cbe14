"""The warm workers of a run."""

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._sandbox.environment import FRESH_CLONE, NO_FORK
from pytest_llmgen._sandbox.probe import Control, probe_imports
from pytest_llmgen._sandbox.process import Worker
from pytest_llmgen._sandbox.protocol import Job, Launch, T, Trial
from pytest_llmgen._sandbox.verify import verify_files

_PLAIN, _VARIED = 0, 1
# Each worker holds the whole project in memory, and one thread feeds them all.
_MAX_WORKERS = 8
# A worker takes longer to start than the trials of a few functions take to run. So another is started only
# for this many functions, or once jobs have spent about the time of a start in waiting for one.
_FUNCTIONS_PER_WORKER = 8
_PATIENCE_SECONDS = 2.0
# Once this many jobs have crashed without a fork too, forking is no longer suspected.
_REAL_CRASHES = 2


def default_size() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_WORKERS)


class Pool:
    """Runs up to `size` jobs at once. Every method is thread-safe."""

    def __init__(self, launch: Launch, size: int) -> None:
        self._launch = launch
        self._private = PrivateFiles(launch.root, launch.allow.read)
        self._size = size
        self._slots = threading.Semaphore(size)
        self._lock = threading.Condition()
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._leased: list[Worker] = []
        self._waited = 0.0
        self._real_crashes = 0
        self._closed = False

    def start(self, functions: int = 1) -> None:
        """Begin to warm the workers, without waiting for them. Others start when they are needed."""
        wanted = min(self._size, 1 + functions // _FUNCTIONS_PER_WORKER)
        with self._lock:
            for variation in (_PLAIN, _VARIED):
                running = sum(worker.variation == variation for worker in self._workers)
                self._idle += [self._spawn(variation) for _ in range(wanted - running)]

    def probe_imports(self, modules: Sequence[str]) -> dict[str, str]:
        """The modules that cannot be imported in a trial, each with a one-line reason."""
        return probe_imports(modules, self.run)

    def run(self, job: Job[T], *, varied: bool = False) -> Trial[T]:
        """`varied` asks for another hash seed, time zone, locale, temp folder, clock and folder listings."""
        variation = _VARIED if varied else _PLAIN
        with self._slots:
            with self._leasing(self._take(variation)) as worker:
                trial = worker.run(job)
            has_crashed = trial.fault is not None and trial.fault.reason is Rejection.CRASH
            if has_crashed and worker.is_alive():  # so it was a forked child that crashed
                return self._without_forking(job, variation) or trial
        return trial

    def why_no_test_passes(self) -> Rejected | None:
        """Ask before any other test is tried. What session fixtures write or start is no reason."""
        failure = self._control()
        if failure and failure.reason in (Rejection.WRITE, Rejection.SUBPROCESS):
            self._relaunch(replace(self._launch, holds_fixtures=True))
            failure = self._control()
        return failure

    def _control(self) -> Rejected | None:
        trial = self.run(Control())
        return trial.results[0] if trial.results else trial.fault

    def _without_forking(self, job: Job[T], variation: int) -> Trial[T] | None:
        """Some native libraries fail in a forked child. If that was the cause, no worker forks again."""
        launch = replace(self._launch, environment={**self._launch.environment, NO_FORK: "1"})
        with self._lock:
            if self._real_crashes >= _REAL_CRASHES:
                return None
            worker = self._spawn(variation, launch)
        try:
            trial = worker.run(job)
        finally:
            self._retire(worker)
        if trial.fault and trial.fault.reason is Rejection.CRASH:
            self._real_crashes += 1
            return None
        self._relaunch(launch)
        return trial

    def _relaunch(self, launch: Launch) -> None:
        """A worker that is busy now ends when its job does."""
        with self._lock:
            if launch == self._launch:
                return
            self._launch = launch
            outdated, self._idle = self._idle, []
        for worker in outdated:
            self._retire(worker)

    def verify(
        self, files: Mapping[Path, str], variation: int, without: frozenset[str] = frozenset()
    ) -> dict[str, Rejected]:
        """Run test files that are not written yet, in a fresh process, and return the failures.

        A key is "file name::test name", or the file name alone where it cannot be collected.
        The tests with the keys in `without` are not run.
        """
        workers: list[Worker] = []

        def run(job: Job[T]) -> Trial[T]:
            if warm := self._take_with_spare(variation):
                # Whatever has become of the spare, a new worker does as well.
                with contextlib.suppress(WorkerError), self._leasing(warm):
                    return warm.run(job, in_spare=True)
            if not (workers and workers[-1].is_alive()):
                with self._lock:
                    workers.append(self._spawn(variation))
            return workers[-1].run(job)

        with self._slots:
            try:
                return verify_files(files, variation, run, without)
            except WorkerError:
                if variation != FRESH_CLONE or self._closed:
                    raise
                return {}  # the project does not start without its private files
            finally:
                for worker in workers:
                    self._retire(worker)

    def close(self) -> None:
        """End every worker. Calls that are running raise WorkerError."""
        with self._lock:
            self._closed = True
            workers, self._workers, self._idle = self._workers, [], []
            self._lock.notify_all()
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.close()

    def _take(self, variation: int) -> Worker:
        with self._lock:
            while not (idle := [worker for worker in self._idle if worker.variation == variation]):
                one_will_return = any(worker.variation == variation for worker in self._leased)
                if self._closed or not one_will_return or self._waited >= _PATIENCE_SECONDS:
                    self._idle.append(self._spawn(variation))
                    self._waited = 0.0
                else:
                    began = time.monotonic()
                    self._lock.wait(_PATIENCE_SECONDS - self._waited)
                    self._waited += time.monotonic() - began
            return self._lend(idle[0])

    def _take_with_spare(self, variation: int) -> Worker | None:
        with self._lock:
            for worker in self._idle:
                if worker.variation == variation and worker.has_spare:
                    return self._lend(worker)
        return None

    def _lend(self, worker: Worker) -> Worker:
        """The caller holds the lock."""
        self._idle.remove(worker)
        self._leased.append(worker)
        return worker

    @contextlib.contextmanager
    def _leasing(self, worker: Worker) -> Iterator[Worker]:
        try:
            yield worker
        finally:
            with self._lock:
                self._leased.remove(worker)
                self._lock.notify_all()
                reusable = worker.is_alive() and not self._closed and worker.launch == self._launch
                if reusable:
                    # The worker that was used last has the fullest caches.
                    self._idle.insert(0, worker)
            if not reusable:
                self._retire(worker)

    def _spawn(self, variation: int, launch: Launch | None = None) -> Worker:
        """The caller holds the lock."""
        if self._closed:
            raise WorkerError("the trial workers were closed")
        taken = {worker.number for worker in self._workers}
        number = next(number for number in itertools.count() if number not in taken)
        try:
            worker = Worker(launch or self._launch, self._private, variation, number)
        except OSError as error:
            raise WorkerError(f"a trial worker could not start: {error}") from error
        self._workers.append(worker)
        return worker

    def _retire(self, worker: Worker) -> None:
        worker.close()
        with self._lock, contextlib.suppress(ValueError):
            self._workers.remove(worker)
