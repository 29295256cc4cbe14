"""The HTTP client of OpenAI-protocol requests. It tells when a request has left, and bounds the answer."""

import threading
from collections.abc import Iterator
from typing import Any

import httpx

from pytest_llmgen._core.errors import RequestFailed
from pytest_llmgen._llm.reply_limit import TOO_LARGE

# A streamed token comes wrapped in some 200 bytes.
_MAX_RESPONSE_BYTES = 32_000_000


class Wire(threading.local):
    """The state of this thread's attempt."""

    sent: threading.Event | None = None
    response: httpx.Response | None = None

    def client(self) -> httpx.Client:
        return httpx.Client(
            follow_redirects=True,
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )

    def hang_up(self) -> None:
        """Makes the server stop generating."""
        if self.response is not None:
            self.response.close()

    def _on_request(self, request: httpx.Request) -> None:
        request.extensions["trace"] = self._on_trace

    def _on_trace(self, event: str, _: dict[str, Any]) -> None:
        if self.sent is not None and event.endswith(("send_request_body.complete", ".failed")):
            self.sent.set()

    def _on_response(self, response: httpx.Response) -> None:
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _BoundedStream(response.stream)
        self.response = response


class _BoundedStream(httpx.SyncByteStream):
    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > _MAX_RESPONSE_BYTES:
                raise RequestFailed(TOO_LARGE)
            yield chunk

    def close(self) -> None:
        self._stream.close()
