"""What the user sees, and is asked, while we work."""

import shutil
import sys
import time

import pytest

from pytest_llmgen._core.records import Usage
from pytest_llmgen._engine.model import Model
from pytest_llmgen._report.text import counted, printable, spending

# A log gets a line this often, so that a long run is seen to be alive without flooding it.
_LOG_SECONDS = 30.0


class Console:
    """Also the engine's `progress`."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._stage = ""
        self._done = self._total = 0
        self._logged_at = time.monotonic()
        self._live_width = 0

    def say(self, text: str) -> None:
        """A line that is shown even under -q."""
        self.clear()
        if reporter := self._reporter:
            reporter.write(printable(text) + "\n", flush=True)
        else:
            print(printable(text), file=sys.stderr)

    def erase_progress(self) -> None:
        if self._live_width:
            print("\r" + " " * self._live_width, end="\r", flush=True)
            self._live_width = 0

    def clear(self) -> None:
        """Leave the cursor at the start of an empty line."""
        self.erase_progress()
        if reporter := self._reporter:
            reporter.ensure_newline()
            if self._config.get_terminal_writer().width_of_current_line:
                reporter.line("")

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]") in ("y", "yes")

    def ask(self, question: str) -> str | None:
        """In lower case; None at the end of the input."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        self.clear()
        if capture:
            capture.suspend_global_capture(in_=True)
        try:
            return input(f"{printable(question)} ").strip().lower()
        except EOFError:
            return None
        finally:
            if capture:
                capture.resume_global_capture()
                capture.suspend_global_capture()

    def sending(self, model: Model) -> None:
        self.say(f"llmgen: asking {model.name}; code is sent to {model.destination}")

    def stage(self, name: str, total: int) -> None:
        self._stage, self._done, self._total = name, 0, total
        self._show(f"llmgen: {name} 0/{total}", "")

    def advance(self, target: str, usage: Usage, proved: int) -> None:
        self._done += 1
        spent = f", {spending(usage)}" if usage.requests else ""
        line = f"llmgen: {self._stage} {self._done}/{self._total}, {counted(proved, 'test')} proved{spent}"
        self._show(line, target)

    def _show(self, line: str, target: str) -> None:
        if self._reporter and sys.stdout.isatty():
            self.clear()
            live = " ".join(printable(f"{line}  {target}").split())[: shutil.get_terminal_size().columns - 1]
            print(live, end="", flush=True)
            self._live_width = len(live)
            return
        finished = self._done == self._total > 0
        overdue = time.monotonic() - self._logged_at >= _LOG_SECONDS
        if overdue or (finished and self._reporter and self._config.get_verbosity() >= 0):
            self._logged_at = time.monotonic()
            self.say(line)

    @property
    def _reporter(self) -> pytest.TerminalReporter | None:
        return self._config.pluginmanager.get_plugin("terminalreporter")
