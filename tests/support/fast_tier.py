"""The plugin of `make check`. It skips a test at the moment that it would start a session or a worker.

So no list and no marks say which tests are fast, and a new test is in the right tier by what it does.
"""

import os
import signal
import sys
import threading
from pathlib import Path

import pytest

# These end in milliseconds. Any other program is Python, Java or a browser.
_QUICK_PROGRAMS = ("git", "ruff")
_REASON = "it starts a process; `make test` runs it"


class Tripwire:
    def __init__(self):
        self._armed = False
        self._tripped = False

    def audit(self, event, arguments):
        if self._armed and event in ("subprocess.Popen", "os.fork") and not _is_quick(*arguments[:1]):
            was_tripped, self._tripped = self._tripped, True
            if threading.current_thread() is not threading.main_thread() and not was_tripped:
                # The test itself may be waiting for what the process would have done.
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            pytest.skip(_REASON)

    def interrupt(self, *_):
        if self._armed:
            pytest.skip(_REASON)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self):
        self._tripped = False
        return (yield from self._watch())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        return (yield from self._watch())

    def _watch(self):
        self._armed = True
        try:
            return (yield)
        finally:
            self._armed = False
            if self._tripped:  # even if the test has caught the skip, its result means nothing
                pytest.skip(_REASON)


def _is_quick(program=""):
    return Path(os.fsdecode(program)).stem in _QUICK_PROGRAMS


def pytest_configure(config):
    tripwire = Tripwire()
    sys.addaudithook(tripwire.audit)
    signal.signal(signal.SIGUSR1, tripwire.interrupt)
    config.pluginmanager.register(tripwire)
