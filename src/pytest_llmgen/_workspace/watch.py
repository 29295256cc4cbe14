"""`llmgen watch`: after each save, red or green, what is untested, and what has changed in behaviour.

A turn gives these answers, the quickest first. A save of Python code, or a key, cancels the turn that is
under way. Whatever goes wrong in a turn is shown, and the next save starts another.
"""

import contextlib
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.log import log
from pytest_llmgen._python.source.parsing import Unreadable, check_compiles, read_source
from pytest_llmgen._report.summary import Line
from pytest_llmgen._report.text import printable
from pytest_llmgen._workspace.commands import opened
from pytest_llmgen._workspace.files import State, edited
from pytest_llmgen._workspace.launcher import Cancelled
from pytest_llmgen._workspace.readings import merge_base
from pytest_llmgen._workspace.saves import Saves
from pytest_llmgen._workspace.terminal import Terminal
from pytest_llmgen._workspace.view import KEYS, View

_IDLE_SECONDS = 0.02
_GENERATE, _REVIEW, _DETAILS, _QUIT, _RUN_ALL = "g", "r", "d", "q", "\n"
# A file that is not Python, and changes during this many more turns in a row, is written by a program.
_REPEATS = 2
_PARTS = ("tests", "untested", "changed")


class Watch:
    def __init__(self, options: Sequence[str], reference: str | None) -> None:
        self._options, self._given_reference = options, reference
        self._terminal = Terminal()
        self._view = View(_PARTS)
        self._key = ""
        self._state: State = {}
        """At the start of the last turn."""
        self._base = b""
        self._is_due = True
        self._repeats = 0
        self._restless: set[str] = set()
        """Files such as a log, which would start one turn after another."""

    def run(self) -> None:
        with opened(self._options, is_cancelled=self._is_cancelled) as self._workspace:
            self._saves = Saves(self._workspace.root)
            try:
                while (key := self._watch_until_a_key()) != _QUIT:
                    if key == _RUN_ALL:
                        self._workspace.close()
                        self._restless.clear()
                    else:
                        self._generate(review=key == _REVIEW)
                    self._is_due = True
            finally:
                self._saves.close()

    def _watch_until_a_key(self) -> str:
        self._key = ""
        with self._terminal.reading_keys():
            while not self._key:
                if self._is_due:
                    self._turn()
                elif self._saves.take() is not None:
                    self._is_due = bool(self._edits()) or self._base != self._merge_base()
                else:
                    self._read_key(_IDLE_SECONDS)
        return self._key

    def _turn(self) -> None:
        before, self._state, self._base = self._state, self._workspace.state(), self._merge_base()
        self._view = View(_PARTS)
        self._show()
        try:
            self._answer(edited(before, self._state) if before else ())
        except Cancelled:
            return
        if self._saves.root != self._workspace.root:
            self._saves.close()
            self._saves = Saves(self._workspace.root)
        edits = self._edits()
        is_code = any(path.endswith(".py") for path in edits) or self._base != self._merge_base()
        self._repeats = self._repeats + 1 if edits and not is_code else 0
        if self._repeats > _REPEATS:
            self._restless |= edits
            edits, self._repeats = set(), 0
        self._is_due = is_code or bool(edits)
        if not self._is_due:
            if self._restless:
                names = [*map(self._shown, sorted(self._restless))]
                self._view.tell("unwatched", "these change during every run; Enter watches them again", names)
            self._show(is_finished=True)

    def _answer(self, edits: Collection[str]) -> None:
        workspace, view, reference = self._workspace, self._view, self._reference
        for path in sorted(path for path in edits if path.endswith(".py") and path in self._state):
            try:
                check_compiles(read_source(Path(path)))
            except Unreadable as error:
                view.give_up("tests", "not run", f"{self._shown(path)}: {error}")
                return
        steps: dict[str, Callable[[], None]] = {
            "tests": lambda: view.tests(workspace.run_tests()),
            "untested": lambda: view.gaps(workspace.gaps(diff=reference), reference),
            "changed": lambda: view.changes(workspace.changes(reference) if reference else None, reference),
        }
        for label, step in steps.items():
            try:
                step()
            except Cancelled:
                raise
            except Exception as error:  # a file that changes in mid-run can cause any
                log.exception("a turn ended early")
                message = str(error) if isinstance(error, LlmgenError) else repr(error)
                view.give_up(label, "red: pytest cannot run" if label == "tests" else "not known", message)
                return
            self._show()

    def _generate(self, *, review: bool) -> None:
        self._terminal.move_on()
        try:
            with contextlib.suppress(KeyboardInterrupt):
                self._workspace.generate(diff=self._reference, review=review, at_terminal=True)
        except LlmgenError as error:
            print(printable(f"llmgen: {error}"))
        print(flush=True)

    def _is_cancelled(self) -> bool:
        self._read_key(0)
        # Not for other files, or new ones, which the running tests may have written.
        versions = {path: self._state.get(path) for path in self._saves.take() or ()}
        code = {path: each.content for path, each in versions.items() if each and each.content is not None}
        return bool(self._key) or any(content != _content(path) for path, content in code.items())

    def _read_key(self, seconds: float) -> None:
        key = self._terminal.key(seconds).replace("\r", _RUN_ALL)
        if key == _DETAILS:
            lines = (line.text for line in self._view.lines(in_full=True))
            print(printable("\n".join(["", self._view.output.strip(), *lines, ""])), flush=True)
            self._terminal.move_on()
            self._show(is_finished=not self._is_due)
        elif key in (_GENERATE, _REVIEW, _QUIT, _RUN_ALL):
            self._key = key

    def _show(self, *, is_finished: bool = False) -> None:
        keys = KEYS if self._terminal.has_keys else "Ctrl-C quits"
        footer = Line(f"{'watching' if is_finished else 'working':<10}{keys}")
        self._terminal.show([*self._view.lines(), footer], is_finished=is_finished)

    @property
    def _reference(self) -> str | None:
        """Before the first commit, and without git, the whole project counts."""
        return self._given_reference or ("HEAD" if self._base else None)

    def _merge_base(self) -> bytes:
        return merge_base(self._workspace.root, self._given_reference or "HEAD")

    def _edits(self) -> set[str]:
        return edited(self._state, self._workspace.state()) - self._restless

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._workspace.root)


def _content(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except OSError:
        return None
