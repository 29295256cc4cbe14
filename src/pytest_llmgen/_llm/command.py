"""A model behind any program that reads a prompt on standard input and writes the reply."""

import contextlib
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from pytest_llmgen._core.errors import ModelUnusable, RequestFailed, SettingsError
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._core.secrets.credentials import is_credential, secrets_in
from pytest_llmgen._core.secrets.masking import MASK, mask_secrets, redact
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._llm.process import CLOSED, inherited_environment
from pytest_llmgen._llm.repetition import before_repetition
from pytest_llmgen._llm.reply_limit import MAX_REPLY_CHARACTERS, TOO_LARGE

PREFIX = "command:"

# Each is a whole program, and we cannot see a rate limit to back off from.
_CONCURRENCY = 4
_CHECK_SECONDS = 0.05
# For both streams together. Progress bars are wordy.
_MAX_OUTPUT_BYTES = 32_000_000
# A traceback ends with its cause.
_ERROR_LINES = 3


class CommandModel:
    def __init__(self, settings: Settings, small: bool) -> None:
        words = _split(settings.model.removeprefix(PREFIX))
        # Taken now, before the user's tests can change it.
        self._environ = inherited_environment()
        self._secrets = _credentials_among(words) + secrets_in(self._environ, None)
        self._command = [_program(words[0], settings.root)]
        self._command += [_argument(word, settings.root) for word in words[1:]]
        self._program = Path(words[0]).name
        self._timeout = settings.request_timeout
        self._closed = threading.Event()
        # The name goes into reports, and into the ledger, which is committed.
        self.name = mask_secrets(settings.model)
        for secret in self._secrets:
            self.name = self.name.replace(secret, MASK)
        self.destination = f"the program {self._program}"
        self.small = small
        self.concurrency = settings.concurrency or _CONCURRENCY

    def start(self) -> None:
        pass

    def price(self, prompt_tokens: int, completion_tokens: int) -> None:
        return None

    def complete(self, request: Request) -> Reply:
        prompt = "\n\n".join(message.content for message in request.messages) + "\n"
        try:
            text = self._run(prompt)
        except OSError as error:
            raise ModelUnusable(f"cannot run {self._program}: {error.strerror or error}") from None
        if len(text) > MAX_REPLY_CHARACTERS:
            raise RequestFailed(TOO_LARGE)
        usage = Usage(1, count_tokens(prompt), count_tokens(text), None)
        if request.stop_on_repeat and (kept := before_repetition(text)) is not None:
            return Reply(kept, True, usage)
        return Reply(text, False, usage)

    def close(self) -> None:
        self._closed.set()

    def _run(self, prompt: str) -> str:
        if self._closed.is_set():
            raise RequestFailed(CLOSED)
        # Files, since a pipe blocks if the program reads only some of it, or leaves a child that holds it.
        with (
            tempfile.TemporaryDirectory(prefix="llmgen-command-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            stdin.write(prompt.encode(errors="backslashreplace"))
            stdin.seek(0)
            child = subprocess.Popen(
                self._command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=self._environ | {"PWD": folder},
                # Ctrl-C is ours to handle, and its children must end with it.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            try:
                problem = self._wait(child, stdout, stderr)
            finally:
                if child.returncode is None:
                    _kill(child)
            text, errors = _text_of(stdout), _text_of(stderr)
        if problem is None and text.strip():
            return text
        said = self._last_words(errors.strip() or text)
        raise RequestFailed(f"{self._program} {problem or 'wrote no reply'}" + (f": {said}" if said else ""))

    def _wait(self, child: "subprocess.Popen[bytes]", *outputs: IO[bytes]) -> str | None:
        """What went wrong, if anything did."""
        deadline = time.monotonic() + self._timeout
        while child.poll() is None:
            if self._closed.wait(_CHECK_SECONDS):
                raise RequestFailed(CLOSED)
            if sum(os.fstat(output.fileno()).st_size for output in outputs) > _MAX_OUTPUT_BYTES:
                raise RequestFailed(TOO_LARGE)
            if time.monotonic() > deadline:
                return f"did not end within {self._timeout:g} s (--llmgen-request-timeout)"
        if child.returncode < 0:
            return f"was killed by signal {-child.returncode}"
        return f"ended with exit code {child.returncode}" if child.returncode else None

    def _last_words(self, text: str) -> str:
        """As many of the last lines as can be shown whole, and at least the last."""
        lines = text.strip().splitlines()[-_ERROR_LINES:]
        while (said := redact("\n".join(lines), self._secrets)).endswith("...") and len(lines) > 1:
            del lines[0]
        return said


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # there, a backslash separates folders
    try:
        words = list(lexer)
    except ValueError as error:
        raise SettingsError(f"--llmgen-model: cannot read the command line: {str(error).lower()}") from None
    if not words or not words[0]:
        raise SettingsError(f'--llmgen-model: name a program, as in "{PREFIX}llm -m NAME"')
    return words


def _program(word: str, root: Path) -> str:
    is_path = bool(os.path.dirname(word))
    if found := shutil.which(root / os.path.expanduser(word) if is_path else word):
        return os.path.abspath(found)
    where = f"no executable file in {root}" if is_path else "not on the PATH"
    # Only its name: `KEY=value program` is a mistake that people make.
    raise SettingsError(f"--llmgen-model: the program {word.partition('=')[0]} is {where}; no shell is used")


def _argument(word: str, root: Path) -> str:
    """The program runs in an empty folder, where `python ask.py` would not find its script."""
    path = os.path.join(root, os.path.expanduser(word))
    looks_like_a_path = "." in word or bool(os.path.dirname(word))
    return path if looks_like_a_path and os.path.isfile(path) else word


def _credentials_among(words: list[str]) -> list[str]:
    """The values in `--key VALUE` and `--api-key=VALUE`."""
    pairs = [(flag, value) for flag, value in itertools.pairwise(words) if flag.startswith("-")]
    pairs += [(name, value) for name, _, value in (word.partition("=") for word in words)]
    return [value for name, value in pairs if is_credential(name, value)]


def _text_of(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read(_MAX_OUTPUT_BYTES).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _kill(child: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
