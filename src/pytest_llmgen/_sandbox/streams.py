"""A trial's standard streams: output is captured up to a limit, and input is refused."""

import io
import os
import sys
from os import ftruncate, lseek, read
from pathlib import Path
from typing import Any, NoReturn

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox.guard import Guard
from pytest_llmgen._sandbox.policy import READS_STDIN

MAX_OUTPUT_BYTES = 2**20
_FLOODS = Rejected(Rejection.OUTPUT, "prints more than 1 MB")


class _Output(io.FileIO):
    def __init__(self, descriptor: int, guard: Guard) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._guard = guard
        self.written = 0

    def write(self, data: Any) -> int:
        self.written += len(data)
        if self.written > MAX_OUTPUT_BYTES and self._guard.active:
            self._guard.stop(_FLOODS)
        return super().write(data)

    def close(self) -> None:
        """The next run needs it."""


class _Input(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.buffer = self

    def _refuse(self, *_: object) -> NoReturn:
        self._guard.stop(READS_STDIN)

    read = readline = readlines = __next__ = _refuse

    def close(self) -> None:
        """The next run needs it."""


class Streams:
    def __init__(self, folder: Path, guard: Guard) -> None:
        self._guard = guard
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._files = [os.open(folder / name, flags) for name in ("stdout", "stderr")]
        self._log = os.dup(2)
        self._outputs = [_Output(1, guard), _Output(2, guard)]
        self._stdin: Any = _Input(guard)
        self._stdout, self._stderr = (
            io.TextIOWrapper(output, "utf-8", "replace", newline="", write_through=True)
            for output in self._outputs
        )
        self._originals = sys.stdin, sys.stdout, sys.stderr

    def capture(self) -> None:
        for descriptor, file in enumerate(self._files, 1):
            os.dup2(file, descriptor)
            _empty(file)
        self.take()

    def release(self) -> None:
        sys.stdin, sys.stdout, sys.stderr = self._originals
        os.dup2(self._log, 1)
        os.dup2(self._log, 2)

    def take(self) -> str:
        """What went to standard output since the last call. Streams that a test replaced are put back."""
        sys.stdin, sys.stdout, sys.stderr = self._stdin, self._stdout, self._stderr
        text = ""
        for output, file in zip(self._outputs, self._files, strict=True):
            output.written = 0
            size = lseek(file, 0, os.SEEK_CUR)
            if not size:
                continue
            if size > MAX_OUTPUT_BYTES:  # from C or a child process; it may have timed out since
                self._guard.violation = None
                self._guard.record(_FLOODS)
            elif output is self._outputs[0]:
                lseek(file, 0, os.SEEK_SET)
                text = read(file, size).decode(errors="replace")
            _empty(file)
        return text


def _empty(file: int) -> None:
    ftruncate(file, 0)
    lseek(file, 0, os.SEEK_SET)
