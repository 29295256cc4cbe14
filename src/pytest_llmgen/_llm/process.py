"""The parent's end of a model's process. `channel.py` is the other end.

A model's libraries are slow to import, large, and change the environment, warnings and logging. In a process
of their own they touch nothing in the user's pytest, and a request in flight can be ended at once.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import IO, Any

from pytest_llmgen._core.errors import ContextTooLong, Declined, LlmgenError, ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._core.secrets.credentials import secrets_in
from pytest_llmgen._core.secrets.masking import redact

_ERRORS = {error.__name__: error for error in (ContextTooLong, ModelUnusable, RequestFailed)}
_NOT_INHERITED = ("COVERAGE_", "COV_CORE_", "PYTHONWARNINGS", "PYTHONDEVMODE", "PYTHONINSPECT")
CLOSED = "the model was closed"


def inherited_environment() -> dict[str, str]:
    """Ours, without what would measure or disturb a model's process."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}


class ModelProcess:
    def __init__(
        self, module: str, config: dict[str, Any], command_for: Callable[[str], list[str]] | None = None
    ) -> None:
        """`command_for` says how to run the module, if not with this environment's packages."""
        ordinary = [sys.executable, "-P", "-W", "ignore", "-m", module]
        self._command = command_for(module) if command_for else ordinary
        self._config = config
        # Taken now, before the user's tests can change them.
        self._environ = inherited_environment()
        self._folder = os.getcwd()
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._pending: dict[int, Future[Any]] = {}
        self._resources = contextlib.ExitStack()
        self._child: subprocess.Popen[bytes] | None = None
        self._reader: threading.Thread | None = None
        self._ended: tuple[type[LlmgenError], str] | None = None

    def start(self) -> None:
        """Starts no thread here, because the user's tests may fork or count threads."""
        with self._lock:
            if self._child is not None or self._ended:
                return
            self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            child = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=self._environ,
                cwd=self._folder,
                # Ctrl-C is the parent's to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self._child = self._resources.enter_context(child)
            self._send(self._config)

    def ask(self, question: dict[str, Any]) -> Any:
        self.start()
        answer: Future[Any] = Future()
        with self._lock:
            if self._ended:
                raise self._ended[0](self._ended[1])
            assert self._child is not None
            if self._reader is None:
                self._reader = threading.Thread(target=self._read, args=[self._child.stdout], daemon=True)
                self._reader.start()
            number = next(self._ids)
            self._pending[number] = answer
            self._send({"id": number, "terminal": os.isatty(2), **question})
        return answer.result()

    def complete(self, request: Request) -> Reply:
        reply = self.ask({"request": dataclasses.asdict(request)})
        return Reply(reply["text"], reply["cut_off"], Usage(**reply["usage"]))

    def close(self) -> None:
        self._end(RequestFailed, CLOSED)
        if self._child is not None:
            self._child.kill()
        if self._reader is not None:
            self._reader.join()
        with contextlib.suppress(OSError):
            self._resources.close()

    def _send(self, message: dict[str, Any]) -> None:
        assert self._child is not None and self._child.stdin is not None
        # If the child is dead, the reader says why.
        with contextlib.suppress(OSError):
            self._child.stdin.write(json.dumps(message).encode() + b"\n")
            self._child.stdin.flush()

    def _read(self, answers: IO[bytes]) -> None:
        for line in answers:
            try:
                message = json.loads(line)
            except ValueError:
                # Printed while the interpreter started, or cut short by the child's death.
                continue
            match message:
                case {"progress": text}:
                    with contextlib.suppress(OSError, ValueError):
                        print(text, end="", file=sys.stderr, flush=True)
                case {"id": number, "error": kind, "message": text}:
                    if waiting := self._pending.pop(number, None):
                        waiting.set_exception(_ERRORS[kind](text))
                case {"id": number, "declined": text, "usage": usage}:
                    if waiting := self._pending.pop(number, None):
                        waiting.set_exception(Declined(text, usage and Usage(**usage)))
                case {"id": number, "answer": answer}:
                    if waiting := self._pending.pop(number, None):
                        waiting.set_result(answer)
        self._end(ModelUnusable, self._cause_of_death())

    def _cause_of_death(self) -> str:
        assert self._child is not None
        code = self._child.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = redact(last_words, secrets_in(self._environ, self._config.get("api_base")))
        if code < 0:
            cause = f"killed by signal {-code}; is memory short?"
        return f"the model's process ended: {cause or f'exit code {code}'}"

    def _end(self, error: type[LlmgenError], message: str) -> None:
        with self._lock:
            self._ended = self._ended or (error, message)
            for number in list(self._pending):
                if waiting := self._pending.pop(number, None):
                    waiting.set_exception(self._ended[0](self._ended[1]))
