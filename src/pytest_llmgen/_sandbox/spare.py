"""A copy of a worker, forked before its first job, which stands in for a new worker.

Finished files must run where nothing of the project is imported yet. A new worker costs a whole start of
pytest, and is then in the very state that a warm one was once in. So the warm one keeps that state.

The two share their pipes, folder and pulse. That is safe because the worker waits while its spare works.
"""

import contextlib
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable

from pytest_llmgen._sandbox import kernel, system


class Spare:
    pipes: tuple[int, ...] = ()
    """This process's ends, which a trial must close. A worker that has no spare has none."""

    def start(self, handle: Callable[[bytes], None]) -> None:
        """The copy passes each payload to `handle`, and never returns from here."""
        if sys.platform == "win32":
            raise NotImplementedError
        orders, give_orders = os.pipe()
        done, tell_done = os.pipe()
        with warnings.catch_warnings(action="ignore"):  # about native threads
            self._pid = system.fork()
        if self._pid == 0:
            system.close(give_orders)
            system.close(done)
            self.pipes = (orders, tell_done)
            self._serve(handle)
        system.close(orders)
        system.close(tell_done)
        self.pipes = (give_orders, done)

    def hand_over(self, payload: bytes) -> None:
        """Returns once the spare has replied and cleared up."""
        orders, done = self.pipes
        with open(orders, "wb", closefd=False) as pipe:
            pickle.dump(payload, pipe)
        if not os.read(done, 1):
            raise RuntimeError("the worker's spare has ended")

    def close(self) -> None:
        if self.pipes and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
                system.waitpid(self._pid, 0)
        for pipe in self.pipes:
            system.close(pipe)
        self.pipes = ()

    def _serve(self, handle: Callable[[bytes], None]) -> None:
        orders, tell_done = self.pipes
        try:
            kernel.die_with_parent()
            with open(orders, "rb") as pipe, contextlib.suppress(EOFError):
                while True:
                    handle(pickle.load(pipe))
                    os.write(tell_done, b".")
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
