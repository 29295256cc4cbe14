"""What a failed attempt means: try again, give up the request, or give up the model."""

import email.utils
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_llmgen._core.errors import ContextTooLong, LlmgenError, ModelUnusable, RequestFailed
from pytest_llmgen._core.secrets.masking import redact
from pytest_llmgen._llm.retries import ComeBackLater, RateLimited, Transient, Unreachable

_NO_QUOTA = re.compile(r"insufficient[_ ](quota|balance|credits)|credit balance is too low", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|incorrect API key", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[_ ](length|window|size)", re.IGNORECASE)
_UNKNOWN_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|model not exist", re.IGNORECASE)
_LITELLM_PREFIXES = re.compile(r"^((litellm\.)?\w*(Error|Exception|Timeout)\w*(: | - ))+")


@dataclass(frozen=True)
class Diagnosis:
    model: str
    host: str
    key_advice: str
    timeout: float
    secrets: list[str]

    def of(self, error: Exception) -> LlmgenError | Transient:
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, LlmgenError | Transient):
                return cause
        # By name, because litellm's providers use several HTTP libraries.
        kinds = {type(cause).__name__ for cause in causes}
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"}:
            return Unreachable(f"cannot reach {self.host}: {redact(str(causes[-1]), self.secrets)}")
        if kinds & {"ReadTimeout", "WriteTimeout", "APITimeoutError"}:
            return Transient(f"{self.host} sent nothing for {self.timeout:g} s")
        if kinds & {"RemoteProtocolError", "ReadError", "WriteError"}:
            return Transient(f"{self.host} dropped the connection")
        if "JSONDecodeError" in kinds and _status(error) not in range(400, 500):
            return Transient(f"{self.host} sent malformed JSON")
        return self._of_response(error, kinds)

    def _of_response(self, error: Exception, kinds: set[str]) -> LlmgenError | Transient:
        status = _status(error)
        everything = f"{error} {getattr(error, 'body', '')}"
        said = redact(_LITELLM_PREFIXES.sub("", str(error)).partition("\nTraceback")[0], self.secrets)
        if status == 402 or _NO_QUOTA.search(everything):
            return ModelUnusable(f"the account at {self.host} has no quota left: {said}")
        if status == 401 or _BAD_KEY.search(everything):
            # Servers quote parts of the key here.
            return ModelUnusable(f"{self.host} refused the key: {self.key_advice}")
        if status == 403:
            return ModelUnusable(f"{self.host} denied access to {self.model} ({said}): {self.key_advice}")
        if status in (404, 405) or _UNKNOWN_MODEL.search(everything):
            return ModelUnusable(
                f"{self.host} does not know the model {self.model}, or the URL is wrong: {said}"
            )
        if (
            status == 413
            or "ContextWindowExceededError" in kinds
            or (status == 400 and _TOO_LONG.search(said))
        ):
            return ContextTooLong(f"the prompt is too long for {self.model}: {said}")
        if kinds & {"ImportError", "ModuleNotFoundError"}:
            return ModelUnusable(f"{self.model} needs a package that is not installed: {said}")
        message = f"{self.host} {'limits the rate' if status == 429 else 'failed'}: {said}"
        if status in range(400, 500) and status not in (408, 409, 429):
            return RequestFailed(f"{self.host} refused the request: {said}")
        if (seconds := _retry_after(error)) is not None:
            return ComeBackLater(message, seconds)
        return RateLimited(message) if status in (429, 529) else Transient(message)


def _status(error: Exception) -> object:
    return getattr(error, "status_code", None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or {}
    value = str(headers.get("retry-after", "")).strip()
    if re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII):
        return float(value)
    date = email.utils.parsedate_tz(value)
    try:
        return None if date is None else max(0.0, email.utils.mktime_tz(date) - time.time())
    except (ValueError, OverflowError):  # no such date
        return None
