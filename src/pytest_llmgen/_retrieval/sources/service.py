"""Requests to a web service, one at a time, with the waits that it asks for."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import httpx

from pytest_llmgen._core.secrets.masking import redact
from pytest_llmgen._report.text import duration
from pytest_llmgen._retrieval.records import RetrievalError

_ATTEMPTS = 5
_TIMEOUT_SECONDS = 60
_QUIET_SECONDS = 5


@dataclass(frozen=True)
class Manners:
    """How a fetch deals with its user."""

    longest_wait: float
    say: Callable[[str], None]
    skipped: Callable[[str], None]
    advance: Callable[[], object]


@dataclass(frozen=True)
class Again:
    """A request is worth repeating."""

    cause: str
    seconds: float


class Service:
    def __init__(
        self, name: str, url: str, secret: str, headers: Mapping[str, str], manners: Manners
    ) -> None:
        self.name, self._secrets, self._manners = name, [secret] if secret else [], manners
        try:
            self.url = httpx.URL(url.strip().rstrip("/") + "/")
        except httpx.InvalidURL:
            self.url = httpx.URL()
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise RetrievalError(f"the address of {name}'s API must be an http:// or https:// URL")
        if not (secret.isascii() and secret.isprintable()):
            raise RetrievalError(f"the token for {name} holds a character that no token has")
        self._client = httpx.Client(
            base_url=self.url,
            headers={"User-Agent": f"pytest-llmgen/{version('pytest-llmgen')}", **headers},
            timeout=_TIMEOUT_SECONDS,
            follow_redirects=True,
        )

    def close(self) -> None:
        self._client.close()

    def get(
        self, url: str, query: Mapping[str, Any] | None, judge: Callable[[httpx.Response, int], Again | None]
    ) -> httpx.Response:
        """`judge` gets each response, and how many attempts have failed before it."""
        for failures in range(_ATTEMPTS):
            try:
                response = self._client.get(url, params=query)
            except httpx.RequestError as error:
                again = Again(f"cannot reach {self.url.host} ({error or type(error).__name__})", 2**failures)
            else:
                busy = (
                    Again(f"status {response.status_code}", 2**failures) if response.is_server_error else None
                )
                if (verdict := judge(response, failures) or busy) is None:
                    return response
                again = verdict
            if failures + 1 < _ATTEMPTS:
                self.wait(again)
        raise self.error(f"{again.cause}, {_ATTEMPTS} times in a row")

    def wait(self, again: Again) -> None:
        if again.seconds > self._manners.longest_wait:
            raise self.error(f"{again.cause}; the wait of {duration(again.seconds)} is over --max-wait")
        if again.seconds > _QUIET_SECONDS:
            cause = redact(again.cause, self._secrets)
            self._manners.say(f"{self.name}: {cause}; waiting {duration(again.seconds)}")
        time.sleep(max(again.seconds, 0))

    def error(self, cause: str) -> RetrievalError:
        return RetrievalError(f"{self.name}: {redact(cause, self._secrets)}")


def body_of(response: httpx.Response) -> Any:
    """None where it is not JSON, such as a proxy's page."""
    try:
        return response.json()
    except ValueError:
        return None
