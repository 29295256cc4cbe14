"""Requests through litellm, and what they teach about the server. Only the model's process imports this."""

import dataclasses
import os
import re
import threading
from typing import Any
from urllib.parse import quote

import httpx
import litellm

from pytest_llmgen._core.errors import ContextTooLong, Declined, ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._core.secrets.credentials import secrets_in
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._llm.complaints import Complaint
from pytest_llmgen._llm.completion import Completion
from pytest_llmgen._llm.faults import Diagnosis
from pytest_llmgen._llm.prefill import whole_reply
from pytest_llmgen._llm.prices import Prices
from pytest_llmgen._llm.redaction import host_of
from pytest_llmgen._llm.repetition import before_repetition
from pytest_llmgen._llm.reply_limit import MAX_REPLY_CHARACTERS, TOO_LARGE, ReplyLimit
from pytest_llmgen._llm.retries import Retrier, Transient
from pytest_llmgen._llm.route import Route
from pytest_llmgen._llm.wire import Wire

_CONNECT_SECONDS = 4.0
# Ollama silently cuts a prompt to a default window that is smaller.
_OLLAMA_WINDOW = 16_384
# What a server may refuse, by the words of its complaint. A request then goes without it.
_REFUSALS = {
    "max_tokens": re.compile(r"max_completion_tokens"),
    "token limit": re.compile(r"max_?(completion_|output_?)?tokens"),
    "temperature": re.compile(r"temperature"),
    "stream": re.compile(r"\bstream"),
    "cache mark": re.compile(r"cache_control|prompt caching"),
    "prefill": re.compile(r"prefill|assistant|last (role|message)|alternate"),
}


@dataclasses.dataclass(frozen=True)
class _Answered:
    reply: Reply
    starved_at: int | None = None
    """The limit that it reached, if thinking had taken a share of that."""


class Endpoint:
    def __init__(self, name: str, api_base: str | None, timeout: float, concurrency: int) -> None:
        route = self._route = Route(name, api_base)
        self._timeout = timeout
        self.destination = host_of(route.url) or route.provider or name
        self.prices = Prices.listed(route.info)
        self._diagnosis = Diagnosis(
            name, self.destination, route.key_advice, timeout, secrets_in(os.environ, api_base)
        )
        self._retrier = Retrier(concurrency, timeout)
        self._limit = ReplyLimit(
            route.info.get("max_output_tokens"), thinks=bool(route.info.get("supports_reasoning"))
        )
        self._refused: set[str] = set()
        self._wire = Wire()
        litellm.client_session = self._wire.client()
        litellm.suppress_debug_info = True

    def complete(self, request: Request, sent: threading.Event) -> Reply:
        """Sets `sent` once the request has left. Raises RequestFailed or ModelUnusable."""
        if self._route.problem:
            raise ModelUnusable(self._route.problem)
        first = self._retrier.run(lambda: self._attempt(request, sent))
        if first.starved_at is None or first.starved_at >= self._limit.of(request):
            return first.reply
        # We did not know that this model thinks. Now it gets room for that.
        try:
            second = self._retrier.run(lambda: self._attempt(request, sent)).reply
        except RequestFailed:
            return first.reply
        return dataclasses.replace(second, usage=first.reply.usage + second.usage)

    def _attempt(self, request: Request, sent: threading.Event) -> _Answered:
        """Asks for less at each complaint that shows how. Raises Transient too."""
        self._wire.sent = sent
        if self._route.provider != "openai":
            # Other providers have their own HTTP clients, which don't tell.
            sent.set()
        limit, lowered = self._limit.of(request), False
        while True:
            refused = frozenset(self._refused)
            start = "" if "prefill" in refused else request.reply_start
            try:
                completion = self._exchange(self._arguments(request, start, limit, refused), start)
            except Exception as error:  # litellm's errors have no common base.
                fault, message = self._diagnosis.of(error), Complaint.behind(error).message
                too_long = isinstance(fault, ContextTooLong)
                may_lower = not isinstance(fault, Transient | Declined) and "token limit" not in refused
                if may_lower and (lower := self._limit.lower(request, limit, message, too_long=too_long)):
                    limit, lowered = lower, True
                elif type(fault) is RequestFailed and (feature := _refused_feature(message, refused)):
                    self._refused.add(feature)
                else:
                    raise fault from None
            else:
                if lowered:
                    self._limit.accepted(request, limit)
                return self._answered(request, start, completion, None if "token limit" in refused else limit)
            finally:
                self._wire.hang_up()

    def _arguments(self, request: Request, start: str, limit: int, refused: frozenset[str]) -> dict[str, Any]:
        messages = [dataclasses.asdict(message) for message in request.messages]
        # Only the system message is the same in all requests of a run.
        if messages[0]["role"] == "system" and self._route.needs_cache_mark and "cache mark" not in refused:
            messages[0]["cache_control"] = {"type": "ephemeral"}
        if start:
            messages.append({"role": "assistant", "content": start})
        arguments: dict[str, Any] = {"messages": messages}
        if request.targets:
            names = (quote(target, safe=":<>[]()$@", errors="backslashreplace") for target in request.targets)
            arguments["extra_headers"] = {"X-Llmgen-Target": ",".join(names)}
        if request.disputes:
            arguments["extra_headers"] = {"X-Llmgen-Disputes": str(request.disputes)}
        if "temperature" not in refused:
            arguments["temperature"] = request.temperature
        if "token limit" not in refused:
            arguments["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = limit
        if request.stop_on_repeat and "stream" not in refused:
            arguments |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._route.provider == "ollama_chat":
            arguments["num_ctx"] = _OLLAMA_WINDOW
        return arguments

    def _exchange(self, arguments: dict[str, Any], start: str) -> Completion:
        response = litellm.completion(
            model=self._route.model,
            api_base=self._route.api_base,
            api_key=self._route.key,
            timeout=httpx.Timeout(self._timeout, connect=min(_CONNECT_SECONDS, self._timeout)),
            max_retries=0,
            drop_params=True,
            **arguments,
        )

        def is_enough(text: str) -> bool:
            return len(text) > MAX_REPLY_CHARACTERS or before_repetition(whole_reply(start, text)) is not None

        if arguments.get("stream"):
            completion = Completion.streamed(response, is_enough)
            if completion.finish is None:
                raise Transient(f"{self.destination} ended its reply early")
            return completion
        if not response.choices:
            raise Transient(f"{self.destination} sent no choices")
        return Completion.whole(response)

    def _answered(self, request: Request, start: str, completion: Completion, limit: int | None) -> _Answered:
        if len(completion.text) > MAX_REPLY_CHARACTERS:
            raise RequestFailed(TOO_LARGE)
        usage = self._usage(request, completion)
        if why := completion.why_declined:
            raise Declined(f"{self.destination} declined to answer: {self._diagnosis.safe(why)}", usage)
        if completion.thought:
            self._limit.thinks = True
        text = whole_reply(start, completion.text)
        if request.stop_on_repeat and (kept := before_repetition(text)) is not None:
            return _Answered(Reply(kept, True, usage))
        starved = completion.cut_off and completion.thought
        return _Answered(Reply(text, completion.cut_off, usage), limit if starved else None)

    def _usage(self, request: Request, completion: Completion) -> Usage:
        prompt = "".join(message.content for message in request.messages)
        sent = completion.tokens("prompt_tokens") or count_tokens(prompt)
        received = completion.tokens("completion_tokens") or count_tokens(completion.text)
        if self.prices is None:
            return Usage(1, sent, received, None)
        read = completion.tokens("prompt_tokens_details", "cached_tokens")
        written = completion.tokens("prompt_tokens_details", "cache_write_tokens")
        return Usage(1, sent, received, self.prices.cost(sent, received, read=read, written=written))


def _refused_feature(message: str, known: frozenset[str]) -> str | None:
    for feature, words in _REFUSALS.items():
        if feature not in known and words.search(message.lower()):
            return feature
    return None
