"""A worker's loop: prepare a job, then run it in a forked trial or, where fork is unsafe, in place."""

import abc
import contextlib
import faulthandler
import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
import warnings
from dataclasses import replace
from functools import partial
from typing import IO, Any

import pytest

from pytest_llmgen._sandbox import kernel, system, wire
from pytest_llmgen._sandbox.environment import NO_FORK
from pytest_llmgen._sandbox.folders import remove_tree
from pytest_llmgen._sandbox.guard import Stopped
from pytest_llmgen._sandbox.process import WARM_UP_SECONDS
from pytest_llmgen._sandbox.protocol import Job
from pytest_llmgen._sandbox.session import PytestSandbox
from pytest_llmgen._sandbox.spare import Spare

_SHARE_DATABASE = b"d"


class Server:
    def __init__(self, assignment: wire.Assignment, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._assignment = assignment
        self._requests = requests
        self._replies = replies
        self._pulse = wire.Pulse(assignment.folder)
        self._results = (assignment.folder / wire.RESULTS_FILE).open("wb", buffering=0)
        self._module_count = 0
        self._wants_database = False
        self._spare = Spare()
        # Once a worker runs jobs in place, this thread reads the requests.
        self._listener: threading.Thread | None = None
        self._inbox: queue.SimpleQueue[wire.Order | None] = queue.SimpleQueue()
        self._finished = threading.Event()

    def serve(self, session: pytest.Session) -> None:
        """Returns when the coordinator has closed the pipe, or has died."""
        self._sandbox = PytestSandbox(session, self._assignment, self._pulse)
        self._abc_token = abc.get_cache_token()
        if self._assignment.launch.holds_fixtures:
            self._sandbox.hold_session_fixtures(with_database=False)
        elif _can_fork():
            self._spare.start(partial(self._handle, in_spare=True))
        while (order := self._inbox.get() if self._listener else self._read()) is not None:
            if order.for_spare:
                self._spare.hand_over(order.job)
            else:
                self._handle(order.job)
        if self._listener is None:
            self._sandbox.release()

    def _handle(self, payload: bytes, *, in_spare: bool = False) -> None:
        self._pulse.promise(WARM_UP_SECONDS)
        try:
            job = self._prepare(payload)
        except BaseException:
            self._reply(wire.Reply(error=traceback.format_exc(), spent=True))
            return
        self._results.seek(0)
        self._results.truncate()
        if in_spare or (self._listener is None and _can_fork()):
            # A spare stands for a fresh process, and so keeps nothing.
            self._wants_database = self._run_forked(job) == _SHARE_DATABASE and not in_spare
        else:
            self._run_in_place(job)
        self._sandbox.scratch.clear()

    def close(self) -> None:
        self._spare.close()
        self._finished.set()
        if self._listener:
            self._listener.join()
        remove_tree(self._assignment.folder)

    def _read(self) -> wire.Order | None:
        try:
            order: wire.Order = pickle.load(self._requests)
        except (EOFError, pickle.PickleError):
            return None
        return order

    def _reply(self, reply: wire.Reply) -> None:
        self._pulse.stage = wire.Stage.PREPARING
        self._pulse.promise(WARM_UP_SECONDS)
        with contextlib.suppress(OSError):
            pickle.dump(replace(reply, has_spare=bool(self._spare.pipes)), self._replies)
            self._replies.flush()

    def _prepare(self, payload: bytes) -> Job[Any]:
        with warnings.catch_warnings(action="ignore"):
            job: Job[Any] = pickle.loads(payload)
            if self._wants_database:
                self._sandbox.hold_session_fixtures(with_database=True)
                self._wants_database, self._module_count = False, 0
            job.prepare()
            if "numpy" in sys.modules:  # it loads this on first use, too late to be seeded
                importlib.import_module("numpy.random")
        if abc.get_cache_token() != self._abc_token and not self._listener:
            self._sandbox.warm_up()
            self._abc_token = abc.get_cache_token()
        self._sandbox.scratch.adopt()
        if len(sys.modules) != self._module_count or self._listener:
            self._sandbox.take_baseline()
            self._module_count = len(sys.modules)
        return job

    def _run_forked(self, job: Job[Any]) -> bytes:
        """Returns the trial's last word, if it lived to say one."""
        if sys.platform == "win32":
            raise NotImplementedError
        self._pulse.stage = wire.Stage.FORKED
        done, tell_done = os.pipe()
        # A collection in the trial would touch, and so copy, every page of the worker.
        gc.freeze()
        with warnings.catch_warnings(action="ignore"):  # about native threads
            pid = system.fork()
        if pid == 0:
            try:
                os.setpgid(0, 0)
                kernel.die_with_parent()
                for pipe in (done, self._requests.fileno(), self._replies.fileno(), *self._spare.pipes):
                    system.close(pipe)
                self._execute(job)
                os.write(tell_done, _SHARE_DATABASE if self._sandbox.could_share_database else b".")
            finally:
                os._exit(0)
        system.close(tell_done)
        finished, hung = self._supervise(pid, done)
        system.close(done)
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)
        if finished:  # the coordinator need not wait for the kernel to free the trial's memory
            self._reply(wire.Reply())
        exit_code = os.waitstatus_to_exitcode(system.waitpid(pid, 0)[1])
        if not finished and not self._is_dismissed():
            self._reply(wire.Reply(exit_code=exit_code, hung=hung))
        return finished

    def _supervise(self, pid: int, done: int) -> tuple[bytes, bool]:
        """Wait for a forked trial. Returns its last word if it finished, and whether it hung."""
        self._pulse.watch()
        finished = b""
        pipes = [done, self._requests.fileno()]
        while not (self._pulse.is_overdue() and self._pulse.is_overdue(kernel.queued_seconds(pid))):
            ready = system.select(pipes, [], [], wire.POLL_SECONDS)[0]
            if done in ready:
                finished = os.read(done, 1)
                pipes.remove(done)
            dead = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if finished or dead or self._is_dismissed():
                return finished, False
        return b"", True

    def _is_dismissed(self) -> bool:
        """No request comes during a job, so a readable pipe is a closed one."""
        return bool(system.select([self._requests], [], [], 0)[0])

    def _run_in_place(self, job: Job[Any]) -> None:
        if self._listener is None:
            self._spare.close()  # it would wait on the pipe that the listener is about to read
            # It starts before confinement, which the kernel applies by thread, so it can clean up.
            self._listener = threading.Thread(target=self._listen, name="llmgen-listener", daemon=True)
            self._listener.start()
            self._sandbox.take_baseline()
        self._pulse.stage = wire.Stage.IN_PLACE
        end = self._execute(job)
        clean = end == wire.End() and self._sandbox.is_clean()
        self._sandbox.end()
        self._reply(wire.Reply(spent=not clean))

    def _listen(self) -> None:
        while (order := self._read()) is not None:
            self._inbox.put(order)
        self._inbox.put(None)
        if self._pulse.stage is not wire.Stage.IN_PLACE:
            self._finished.wait(10)
        self._sandbox.guard.active = False
        remove_tree(self._assignment.folder)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)  # this worker leads its group
        os._exit(0)

    def _execute(self, job: Job[Any]) -> wire.End:
        sandbox = self._sandbox
        try:
            faulthandler.disable()
            sandbox.begin()
            try:
                for result in job.run(sandbox):
                    if sandbox.fault:
                        break
                    self._results.write(wire.encode_record(result))
                    sandbox.guard.rest()
            finally:
                sandbox.tear_down()
            end = wire.End(sandbox.fault)
        except (Stopped, MemoryError) as error:
            end = wire.End(sandbox.fault or sandbox.guard.verdict(error))
        except BaseException:
            end = wire.End(sandbox.fault) if sandbox.fault else wire.End(error=traceback.format_exc())
        self._results.write(wire.encode_record(end))
        return end


def _can_fork() -> bool:
    """System libraries on macOS, and locks that other threads hold, do not survive a fork."""
    return sys.platform == "linux" and threading.active_count() == 1 and not os.environ.get(NO_FORK)
