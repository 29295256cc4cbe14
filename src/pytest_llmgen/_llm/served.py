"""A hosted or self-served model, reached through litellm in a process of its own."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from pytest_llmgen._core.errors import ModelUnusable
from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.hosted.packages import Packages, extra_is_installed
from pytest_llmgen._llm.prices import Prices
from pytest_llmgen._llm.process import ModelProcess, inherited_environment
from pytest_llmgen._llm.redaction import host_of

_HOSTED_CONCURRENCY = 8
# A small model usually shares one machine's cores among a few slots.
_SMALL_CONCURRENCY = 4


class ServedModel:
    def __init__(self, settings: Settings, small: bool, say: Callable[[str], None]) -> None:
        self.name = settings.model
        self.small = small
        self.concurrency = settings.concurrency or (_SMALL_CONCURRENCY if small else _HOSTED_CONCURRENCY)
        self._api_base = settings.api_base
        self._packages = None if extra_is_installed() else Packages(inherited_environment(), say)
        self._installing = threading.Lock()
        self._not_installed: str | None = None
        self._process = ModelProcess(
            "pytest_llmgen._llm.served_main",
            {
                "model": settings.model,
                "api_base": settings.api_base,
                "timeout": settings.request_timeout,
                "concurrency": self.concurrency,
            },
            self._packages.command_for if self._packages else None,
        )

    @property
    def destination(self) -> str:
        return host_of(self._api_base) if self._api_base else str(self._description["destination"])

    def start(self) -> None:
        """Installs nothing: the run may turn out to have no question."""
        if self._packages is None or self._packages.are_ready:
            self._process.start()

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        if (prices := self._description["prices"]) is None:
            return None
        return Prices(**prices).cost(prompt_tokens, completion_tokens)

    def complete(self, request: Request) -> Reply:
        self._install()
        return self._process.complete(request)

    def close(self) -> None:
        self._process.close()

    @functools.cached_property
    def _description(self) -> Any:
        self._install()
        return self._process.ask({})

    def _install(self) -> None:
        if self._packages is None:
            return
        with self._installing:
            if self._not_installed:
                raise ModelUnusable(self._not_installed)
            try:
                self._packages.install()
            except ModelUnusable as error:
                self._not_installed = str(error)
                raise
