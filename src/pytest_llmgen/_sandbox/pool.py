"""The warm workers of a run."""

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Rejected
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._sandbox.environment import FRESH_CLONE
from pytest_llmgen._sandbox.probe import probe_imports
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
        with self._slots, self._leasing(self._take(_VARIED if varied else _PLAIN)) as worker:
            return worker.run(job)

    def verify(self, files: Mapping[Path, str], variation: int) -> dict[str, Rejected]:
        """Run test files that are not written yet, in a fresh process, and return the failures.

        A key is "file name::test name", or the file name alone where it cannot be collected.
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
                return verify_files(files, variation, run)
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
                reusable = worker.is_alive() and not self._closed
                if reusable:
                    # The worker that was used last has the fullest caches.
                    self._idle.insert(0, worker)
            if not reusable:
                self._retire(worker)

    def _spawn(self, variation: int) -> Worker:
        """The caller holds the lock."""
        if self._closed:
            raise WorkerError("the trial workers were closed")
        taken = {worker.number for worker in self._workers}
        number = next(number for number in itertools.count() if number not in taken)
        try:
            worker = Worker(self._launch, self._private, variation, number)
        except OSError as error:
            raise WorkerError(f"a trial worker could not start: {error}") from error
        self._workers.append(worker)
        return worker

    def _retire(self, worker: Worker) -> None:
        worker.close()
        with self._lock, contextlib.suppress(ValueError):
            self._workers.remove(worker)
