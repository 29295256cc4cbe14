"""How providers answer, in their own words and formats, and what each answer means."""

import json
from dataclasses import dataclass, field

from pytest_llmgen._core.errors import ContextTooLong, Declined, ModelUnusable, RequestFailed
from pytest_llmgen._llm.retries import ComeBackLater, RateLimited, Transient

ANTHROPIC = "anthropic/claude-sonnet-5-5"
GEMINI = "gemini/gemini-flash-latest"
GROQ = "groq/openai/gpt-oss-120b"
OLLAMA = "ollama/qwen3"
OPENAI = "openai/gpt-6.1-terra"
OPENROUTER = "openrouter/some/model"
OWN_SERVER = "openai/unknown"
XAI = "xai/grok-4.3"


@dataclass(frozen=True)
class Http:
    """A body that is a tuple is a stream of events."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)

    @property
    def text(self):
        return self.body if isinstance(self.body, str) else json.dumps(self.body, indent=2)


def error(status, message, headers=(), /, **more):
    return Http(status, {"error": {"message": message, **more}}, dict(headers))


def anthropic_error(status, kind, message, headers=()):
    return Http(status, {"type": "error", "error": {"type": kind, "message": message}}, dict(headers))


def gemini_quota(quota, delay, message=""):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = f"You exceeded your current quota, please check your plan and billing details. {message}"
    return error(429, message, code=429, status="RESOURCE_EXHAUSTED", details=details)


def groq_too_large(limit, requested):
    message = (
        "Request too large for model `openai/gpt-oss-120b` in organization `org_01` service tier `on_demand` "
        f"on tokens per minute (TPM): Limit {limit}, Requested {requested}, "
        "please reduce your message size and try again."
    )
    return error(413, message, {"retry-after": "90"}, type="tokens", code="rate_limit_exceeded")


def vllm_too_large(window, prompt, limit):
    message = (
        f"'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length "
        f"is {window} tokens and your request has {prompt} input tokens ({limit} > {window} - {prompt})."
    )
    return Http(400, {"object": "error", "message": message, "type": "BadRequestError", "code": 400})


def chat(finish="stop", usage=(), **message):
    """A reply in OpenAI's format."""
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    counts = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010, **dict(usage)}
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": "m"}
    return Http(200, {**head, "choices": [choice], "usage": counts})


def claude(text, stop_reason="end_turn", **usage):
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-5",
        "content": [{"type": "text", "text": text}] if text else [],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 1000, "output_tokens": 10, **usage},
    }


def claude_stream(text, *ending):
    return Http(
        200,
        (
            {"type": "message_start", "message": claude("", None)},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            *ending,
        ),
    )


def gemini(text, finish=None, **usage):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}} if text else {}
    counts = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "totalTokenCount": 1010, **usage}
    return {"candidates": [candidate | ({"finishReason": finish} if finish else {})], "usageMetadata": counts}


def ollama(text, done_reason="stop", **message):
    message = {"role": "assistant", "content": text, **message}
    counts = {"prompt_eval_count": 1000, "eval_count": 10}
    return Http(
        200, {"model": "qwen3", "message": message, "done": True, "done_reason": done_reason, **counts}
    )


@dataclass(frozen=True)
class Row:
    model: str
    answer: Http
    meaning: type[Exception]
    words: str
    wait: float | None = None


_REGAIN = "You will regain access on 2027-01-01 at 00:00 UTC."
_FLAGGED = {"reasons": ["violence"], "flagged_input": "raise Error('insufficient_balance')  # per day"}
_GROQ_LIMIT = "Rate limit reached for model `openai/gpt-oss-120b` on tokens per"

ERRORS = {
    "Anthropic: the user's spend limit": Row(
        ANTHROPIC,
        anthropic_error(
            400, "invalid_request_error", f"You have reached your specified API usage limits. {_REGAIN}"
        ),
        ModelUnusable,
        f"has no quota left: You have reached your specified API usage limits. {_REGAIN}",
    ),
    "Anthropic: a workspace's spend limit": Row(
        ANTHROPIC,
        anthropic_error(
            400, "invalid_request_error", "You have reached your specified workspace API usage limits."
        ),
        ModelUnusable,
        "no quota",
    ),
    "Anthropic: the tier's spend limit": Row(
        ANTHROPIC,
        anthropic_error(429, "rate_limit_error", f"You have reached your API usage limits: ... {_REGAIN}"),
        ModelUnusable,
        "no quota",
    ),
    "Anthropic: no credit": Row(
        ANTHROPIC,
        anthropic_error(400, "invalid_request_error", "Your credit balance is too low to access the API."),
        ModelUnusable,
        "no quota",
    ),
    "Anthropic: overloaded": Row(
        ANTHROPIC, anthropic_error(529, "overloaded_error", "Overloaded"), RateLimited, "failed: Overloaded"
    ),
    "Anthropic: rate limit": Row(
        ANTHROPIC,
        anthropic_error(429, "rate_limit_error", "Reduce the prompt length.", {"retry-after": "12"}),
        ComeBackLater,
        "limits the rate",
        wait=12,
    ),
    "Anthropic: long prompt": Row(
        ANTHROPIC,
        anthropic_error(400, "invalid_request_error", "prompt is too long: 215000 tokens > 200000 maximum"),
        ContextTooLong,
        "215000 tokens",
    ),
    "Anthropic: blocked output": Row(
        ANTHROPIC,
        anthropic_error(400, "invalid_request_error", "Output blocked by content filtering policy"),
        Declined,
        "content filtering policy",
    ),
    "Gemini: quota of a minute": Row(
        GEMINI,
        gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", "47s"),
        ComeBackLater,
        "limits the rate: You exceeded",
        wait=47,
    ),
    "Gemini: a wait that is rounded down": Row(
        GEMINI,
        gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", "0s", "Please retry in 500ms."),
        ComeBackLater,
        "limits the rate",
        wait=0.5,
    ),
    "Gemini: quota of a day": Row(
        GEMINI,
        gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "47s"),
        ModelUnusable,
        "daily quota",
    ),
    "Gemini: overloaded": Row(
        GEMINI,
        error(503, "The model is overloaded. Please try again later.", code=503, status="UNAVAILABLE"),
        RateLimited,
        "overloaded",
    ),
    "Gemini: bad key": Row(
        GEMINI,
        error(400, "API key not valid. Please pass a valid API key."),
        ModelUnusable,
        "refused the key",
    ),
    "Groq: the prompt alone is over the limit": Row(
        GROQ, groq_too_large(100, 20_200), ContextTooLong, "Limit 100"
    ),
    "Groq: tokens of a minute": Row(
        GROQ,
        error(429, f"{_GROQ_LIMIT} minute (TPM): Limit 6000, Used 5034. Please try again in 1m4.5s."),
        ComeBackLater,
        "limits the rate",
        wait=64.5,
    ),
    "Groq: tokens of a rolling day": Row(
        GROQ,
        error(429, f"{_GROQ_LIMIT} day (TPD): Limit 200000, Used 199500.", {"retry-after": "433"}),
        ComeBackLater,
        "TPD",
        wait=433,
    ),
    "OpenAI: no quota": Row(
        OPENAI,
        error(429, "You exceeded your current quota.", code="insufficient_quota"),
        ModelUnusable,
        "no quota",
    ),
    "OpenAI: the prompt alone is over the limit": Row(
        OPENAI,
        error(429, "Request too large for gpt on tokens per min (TPM): Limit 100, Requested 342389."),
        ContextTooLong,
        "Limit 100",
    ),
    "OpenRouter: moderation": Row(
        OPENROUTER,
        error(403, 'm requires moderation on X. Your input was flagged for "violence".', metadata=_FLAGGED),
        Declined,
        'blocked the prompt: m requires moderation on X. Your input was flagged for "violence".',
    ),
    "OpenRouter: the key's limit": Row(
        OPENROUTER, error(403, "Key limit exceeded (total limit)", code=403), ModelUnusable, "no quota"
    ),
    "OpenRouter: credit for no useful reply": Row(
        OPENROUTER,
        error(402, "You requested up to 4096 tokens, but can only afford 12.", code=402),
        ModelUnusable,
        "no quota",
    ),
    "OpenRouter: free models of a day": Row(
        OPENROUTER,
        error(429, "Rate limit exceeded: free-models-per-day.", code=429),
        ModelUnusable,
        "daily quota",
    ),
    "OpenRouter: an error from upstream": Row(
        OPENROUTER,
        error(400, "Provider returned error", code=400, metadata={"raw": "no such region"}),
        RequestFailed,
        "refused the request: Provider returned error: no such region",
    ),
    "Ollama: out of memory": Row(
        OLLAMA,
        Http(500, {"error": "model requires more system memory (19.1 GiB) than is available (1.0 GiB)"}),
        ModelUnusable,
        "choose a smaller model: model requires more system memory (19.1 GiB)",
    ),
    "Ollama: unknown model": Row(
        OLLAMA, Http(404, {"error": "model 'qwen3' not found"}), ModelUnusable, "does not know the model"
    ),
    "xAI: no credit": Row(
        XAI,
        Http(403, {"error": "Your team has either used all available credits or reached its limit."}),
        ModelUnusable,
        "no quota",
    ),
    "llama.cpp: long prompt": Row(
        OWN_SERVER,
        error(400, "request (900 tokens) exceeds the available context size (128 tokens), try increasing it"),
        ContextTooLong,
        "128 tokens",
    ),
    "a gateway: no access": Row(OWN_SERVER, error(403, "Not for you."), ModelUnusable, "denied access"),
    "a gateway: a web page": Row(OWN_SERVER, Http(502, "<h1>Bad Gateway</h1>"), Transient, "Bad Gateway"),
    "a gateway: no words": Row(OWN_SERVER, Http(500, ""), Transient, "failed: status 500"),
}
