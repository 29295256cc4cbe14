"""The base of a model that a hook supplies."""

from abc import ABC, abstractmethod

from pytest_llmgen._core.records import Reply, Request


class Model(ABC):
    """Implement `complete`, and override what else differs."""

    name: str = "custom"
    """For reports. Replies are cached under it, so change it when the model changes."""
    destination: str = "a model from the pytest_llmgen_model hook"
    """Where code is sent. The user is told before the first request."""
    small: bool = False
    """Whether it should get a short prompt, and continue `Request.reply_start`."""
    concurrency: int = 1
    """How many calls of `complete` may run at once, each in its own thread."""

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """Raise RequestFailed where other requests may succeed, and ModelUnusable where none can."""

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """In dollars; None where the price is unknown."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what the model holds. It is called once."""
