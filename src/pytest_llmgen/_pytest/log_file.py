"""Opens the log, and writes to it the faults of ours that end a pytest run."""

import contextlib
import traceback
from collections.abc import Generator

import pytest

from pytest_llmgen._core.log import HOW_TO_LOG, log, logging_to
from pytest_llmgen._pytest.settings.values import Value


def open_log(config: pytest.Config) -> None:
    """Until pytest ends. Not for an xdist worker: the controller repeats the work that fails on one."""
    value = Value(config, "log")
    if (name := value.text()) is None:
        return
    resources = contextlib.ExitStack()
    try:
        resources.enter_context(logging_to(value.path(name)))
    except OSError as error:
        raise value.error(f"cannot write {name}: {error.strerror or error}") from None
    config.add_cleanup(resources.close)


class Faults:
    """A pytest plugin."""

    def __init__(self) -> None:
        self._needs_advice = False

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._note(excinfo.value)

    # pytest calls no hook for an error in here, where the reports and the summary are made.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        try:
            return (yield)
        except Exception as error:
            self._note(error)
            raise

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        terminal = config.pluginmanager.get_plugin("terminalreporter")
        if self._needs_advice and terminal:
            terminal.write_line(f"llmgen: this is a fault in pytest-llmgen; {HOW_TO_LOG}")

    def _note(self, error: BaseException) -> None:
        if _is_ours(error):
            log.error("a fault in pytest-llmgen ended the run", exc_info=error)
            self._needs_advice = not log.handlers


def _is_ours(error: BaseException) -> bool:
    """Whether the innermost hook ran our code. Errors of other plugins also pass through our wrappers."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("pytest_llmgen", "pluggy"):
            return bool(package == "pytest_llmgen")
    return False
