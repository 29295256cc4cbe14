"""What a failed attempt means: try again, give up the request, or give up the model.

A status alone does not tell. A spent quota comes as 400, 402, 403 or 429, and a 403 may be about one prompt.
So the words decide first. tests/llm/provider_answers.py has the answers from which they are taken.
"""

import re
from dataclasses import dataclass

from pytest_llmgen._core.errors import ContextTooLong, Declined, LlmgenError, ModelUnusable, RequestFailed
from pytest_llmgen._core.secrets.masking import redact
from pytest_llmgen._llm.complaints import Complaint, causes_of
from pytest_llmgen._llm.retries import ComeBackLater, RateLimited, Transient, Unreachable


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_MODERATED = _any_of("was flagged", r"content[_ ](management |filtering )?(policy|filter)")
_NO_QUOTA = _any_of(
    "insufficient[_ ](quota|balance|credits)",
    "credit balance is too low",
    r"reached your (\w+ )*API usage limits",
    "used all available credits",
    r"key limit exceeded",
)
_DAILY = _any_of("per[ _-]?day")
_BAD_KEY = _any_of("API_KEY_INVALID", "API key not valid", "incorrect API key")
_UNKNOWN_MODEL = _any_of("model_not_found", "(invalid|unknown) model", "model not exist")
_NO_MEMORY = _any_of("requires more system memory", "memory layout cannot be allocated", "cudaMalloc failed")
_TOO_LONG = _any_of(
    "context[_ ](length|window|size|limit)",
    "prompt is too long",
    "request too large",
    r"tokens \+ `max_new_tokens`",
)
_OVERLOADED = _any_of("overloaded")
_WORTH_A_RETRY = (408, 409, 429)


@dataclass(frozen=True)
class Diagnosis:
    model: str
    host: str
    key_advice: str
    timeout: float
    secrets: list[str]

    def of(self, error: Exception) -> LlmgenError | Transient:
        causes = list(causes_of(error))
        for cause in causes:
            if isinstance(cause, LlmgenError | Transient):
                return cause
        # By name, because litellm's providers use several HTTP libraries.
        kinds = {type(cause).__name__ for cause in causes}
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"}:
            return Unreachable(f"cannot reach {self.host}: {self.safe(str(causes[-1]))}")
        if kinds & {"ReadTimeout", "WriteTimeout", "APITimeoutError"}:
            return Transient(f"{self.host} sent nothing for {self.timeout:g} s")
        if kinds & {"RemoteProtocolError", "ReadError", "WriteError"}:
            return Transient(f"{self.host} dropped the connection")
        complaint = Complaint.behind(error)
        if "JSONDecodeError" in kinds and complaint.status not in range(400, 500):
            return Transient(f"{self.host} sent malformed JSON")
        if kinds & {"ImportError", "ModuleNotFoundError"}:
            return ModelUnusable(
                f"{self.model} needs a package that litellm lacks: {self.safe(complaint.message)}\n"
                "Install it, together with pytest-llmgen's `hosted` extra."
            )
        return self.of_complaint(complaint, too_long="ContextWindowExceededError" in kinds)

    def of_complaint(self, complaint: Complaint, *, too_long: bool = False) -> LlmgenError | Transient:
        """`too_long` is litellm's opinion. It knows that error in the words of more providers."""
        status, said = complaint.status, self.safe(complaint.message)
        is_our_fault = status in range(400, 500)
        # First, since such a body quotes the prompt, which may hold any of the other words.
        if is_our_fault and _MODERATED.search(complaint.message):
            return Declined(f"{self.host} blocked the prompt: {said}")
        if why := self._why_unusable(complaint, said):
            return ModelUnusable(why)
        if too_long or status == 413 or (is_our_fault and _TOO_LONG.search(said)):
            return ContextTooLong(f"the prompt is too long for {self.model}: {said}")
        if is_our_fault and status not in _WORTH_A_RETRY:
            return RequestFailed(f"{self.host} refused the request: {said}")
        message = f"{self.host} {'limits the rate' if status == 429 else 'failed'}: {said}"
        if (seconds := complaint.wait) is not None:
            return ComeBackLater(message, seconds)
        if status in (429, 529) or _OVERLOADED.search(complaint.body):
            return RateLimited(message)
        return Transient(message)

    def safe(self, words: str) -> str:
        """A server's words, fit to be shown."""
        return redact(words, self.secrets)

    def _why_unusable(self, complaint: Complaint, said: str) -> str | None:
        status, body = complaint.status, complaint.body
        if status == 402 or _NO_QUOTA.search(body):
            return f"the account at {self.host} has no quota left: {said}"
        # Google's body asks for a short wait even then. Groq's day is a rolling one, and its header is right.
        if status == 429 and _DAILY.search(body) and complaint.retry_after is None:
            return f"the account at {self.host} has used up its daily quota: {said}"
        if status == 401 or _BAD_KEY.search(body):
            # Servers quote parts of the key here.
            return f"{self.host} refused the key: {self.key_advice}"
        if status == 403:
            return f"{self.host} denied access to {self.model} ({said}): {self.key_advice}"
        if status in (404, 405) or _UNKNOWN_MODEL.search(body):
            return f"{self.host} does not know the model {self.model}, or the URL is wrong: {said}"
        if _NO_MEMORY.search(body):
            return f"{self.host} has too little memory for {self.model}; choose a smaller model: {said}"
        return None
