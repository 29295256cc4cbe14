"""What a server said about a request that it did not serve.

It is read from the HTTP response where there is one. litellm's own errors change the status (Anthropic's 529
becomes 500, Groq's 413 becomes 429), and leave out parts of the body.
"""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_LITELLM_PREFIXES = re.compile(r"^((litellm\.)?\w*(Error|Exception|Timeout)\w*(: | - ))+")
_LITELLM_APPENDIX = re.compile(r"\nTraceback| Original exception: ")
# More than any error needs. A proxy may answer with a whole web page.
_LONGEST_BODY = 20_000

_SECONDS_IN = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|h|m|s)", re.ASCII)
# Google's `"retryDelay": "47s"` and "retry in 47.1s"; OpenAI's and Groq's "try again in 1m2.5s".
_STATED_WAIT = re.compile(rf"(?:retryDelay\W+|(?:retry|try again) in )((?:{_DURATION_PART.pattern})+)\b")


@dataclass(frozen=True)
class Complaint:
    status: int | None
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)
    """By their names in lower case."""

    @classmethod
    def behind(cls, error: BaseException) -> "Complaint":
        for cause in reversed(list(causes_of(error))):
            # By name, because litellm's providers use several HTTP libraries.
            if type(cause).__name__ == "HTTPStatusError":
                response: Any = getattr(cause, "response", None)
                with contextlib.suppress(RuntimeError):  # the body of a stream that was not read
                    return cls(response.status_code, response.text[:_LONGEST_BODY], dict(response.headers))
        # The error came in the middle of a stream, or with the status 200, or is litellm's own.
        words = _LITELLM_APPENDIX.split(_LITELLM_PREFIXES.sub("", str(error)))[0]
        headers = getattr(error, "litellm_response_headers", None) or {}
        return cls(getattr(error, "status_code", None), words[:_LONGEST_BODY], dict(headers))

    @property
    def message(self) -> str:
        """The part of the body that is meant for people."""
        try:
            message = _message_in(json.loads(self.body))
        except (ValueError, RecursionError):
            message = ""
        return message or self.body.strip() or f"status {self.status}"

    @property
    def retry_after(self) -> float | None:
        """The seconds that the header of that name asks to wait."""
        value = self.headers.get("retry-after", "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII):
            return float(value)
        date = email.utils.parsedate_tz(value)
        try:
            return None if date is None else max(0.0, email.utils.mktime_tz(date) - time.time())
        except (ValueError, OverflowError):  # no such date
            return None

    @property
    def wait(self) -> float | None:
        """The seconds that a header or the body asks to wait."""
        if (seconds := self.retry_after) is not None:
            return seconds
        # Google states it twice, and rounds one of them down.
        stated = [_seconds(found[1]) for found in _STATED_WAIT.finditer(self.body)]
        return max(stated, default=0.0) or None


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error itself, then what led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _message_in(body: object) -> str:
    match body:
        case str():
            return body
        # OpenRouter's own message is "Provider returned error".
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"message": str(message)}:
            return message
        case {"error": inner} | {"detail": inner} | [inner]:
            return _message_in(inner)
    return ""


def _seconds(duration: str) -> float:
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(duration))
