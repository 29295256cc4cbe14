"""The child's end of a model's process: JSON lines on the standard streams."""

import dataclasses
import json
import os
import queue
import sys
import threading
import time
from typing import Any

from pytest_llmgen._core.errors import Declined, LlmgenError
from pytest_llmgen._core.records import Message, Reply, Request

_PARENT_CHECK_SECONDS = 0.5


class Channel:
    """Open it before any slow import: from then on, this process ends with its parent."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        self._in = os.fdopen(os.dup(0), "rb")
        # Libraries print, and some would ask questions.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.terminal = False
        """Whether the user's standard error is one. Known from the first question on."""
        self._lock = threading.Lock()
        self._asked = threading.Event()
        self._inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=_watch_parent, args=[os.getppid()], daemon=True).start()
        self.config = self._inbox.get()

    @property
    def has_question(self) -> bool:
        return not self._inbox.empty()

    def wait_for_question(self) -> None:
        self._asked.wait()

    def question(self) -> dict[str, Any]:
        """The next question, as it was asked."""
        return self._inbox.get()

    def receive(self) -> tuple[int, Request | None]:
        """The next question's number, and its request. Without one, it asks for a description."""
        question = self.question()
        if (fields := question.get("request")) is None:
            return question["id"], None
        fields["targets"] = tuple(fields["targets"])
        fields["messages"] = tuple(Message(**message) for message in fields["messages"])
        return question["id"], Request(**fields)

    def answer(self, number: int, answer: Reply | LlmgenError | dict[str, Any]) -> None:
        if isinstance(answer, Declined):
            usage = answer.usage and dataclasses.asdict(answer.usage)
            self._send({"id": number, "declined": str(answer), "usage": usage})
        elif isinstance(answer, LlmgenError):
            self._send({"id": number, "error": type(answer).__name__, "message": str(answer)})
        else:
            self._send(
                {"id": number, "answer": answer if isinstance(answer, dict) else dataclasses.asdict(answer)}
            )

    def show(self, text: str) -> None:
        """Write to the user's standard error."""
        self._send({"progress": text})

    def _send(self, message: dict[str, Any]) -> None:
        with self._lock:
            self._out.write(b"\n" + json.dumps(message).encode() + b"\n")
            self._out.flush()

    def _read(self) -> None:
        try:
            for line in self._in:
                message = json.loads(line)
                self._inbox.put(message)
                if "id" in message:
                    self.terminal = message["terminal"]
                    self._asked.set()
        finally:
            os._exit(0)


def _watch_parent(parent: int) -> None:
    # The pipe alone is not enough: a process that the user's tests forked holds it open.
    while sys.platform == "win32" or os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)
