"""The embedded model's process."""

import contextlib
import io
import os
from typing import TYPE_CHECKING

from pytest_llmgen._core.errors import LlmgenError, ModelUnusable
from pytest_llmgen._core.secrets.credentials import secrets_in
from pytest_llmgen._core.secrets.masking import redact
from pytest_llmgen._llm.channel import Channel

if TYPE_CHECKING:
    from pytest_llmgen._llm.embedded.scheduler import Scheduler


class _UsersStderr(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def write(self, text: str) -> int:
        self._channel.show(text)
        return len(text)

    def isatty(self) -> bool:
        return self._channel.terminal


def main() -> None:
    channel = Channel()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    try:
        scheduler = _load(channel)
    except Exception as error:  # The hub, the disk and the runtime each have errors of their own.
        cause = redact(f"{type(error).__name__}: {error}", secrets_in(os.environ, None))
        if not isinstance(error, LlmgenError):
            error = ModelUnusable(f"cannot load {channel.config['source']}: {cause}")
        while True:
            channel.answer(channel.receive()[0], error)
    while True:
        while scheduler.idle or (scheduler.has_room and channel.has_question):
            number, request = channel.receive()
            assert request is not None
            try:
                scheduler.add(number, request)
            except LlmgenError as error:
                channel.answer(number, error)

        for number, reply in scheduler.step().items():
            channel.answer(number, reply)


def _load(channel: Channel) -> "Scheduler":
    from pytest_llmgen._llm.embedded.scheduler import Scheduler
    from pytest_llmgen._llm.embedded.store import converted_folder, prepare

    source = channel.config["source"]
    if not converted_folder(source).exists():
        # A run without gaps needs no download, and until now nobody would see its progress.
        channel.wait_for_question()
    with contextlib.redirect_stderr(_UsersStderr(channel)):
        folder = prepare(source)
    return Scheduler(folder, channel.config["concurrency"])


if __name__ == "__main__":
    main()
