"""One attempt at one request, through litellm. Only the model's own process imports this."""

import dataclasses
import os
import re
import threading
from typing import Any
from urllib.parse import quote

import httpx
import litellm

from pytest_llmgen._core.errors import ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._core.secrets.credentials import secrets_in
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._llm.faults import Diagnosis
from pytest_llmgen._llm.prefill import whole_reply
from pytest_llmgen._llm.redaction import host_of
from pytest_llmgen._llm.repetition import before_repetition
from pytest_llmgen._llm.retries import Transient
from pytest_llmgen._llm.route import Route
from pytest_llmgen._llm.wire import MAX_REPLY_CHARACTERS, TOO_LARGE, Wire

_CONNECT_SECONDS = 4.0
# Thinking counts against the token limit, and must not use up the reply's share.
_THINKING_TOKENS = 16_000
# Ollama silently cuts a prompt to a default window that is smaller.
_OLLAMA_WINDOW = 16_384
# What a server may refuse, by the words of its complaint. A request then goes without it.
_REFUSALS = {
    "max_tokens": re.compile(r"max_completion_tokens"),
    "token limit": re.compile(r"max_(completion_|output_)?tokens"),
    "temperature": re.compile(r"temperature"),
    "stream": re.compile(r"\bstream"),
    "prefill": re.compile(r"prefill|assistant|last (role|message)|alternate"),
}


class Endpoint:
    def __init__(self, name: str, api_base: str | None, timeout: float) -> None:
        self._route = Route(name, api_base)
        self._timeout = timeout
        self.destination = host_of(self._route.url) or self._route.provider or name
        self.prices = self._route.prices()
        self._diagnosis = Diagnosis(
            name, self.destination, self._route.key_advice, timeout, secrets_in(os.environ, api_base)
        )
        self._refused: set[str] = set()
        self._wire = Wire()
        litellm.client_session = self._wire.client()
        litellm.suppress_debug_info = True

    def attempt(self, request: Request, sent: threading.Event) -> Reply:
        """Raises Transient, RequestFailed or ModelUnusable."""
        if self._route.problem:
            raise ModelUnusable(self._route.problem)
        self._wire.sent = sent
        if self._route.provider != "openai":
            # Other providers have their own HTTP clients, which don't tell.
            sent.set()
        thinks = bool(self._route.info.get("supports_reasoning"))
        reply, thought = self._negotiate(request, thinks)
        if reply.cut_off and thought and not thinks:
            second, _ = self._negotiate(request, thinks=True)
            return dataclasses.replace(second, usage=reply.usage + second.usage)
        return reply

    def _negotiate(self, request: Request, thinks: bool) -> tuple[Reply, bool]:
        while True:
            refused = frozenset(self._refused)
            try:
                return self._exchange(request, self._arguments(request, refused, thinks))
            except Exception as error:  # litellm's errors have no common base.
                fault = self._diagnosis.of(error)
                complaint = str(error).lower() if type(fault) is RequestFailed else ""
                found = [k for k, words in _REFUSALS.items() if k not in refused and words.search(complaint)]
                if not found:
                    raise fault from None
                self._refused.add(found[0])
            finally:
                self._wire.hang_up()

    def _arguments(self, request: Request, refused: frozenset[str], thinks: bool) -> dict[str, Any]:
        messages = [dataclasses.asdict(message) for message in request.messages]
        if request.reply_start and "prefill" not in refused:
            messages.append({"role": "assistant", "content": request.reply_start})
        arguments: dict[str, Any] = {"messages": messages}
        if request.targets:
            names = (quote(target, safe=":<>[]()$@", errors="backslashreplace") for target in request.targets)
            arguments["extra_headers"] = {"X-Llmgen-Target": ",".join(names)}
        if request.disputes:
            arguments["extra_headers"] = {"X-Llmgen-Disputes": str(request.disputes)}
        if "temperature" not in refused:
            arguments["temperature"] = request.temperature
        if "token limit" not in refused:
            limit = request.max_tokens + (_THINKING_TOKENS if thinks else 0)
            limit = min(limit, self._route.info.get("max_output_tokens") or limit)
            arguments["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = limit
        if request.stop_on_repeat and "stream" not in refused:
            arguments |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._route.provider == "ollama_chat":
            arguments["num_ctx"] = _OLLAMA_WINDOW
        return arguments

    def _exchange(self, request: Request, arguments: dict[str, Any]) -> tuple[Reply, bool]:
        """The reply, and whether the model only thought."""
        response = litellm.completion(
            model=self._route.model,
            api_base=self._route.api_base,
            api_key=self._route.key,
            timeout=httpx.Timeout(self._timeout, connect=min(_CONNECT_SECONDS, self._timeout)),
            max_retries=0,
            drop_params=True,
            **arguments,
        )
        start = request.reply_start if arguments["messages"][-1]["role"] == "assistant" else ""
        if arguments.get("stream"):
            text, finish, counted = self._read_stream(response, start)
        elif response.choices:
            choice = response.choices[0]
            text, finish, counted = choice.message.content or "", choice.finish_reason, response.usage
        else:
            raise Transient(f"{self.destination} sent no choices")
        if len(text) > MAX_REPLY_CHARACTERS:
            raise RequestFailed(TOO_LARGE)
        usage = self._usage(request, text, counted)
        only_thought = not text.strip() or (text.lstrip().startswith("<think>") and "</think>" not in text)
        text = whole_reply(start, text)
        if request.stop_on_repeat and (kept := before_repetition(text)) is not None:
            return Reply(kept, True, usage), False
        return Reply(text, finish == "length", usage), only_thought

    def _read_stream(self, stream: Any, start: str) -> tuple[str, str | None, Any]:
        text, finish, counted, checked = "", None, None, 0
        for chunk in stream:
            counted = getattr(chunk, "usage", None) or counted
            for choice in chunk.choices[:1]:
                text += choice.delta.content or ""
                finish = choice.finish_reason or finish
            # Checks grow rarer as the text grows, so that their total time is linear.
            if len(text) > checked * 1.02:
                checked = len(text)
                if checked > MAX_REPLY_CHARACTERS or before_repetition(whole_reply(start, text)) is not None:
                    return text, "length", counted
        # litellm makes up a finish reason for a stream that just ends.
        if stream.received_finish_reason is None:
            raise Transient(f"{self.destination} ended its reply early")
        return text, finish, counted

    def _usage(self, request: Request, text: str, counted: Any) -> Usage:
        prompt = "".join(message.content for message in request.messages)
        prompt_tokens = getattr(counted, "prompt_tokens", 0) or count_tokens(prompt)
        completion_tokens = getattr(counted, "completion_tokens", 0) or count_tokens(text)
        cost = self.prices and prompt_tokens * self.prices[0] + completion_tokens * self.prices[1]
        return Usage(1, prompt_tokens, completion_tokens, cost)
