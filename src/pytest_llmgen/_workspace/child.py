"""The process of one job, which runs the project's code; and the server that forks such processes.

Starting pytest and its plugins takes longer than most tests. The server does that once, and stops short of
anything that belongs to the project. So each fork is as fresh as a new process, and starts at once.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import NoReturn

import pytest

import pytest_llmgen
from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._python.prove.loaded import loaded_files
from pytest_llmgen._sandbox.kernel import die_with_parent
from pytest_llmgen._workspace.files import editable

JOB, ANSWER = "job", "answer"
SERVE = "--serve"
POLL_SECONDS = 0.01

_PRELOADED = (
    "_pytest.activation",
    "_pytest.controller",
    "_python.language",
    "_python.changes.comparer",
    "_workspace.sessions",
)
_LONGEST_PATH = 4096


class _Rehearsal:
    """A pytest plugin that ends the run once the other plugins are loaded, before any of them acts."""

    class Over(BaseException):
        pass

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None]:
        for name in _PRELOADED:
            importlib.import_module(f"pytest_llmgen.{name}")
        raise self.Over
        yield


def _rehearse(options: list[str]) -> bool:
    """Returns whether this process is still fit to fork. It is not where the project has a plugin."""
    sys_path, meta_path = sys.path[:], sys.meta_path[:]
    with pytest.MonkeyPatch.context() as patch, seldom_collecting():
        patch.setenv("LLMGEN_TRIAL", "1")  # keeps our own plugin idle
        # What pytest objects to here, the job will report.
        with contextlib.suppress(_Rehearsal.Over, Exception):
            pytest.main(options, plugins=[_Rehearsal()])
    sys.path[:], sys.meta_path[:] = sys_path, meta_path
    gc.collect()
    gc.freeze()
    return threading.active_count() == 1 and not editable(loaded_files(), Path.cwd())


def _serve(channel: socket.socket) -> None:
    """Each message names a job's folder and carries its streams. The replies are a pid and an exit code."""
    while True:
        folder, streams, _, _ = socket.recv_fds(channel, _LONGEST_PATH, 3)
        if not folder:
            return
        if (pid := os.fork()) == 0:
            channel.close()
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            _reopen_streams()
            importlib.invalidate_caches()
            _carry_out(Path(os.fsdecode(folder)))
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % pid)
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if select.select([channel], [], [], POLL_SECONDS)[0]:  # the workspace has gone
                os.killpg(pid, signal.SIGKILL)
                return
        channel.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def _reopen_streams() -> None:
    """Python's objects for them remember what kind of file they had."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        new = os.fdopen(number, "w" if number else "r", 1, old.encoding, old.errors, closefd=False)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _carry_out(folder: Path) -> NoReturn:
    exit_code = 1
    try:
        die_with_parent()
        # A shell's background jobs ignore it, and it is how a job is cancelled.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        job = pickle.loads((folder / JOB).read_bytes())
        try:
            answer = job.run(folder)
        except LlmgenError as error:
            answer = error
        (folder / ANSWER).write_bytes(pickle.dumps(answer))
        exit_code = 0
    except Exception:
        traceback.print_exc()
    finally:
        # Not Python's own exit, which takes long, and waits for any thread that a test has left running.
        try:
            atexit._run_exitfuncs()
            sys.stdout.flush()
        finally:
            os._exit(exit_code)


def main() -> None:
    # Or pytest warns that it cannot rewrite the package, and the project may turn warnings into errors.
    pytest_llmgen.__doc__ = "PYTEST_DONT_REWRITE"
    if sys.argv[1] != SERVE:
        _carry_out(Path(sys.argv[1]))
    with socket.socket(fileno=int(sys.argv[2])) as channel:
        if _rehearse(sys.argv[3:]):
            _serve(channel)


if __name__ == "__main__":
    main()
