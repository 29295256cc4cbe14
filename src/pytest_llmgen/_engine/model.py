"""What the engine needs from a language model."""

from typing import Protocol

from pytest_llmgen._core.records import Reply, Request


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def destination(self) -> str:
        """Where code is sent, for people: a host name, or "this machine". It holds no secret."""

    @property
    def small(self) -> bool:
        """Whether it does better with a short prompt and a reply that is started for it."""

    @property
    def concurrency(self) -> int:
        """How many requests may be in flight."""

    def start(self) -> None:
        """Begin any slow loading in the background. Optional: `complete` does it too."""

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """In dollars; None where the price is unknown."""

    def complete(self, request: Request) -> Reply:
        """Answer, with retries. Called from many threads; raises ModelUnusable or RequestFailed."""

    def close(self) -> None:
        """Free everything. Calls of `complete` that are in flight raise RequestFailed at once."""


class ReplyStore(Protocol):
    """Replies by the content of their request."""

    def get(self, request: Request) -> Reply | None: ...

    def put(self, request: Request, reply: Reply) -> None: ...
