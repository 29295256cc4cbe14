"""The hooks of a run with --llmgen, in the user's own pytest process."""

import contextlib
import os
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.files import write_atomically
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Stop
from pytest_llmgen._engine.ledger import Ledger
from pytest_llmgen._engine.storage import finish_killed_write
from pytest_llmgen._pytest.codebases import Hosted, open_codebase
from pytest_llmgen._pytest.console import Console
from pytest_llmgen._pytest.generation import Generation
from pytest_llmgen._pytest.guards import as_usage_error, without_warnings
from pytest_llmgen._pytest.history import History
from pytest_llmgen._pytest.late import LateItems
from pytest_llmgen._pytest.packages import with_package_folders
from pytest_llmgen._pytest.reading import Reader
from pytest_llmgen._pytest.selection import compares
from pytest_llmgen._pytest.settings import arguments
from pytest_llmgen._pytest.settings.configuration import read_settings
from pytest_llmgen._pytest.settings.values import Value
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.xdist.executor import XdistExecutor
from pytest_llmgen._pytest.xdist.worker import account, shape_collection
from pytest_llmgen._report.summary import summarize
from pytest_llmgen._report.text import counted

_RUNNING_NO_TESTS = {
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
}
_WOULD_PASS = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class Controller:
    def __init__(self, start: Start) -> None:
        config = self._config = start.config
        self._start = start
        settings = read_settings(config, start.sources)
        if not Value(config, "out").is_given:
            java = start.sources.java
            settings = (
                replace(settings, package_outs=java.module_outs) if java else with_package_folders(settings)
            )
        self._settings = settings
        if not (settings.dry_run or settings.check or Reader.of(config)):
            finish_killed_write(settings)
        self._ledgers = [Ledger.load(out) for out in settings.outs]
        self._console = Console(config)
        self._executor = XdistExecutor()
        self._generation = Generation(start, settings, self._console, self._executor)
        self._history = History(start)
        self._late = LateItems(settings.root, settings.outs)
        self._opened: Hosted | None = None
        self._summary_is_due = False
        for name, plugin in {"history": self._history, "late": self._late, "xdist": self._executor}.items():
            config.pluginmanager.register(plugin, f"llmgen-{name}")

        # Only what was typed counts: a source in the ini file says nothing about this one `-k`.
        typed = self._typed = start.parser.parse_known_args(arguments.typed_args(config))
        self._is_focused = bool(typed.llmgen_target or typed.llmgen_diff or typed.llmgen_coverage)
        self._is_upkeep = (settings.refresh or settings.prune) and not (settings.dry_run or settings.check)
        self._is_explicit = self._is_focused or self._is_upkeep or bool(typed.llmgen_source)
        self._reader = Reader.of(config)
        self._is_explicit |= self._reader is not None
        if self._is_explicit:
            # Else one broken test file keeps every other test from running, and all code looks untested.
            config.option.continue_on_collection_errors = True

    # xdist's workers need their orders before this process comes to its own collection.
    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._codebase()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        self._codebase()
        shaping = shape_collection(self._start, self._executor.orders)
        try:
            return (yield)
        finally:
            if not self._executor.size:
                self._history.add(account(self._history.deselected, *shaping))
            if deferring := shaping[1]:
                self._config.pluginmanager.unregister(deferring)

    def _codebase(self) -> Hosted:
        if self._opened is None:
            with as_usage_error(), without_warnings(), self._start.measurement.paused(), seldom_collecting():
                try:
                    self._opened = self._open_codebase()
                except LlmgenError as error:
                    self._generation.fail(str(error))
                    raise
        return self._opened

    def _open_codebase(self) -> Hosted:
        settings = self._settings
        codebase = open_codebase(self._start, settings, self._history, self._late, self._executor)
        self._generation.anticipate(codebase, self._ledgers)
        # The user's own measurement must not drop because of us.
        if self._is_focused and self._start.scope.owner is None:
            if (names := codebase.names_that_reach()) is not None:
                self._executor.orders["names"] = sorted(names)
        if self._is_upkeep:
            ours = [*settings.outs, *self._written_files]
            self._executor.orders["defer"] = [os.path.relpath(path, settings.root) for path in ours]
        return codebase

    # Innermost, so that the new tests run before pytest-cov ends its measurement.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._summary_is_due = True
        generation, history = self._generation, self._history
        # `llmgen mutants` learns in its trials which test runs which line.
        kills_survivors = MODES[self._settings.mode].kills_survivors
        is_unmeasured = self._reader and not self._reader.wants_requests and kills_survivors
        try:
            with self._start.measurement.not_needed() if is_unmeasured else contextlib.nullcontext():
                result = yield
        except (session.Failed, KeyboardInterrupt, pytest.exit.Exception):
            self._refuse("some tests could not be collected" if history.collection_failed else None)
            raise
        if flag := next(
            (f for name, f in _RUNNING_NO_TESTS.items() if self._config.getoption(name, None)), None
        ):
            generation.refuse(f"Nothing was generated, since {flag} runs no test.")
            return result
        if self._gaps_come_from_this_run and (why := history.why_partial(self._typed)):
            if not (self._is_explicit or (self._settings.dry_run and not self._settings.check)):
                self._refuse(why)
                return result
            generation.note(f"Tested code may look untested, since {why}.")
        if history.left_out:
            file = self._settings.coverage_file
            reason = f"the gaps come from {file.name}" if file else "they cannot reach the selected code"
            generation.note(f"{counted(len(history.left_out), 'test')} of yours did not run: {reason}.")
        if self._reader:
            generation.read(self._codebase(), self._reader, history.failed)
            return result
        generation.may_change([*history.test_files, *self._written_files])
        generation.run(self._codebase())
        generation.note(*self._executor.notes)
        if generation.report.outcome.stopped is Stop.INTERRUPTED:
            raise session.Interrupted("llmgen was stopped")
        self._late.run_files([self._settings.root / name for name in history.deferred])
        return result

    @property
    def _written_files(self) -> list[Path]:
        return [path for ledger in self._ledgers for path in ledger.files()]

    @property
    def _gaps_come_from_this_run(self) -> bool:
        return self._codebase().uses_pytest_suite and not (self._settings.coverage_file or self._is_upkeep)

    def _refuse(self, why: str | None) -> None:
        what = "checked" if self._settings.check else "generated"
        if why is None or self._is_explicit:
            message = f"Nothing was {what}, since the test run stopped early."
        else:
            message = (
                f"Nothing was {what}: {why}, so tested code would look untested.\n"
                "Run the whole suite, or name the code with --llmgen-source, -target or -diff."
            )
        # A check that was not made must not pass.
        (self._generation.fail if self._settings.check else self._generation.refuse)(message)
        if self._history.collection_failed and any(ledger.tests for ledger in self._ledgers):
            self._generation.find_orphans(self._codebase())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._reader:
            self._reader.error = self._generation.report.outcome.error
            return
        self._generation.tell(regressions=self._regressions())
        for path in self._settings.reports:
            self._write_report(path)
        report = self._generation.report
        findings = self._settings.fail_on_findings and report.outcome.findings
        changes = self._settings.fail_on_changes and compares(self._settings) and not report.is_unchanged
        if (
            report.outcome.error or findings or changes or report.untested
        ) and session.exitstatus in _WOULD_PASS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._needed_no_test:
            session.exitstatus = pytest.ExitCode.OK

    @property
    def _needed_no_test(self) -> bool:
        if self._opened is None or self._generation.report.refusal:
            return False
        is_elsewhere = not self._opened.uses_pytest_suite
        is_a_check = self._settings.check or self._settings.fail_on_changes
        return is_elsewhere or self._is_upkeep or is_a_check or bool(self._history.left_out)

    def _regressions(self) -> tuple[str, ...]:
        """The failures among the tests that earlier runs wrote to pass."""
        written = {
            Path(os.path.relpath(ledger.folder / key, self._settings.root)).as_posix()
            for ledger in self._ledgers
            for key, test in ledger.tests.items()
            if not test.may_fail
        }
        return tuple(nodeid for nodeid in self._history.failed if nodeid.partition("[")[0] in written)

    def _write_report(self, path: Path) -> None:
        from pytest_llmgen._report.formats import FORMATS

        try:
            with without_warnings(), self._start.measurement.paused():
                write_atomically(path, FORMATS[path.suffix.lower()](self._generation.report))
        except OSError as error:
            self._generation.fail(f"cannot write the report {path}: {error.strerror}")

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
