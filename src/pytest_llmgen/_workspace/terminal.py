"""What `llmgen watch` needs from a terminal: a few lines that are redrawn in place, and single keys."""

import contextlib
import itertools
import os
import select
import shutil
import sys
import time
from collections.abc import Iterator, Sequence

from pytest_llmgen._report.summary import Line
from pytest_llmgen._report.text import clipped, printable

PENDING = "..."
"""After a label, in place of an answer that is still to come."""

_COLOURS = {"red": 31, "green": 32, "yellow": 33}


class Terminal:
    """Elsewhere, as in a log, each line is printed once it is known, and there are no keys."""

    def __init__(self) -> None:
        self._redraws = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.has_keys = sys.platform != "win32" and sys.stdin.isatty()
        self._height = 0

    def show(self, lines: Sequence[Line], *, is_finished: bool) -> None:
        if not self._redraws:
            self._append([line.text for line in lines], is_finished=is_finished)
            return
        # A line that wrapped or scrolled away could not be drawn over.
        width, height = shutil.get_terminal_size()
        lines = [*lines[:-1][: max(height - 2, 1)], lines[-1]]
        text = "".join(f"{_painted(line, width - 1)}\n" for line in lines)
        back = f"\x1b[{self._height}A" if self._height else ""
        print(f"{back}\r\x1b[J\x1b[?7l{text}\x1b[?7h", end="", flush=True)
        self._height = len(lines)

    def _append(self, texts: list[str], *, is_finished: bool) -> None:
        known = [*texts, ""]
        if not is_finished:
            known = list(itertools.takewhile(lambda text: text.split()[1:] != [PENDING], texts[:-1]))
        for text in known[self._height :]:
            print(printable(text), flush=True)
        self._height = 0 if is_finished else len(known)

    def move_on(self) -> None:
        """What is on the screen stays, and the next view begins below it."""
        self._height = 0

    @contextlib.contextmanager
    def reading_keys(self) -> Iterator[None]:
        if sys.platform == "win32" or not self.has_keys:
            yield
            return
        import termios
        import tty

        settings = termios.tcgetattr(0)
        try:
            tty.setcbreak(0, termios.TCSANOW)
            yield
        finally:
            with contextlib.suppress(termios.error):  # the terminal has been closed
                termios.tcsetattr(0, termios.TCSANOW, settings)

    def key(self, seconds: float) -> str:
        """Empty if none is pressed in that time. A closed terminal presses `q`."""
        if not self.has_keys:
            time.sleep(seconds)
        elif select.select([0], [], [], seconds)[0]:
            with contextlib.suppress(OSError):
                # All at once, so that the letter in an arrow key's sequence is not taken for a key.
                return os.read(0, 64).decode(errors="replace")[:1].lower() or "q"
            return "q"
        return ""


def _painted(line: Line, width: int) -> str:
    text = clipped(printable(line.text).replace("\n", " ").replace("\t", " "), max(width, 4))
    if line.tone and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_COLOURS[line.tone]}m{text}\x1b[0m"
    return text
