"""The coordinator's handle on one worker process."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any, cast

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.log import HOW_TO_LOG, log
from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._sandbox import wire
from pytest_llmgen._sandbox.environment import scratch_folder, worker_environment
from pytest_llmgen._sandbox.folders import remove_tree
from pytest_llmgen._sandbox.protocol import Job, Launch, T, Trial

# Importing a large project, or preparing a job, may be slow; but it must not hang the run.
WARM_UP_SECONDS = 300.0
# For the project's own `pytest_sessionfinish` and `pytest_unconfigure`.
_GOODBYE_SECONDS = 3.0
# A worker that has forked stops its own trial, and lives on.
_FORKED_MARGIN_SECONDS = 30.0
# Of a broken worker's output: the end for the user's message, and enough for whole tracebacks in the log.
_SHOWN_BYTES = 3000
_LOGGED_BYTES = 100_000


class Worker:
    """Starts at once and warms up in the background. One thread at a time may call `run`."""

    def __init__(self, launch: Launch, private: PrivateFiles, variation: int, number: int) -> None:
        self.launch = launch
        self.variation = variation
        self.number = number
        self.usable = True
        self.has_spare = False
        self._busy = threading.Lock()
        self._replies: queue.SimpleQueue[wire.Reply | None] = queue.SimpleQueue()
        with contextlib.ExitStack() as resources:
            self._folder = Path(tempfile.mkdtemp(prefix="llmgen-")).resolve()
            resources.callback(remove_tree, self._folder)
            scratch = scratch_folder(self._folder, variation)
            scratch.mkdir(parents=True)
            self._pulse = resources.enter_context(contextlib.closing(wire.Pulse(self._folder)))
            self._pulse.promise(WARM_UP_SECONDS)
            # Held open, because a worker that ends removes its folder.
            self._results = resources.enter_context((self._folder / wire.RESULTS_FILE).open("w+b", 0))
            self._output = resources.enter_context((self._folder / "log").open("w+b", 0))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pytest_llmgen._sandbox"],
                cwd=launch.cwd,
                env=worker_environment(launch, variation, scratch, number),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                start_new_session=True,
            )
            self._resources = resources.pop_all()
        self._requests = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._receive, name="llmgen-worker", daemon=True).start()
        self._send(wire.Assignment(launch, self._folder, variation, private))

    def run(self, job: Job[T], *, in_spare: bool = False) -> Trial[T]:
        order = wire.Order(pickle.dumps(job, pickle.HIGHEST_PROTOCOL), in_spare)
        with self._busy:
            if not self.usable:
                raise WorkerError("the trial workers were closed")
            try:
                self._send(order)
                reply = self._await_reply()
            except BaseException:
                self.usable = False
                raise
            self.has_spare = reply.has_spare
            if reply.spent:
                self.usable = False
            if reply.error:
                raise self._broken("a job could not be prepared", reply.error)
            self._results.seek(0)
            records: list[Any] = wire.decode_records(self._results.read())
        end = records.pop() if records and isinstance(records[-1], wire.End) else wire.End(_cause(reply))
        if end.error:
            raise self._broken("a job failed", end.error)
        return Trial(tuple(records), end.fault)

    def is_alive(self) -> bool:
        return self.usable and self._process.poll() is None

    def dismiss(self) -> None:
        """Ask the worker to end, without waiting."""
        self.usable = False
        with contextlib.suppress(OSError):
            self._requests.close()

    def close(self) -> None:
        self.dismiss()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_GOODBYE_SECONDS)
        self._kill()
        with self._busy:
            self._resources.close()

    def _send(self, message: object) -> None:
        # A worker that has gone is noticed, and explained, when its reply is missing.
        with contextlib.suppress(OSError, ValueError):
            pickle.dump(message, self._requests)
            self._requests.flush()

    def _receive(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe, contextlib.suppress(EOFError, pickle.PickleError):
            while True:
                self._replies.put(pickle.load(pipe))
        self._replies.put(None)

    def _await_reply(self) -> wire.Reply:
        self._pulse.watch()
        hung = False
        while not hung:
            try:
                reply = self._replies.get(timeout=wire.POLL_SECONDS)
            except queue.Empty:
                forked = self._pulse.stage is wire.Stage.FORKED
                hung = self._pulse.is_overdue(_FORKED_MARGIN_SECONDS if forked else 0.0)
                continue
            if reply is not None:
                return reply
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GOODBYE_SECONDS)
            break
        self._kill()
        if not self.usable:
            raise WorkerError("the trial workers were closed")
        if self._pulse.stage is wire.Stage.IN_PLACE:
            return wire.Reply(exit_code=self._process.returncode, hung=hung, spent=True)
        what = "stopped answering" if hung else "ended unexpectedly"
        raise self._broken(f"a trial worker {what}", self._output_tail())

    def _broken(self, what: str, output: str) -> WorkerError:
        log.error("worker %d: %s\n%s", self.number, what, output)
        message = f"{what}:\n{output[-_SHOWN_BYTES:]}".rstrip(":\n")
        return WorkerError(f"{message}\nTo report this, {HOW_TO_LOG}.")

    def _kill(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def _output_tail(self) -> str:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _LOGGED_BYTES))
        return self._output.read().decode(errors="replace").strip()


def _cause(reply: wire.Reply) -> Rejected:
    """Why a trial did not reach its end."""
    code = reply.exit_code or 0
    if reply.hung:
        return Rejected(Rejection.TIMEOUT, "ran past the time limit and had to be killed")
    if code < 0:
        return Rejected(Rejection.CRASH, f"killed the interpreter: {signal.strsignal(-code)}")
    if code > 255:  # Windows reports a crash as an exit code
        return Rejected(Rejection.CRASH, f"killed the interpreter with status {code:#x}")
    return Rejected(Rejection.EXIT, f"ended the interpreter with exit code {code}")
