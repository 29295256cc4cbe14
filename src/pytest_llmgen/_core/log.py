"""The log of `--llmgen-log`: stages, requests, replies, verdicts and tracebacks, without secrets.

We run inside the user's process, where logging belongs to the project. So our logger stands outside the tree
of `logging.getLogger`: no record reaches the project's handlers or pytest's, and neither `dictConfig` nor
`logging.disable` can silence it.
"""

import contextlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

from pytest_llmgen._core.secrets import MASK, mask_secrets
from pytest_llmgen._core.secrets.credentials import secrets_in

HOW_TO_LOG = "run again with --llmgen-log=FILE for the details"

_TITLE = "pytest-llmgen log"
# A shorter value of an ordinary variable, such as "true" or "main", is part of too much innocent text.
_SHORTEST_VALUE = 8
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Logger(logging.Logger):
    def isEnabledFor(self, level: int) -> bool:
        return bool(self.handlers)

    def makeRecord(self, *args: Any, **_: Any) -> logging.LogRecord:
        """Not by the project's record factory, which would see our text, and may fail outside a request."""
        name, level, path, line, message, arguments, error = args[:7]
        return logging.LogRecord(name, level, path, line, message, arguments, error)


log = _Logger("pytest_llmgen")


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Replaces an earlier log, but no other file. Raises OSError where it cannot begin."""
    if _holds_something_else(path):
        raise FileExistsError("it exists and is no log of pytest-llmgen; name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    stream = path.open("w", encoding="utf-8", errors="backslashreplace")
    # Not a FileHandler: `dictConfig` closes every handler, and a closed StreamHandler still writes.
    handler = _Handler(stream)
    handler.setFormatter(_Formatter())
    try:
        print(f"{_TITLE}: {_versions()}", file=stream, flush=True)
        log.addHandler(handler)
        yield
    finally:
        log.removeHandler(handler)
        handler.close()
        with contextlib.suppress(OSError):
            stream.close()


def _holds_something_else(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(len(_TITLE)) not in ("", _TITLE)


def _versions() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("pytest-llmgen", "pytest", "coverage"))
    return f"{packages}, Python {sys.version.split()[0]} on {sys.platform}"


class _Handler(logging.StreamHandler[TextIO]):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk must not end the run. The inherited method would print the record unmasked."""
        log.removeHandler(self)
        print(f"llmgen: the log ends early: {sys.exception()}", file=sys.stderr)


class _Formatter(logging.Formatter):
    """Only a record's first line begins at the margin, so that a reply cannot pass for a record."""

    def __init__(self) -> None:
        super().__init__()
        # All values that a variable has had: the project may load some, or remove some, at any time.
        self._variables = set(os.environ.items())
        self._stand_ins = self._find_stand_ins()

    def format(self, record: logging.LogRecord) -> str:
        text = mask_secrets(self._without_environment(super().format(record)))
        text = _CONTROL_CHARACTER.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
        return f"{self.formatTime(record)} {record.levelname} " + text.rstrip().replace("\n", "\n    ")

    def _without_environment(self, text: str) -> str:
        if new := os.environ.copy().items() - self._variables:
            self._variables |= new
            self._stand_ins = self._find_stand_ins()
        present = sorted((value for value in self._stand_ins if value in text), key=len, reverse=True)
        if not present:
            return text
        return re.sub("|".join(map(re.escape, present)), lambda found: self._stand_ins[found[0]], text)

    def _find_stand_ins(self) -> dict[str, str]:
        """By value. An ordinary variable leaves its name, so that a path in a traceback can still be read."""
        stand_ins: dict[str, str] = {}
        for name, value in sorted(self._variables):
            if len(value.strip()) >= _SHORTEST_VALUE:
                stand_ins.setdefault(value.strip(), f"${{{name}}}")
            for secret in secrets_in({name: value}, None):
                stand_ins[secret] = MASK
        return stand_ins
