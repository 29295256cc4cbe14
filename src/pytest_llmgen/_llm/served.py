"""A hosted or self-served model, reached through litellm in a process of its own."""

import functools
from typing import Any

from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.prices import Prices
from pytest_llmgen._llm.process import ModelProcess
from pytest_llmgen._llm.redaction import host_of

_HOSTED_CONCURRENCY = 8
# A small model usually shares one machine's cores among a few slots.
_SMALL_CONCURRENCY = 4


class ServedModel:
    def __init__(self, settings: Settings, small: bool) -> None:
        self.name = settings.model
        self.small = small
        self.concurrency = settings.concurrency or (_SMALL_CONCURRENCY if small else _HOSTED_CONCURRENCY)
        self._api_base = settings.api_base
        self._process = ModelProcess(
            "pytest_llmgen._llm.served_main",
            {
                "model": settings.model,
                "api_base": settings.api_base,
                "timeout": settings.request_timeout,
                "concurrency": self.concurrency,
            },
        )

    @property
    def destination(self) -> str:
        return host_of(self._api_base) if self._api_base else str(self._description["destination"])

    def start(self) -> None:
        self._process.start()

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        if (prices := self._description["prices"]) is None:
            return None
        return Prices(**prices).cost(prompt_tokens, completion_tokens)

    def complete(self, request: Request) -> Reply:
        return self._process.complete(request)

    def close(self) -> None:
        self._process.close()

    @functools.cached_property
    def _description(self) -> Any:
        return self._process.ask({})
