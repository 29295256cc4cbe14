"""What a model's tokens cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Prices:
    """In dollars a token."""

    prompt: float
    completion: float
    cache_read: float
    cache_write: float

    @classmethod
    def listed(cls, entry: Mapping[str, Any]) -> "Prices | None":
        """From litellm's price list, which has zeros for a model whose price it doesn't know."""
        prompt = entry.get("input_cost_per_token") or 0.0
        completion = entry.get("output_cost_per_token") or 0.0
        if not (prompt or completion):
            return None
        cache_read = entry.get("cache_read_input_token_cost") or prompt
        cache_write = entry.get("cache_creation_input_token_cost") or prompt
        return cls(prompt, completion, cache_read, cache_write)

    def cost(self, prompt_tokens: int, completion_tokens: int, *, read: int = 0, written: int = 0) -> float:
        """`read` and `written` are those of the prompt's tokens that came from, or went to, the cache."""
        uncached = max(prompt_tokens - read - written, 0)
        cached_cost = read * self.cache_read + written * self.cache_write
        return uncached * self.prompt + cached_cost + completion_tokens * self.completion
