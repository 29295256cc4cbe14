"""The hooks of a run with --llmgen, in the user's own pytest process."""

from collections.abc import Generator

import pytest

from pytest_llmgen._domain import Stop
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._errors import LlmgenError
from pytest_llmgen._files import write_atomically
from pytest_llmgen._python.gaps import check_patterns
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._report.summary import summarize
from pytest_llmgen._session import arguments
from pytest_llmgen._session.console import Console
from pytest_llmgen._session.generation import Generation
from pytest_llmgen._session.guards import as_usage_error, without_warnings
from pytest_llmgen._session.history import History
from pytest_llmgen._session.late import LateItems
from pytest_llmgen._session.start import Start

_RUNNING_NO_TESTS = {
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
}
_WOULD_PASS = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class Controller:
    _index: SourceIndex

    def __init__(self, config: pytest.Config, start: Start) -> None:
        self._config = config
        self._start = start
        self._settings = start.settings
        Ledger.load(self._settings.out)
        self._console = Console(config)
        self._generation = Generation(config, start, self._console)
        self._history = History(config, start.measurement)
        self._late = LateItems(self._settings.root, self._settings.out)
        self._summary_is_due = False
        config.pluginmanager.register(self._history, "llmgen-history")
        config.pluginmanager.register(self._late, "llmgen-late")

        # Only what was typed counts: a source in the ini file says nothing about this one `-k`.
        self._typed = start.parser.parse_known_args(arguments.typed_args(config))
        self._is_explicit = bool(self._typed.llmgen_source or self._typed.llmgen_target)
        if self._is_explicit:
            # Else one broken test file keeps every other test from running, and all code looks untested.
            config.option.continue_on_collection_errors = True

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        settings = self._settings
        with as_usage_error(), without_warnings(), self._start.measurement.paused():
            try:
                self._index = SourceIndex(settings.root, settings.sources, self._start.scope.omit)
                check_patterns(self._index, settings.targets)
            except LlmgenError as error:
                self._generation.fail(str(error))
                raise
        return (yield)

    # Innermost, so that the new tests run before pytest-cov ends its measurement.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._summary_is_due = True
        try:
            result = yield
        except (session.Failed, KeyboardInterrupt, pytest.exit.Exception):
            self._refuse("some tests could not be collected" if self._history.collection_failed else None)
            raise
        if flag := next(
            (f for name, f in _RUNNING_NO_TESTS.items() if self._config.getoption(name, None)), None
        ):
            self._generation.refuse(f"Nothing was generated, since {flag} runs no test.")
            return result
        if why := self._history.why_partial(self._typed):
            if not (self._is_explicit or self._settings.dry_run):
                self._refuse(why)
                return result
            self._generation.note(f"Tested code may look untested, since {why}.")
        self._generation.run(session, self._index, self._history, self._late)
        if self._generation.report.outcome.stopped is Stop.INTERRUPTED:
            raise session.Interrupted("llmgen was stopped")
        return result

    def _refuse(self, why: str | None) -> None:
        if why is None or self._is_explicit:
            self._generation.refuse("Nothing was generated, since the test run stopped early.")
        else:
            self._generation.refuse(
                f"Nothing was generated: {why}, so tested code would look untested.\n"
                "Run the whole suite, or name the code with --llmgen-source or --llmgen-target."
            )

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for path in self._settings.reports:
            try:
                write_atomically(path, FORMATS[path.suffix.lower()](self._generation.report))
            except OSError as error:
                self._generation.fail(f"cannot write the report {path}: {error.strerror}")
        outcome = self._generation.report.outcome
        fails = outcome.error or (self._settings.fail_on_findings and outcome.findings)
        if fails and session.exitstatus in _WOULD_PASS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary_is_due:
            self._summary_is_due = False
            terminalreporter.write_sep("=", "llmgen")
            for line in summarize(self._generation.report):
                terminalreporter.write_line(line.text, **({line.tone: True} if line.tone else {}))

    def pytest_unconfigure(self) -> None:
        """Without a terminal summary, a failure would go untold."""
        error = self._generation.report.outcome.error
        if self._summary_is_due and error:
            self._console.say(f"llmgen: {error}")
