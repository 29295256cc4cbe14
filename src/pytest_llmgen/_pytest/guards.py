"""What surrounds our own work inside the user's process."""

import contextlib
import gc
import signal
import threading
import warnings
from collections.abc import Iterator

import pytest

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._pytest.coverage.measurement import Measurement
from pytest_llmgen._report.text import printable


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """Under `-W error`, one warning from a library of ours would end the user's run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextlib.contextmanager
def own_work(measurement: Measurement) -> Iterator[None]:
    with without_warnings(), measurement.paused(), seldom_collecting():
        yield
        # Else a finaliser of ours could warn during one of the user's tests. Collecting would do too, but
        # takes seconds beside a large index. `activated` undoes this when the session is over.
        gc.freeze()


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except LlmgenError as error:
        raise pytest.UsageError(printable(f"llmgen: {error}")) from None


@contextlib.contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Only while we generate: the user's tests, and processes that they fork, keep their own handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if previous is None else previous)
