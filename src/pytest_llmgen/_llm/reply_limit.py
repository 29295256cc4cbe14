"""How many tokens a reply may have.

Many servers count the limit that we ask for, not the reply that they will write, against their context window
or their tokens a minute. They refuse such a request at once and for free, and mostly say what would fit. So
we ask for plenty, and learn from the refusal.
"""

import re
from collections.abc import Iterable

from pytest_llmgen._core.records import Request
from pytest_llmgen._core.tokens import count_tokens

# A hundred times the longest useful reply.
MAX_REPLY_CHARACTERS = 1_000_000
TOO_LARGE = f"the reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters"

# Thinking counts against the limit, and must not use up the reply's share.
_THINKING_TOKENS = 16_000
# Room for a test or two. If less is left, it is the prompt that must shrink.
_LEAST_TOKENS = 256
# Our count assumes four characters a token, and code can have as few as three.
_COUNTING_MARGIN = 4 / 3
_CHAT_TEMPLATE_TOKENS = 32

# How servers state the most tokens of a reply,
_STATED_CAP = (
    r"at most (\d+) completion tokens",
    r"> (\d+), which is the maximum allowed number of output",
    r"tokens` must be less than or equal to `(\d+)",
    r"can only afford (\d+)",
    r"output tokens per min[^:]*: Limit (\d+)",
)
# and the most tokens of a prompt and its reply together.
_STATED_WINDOW = (
    r"\d+ \+ \d+ > (\d+)",
    r"tokens per min[^:]*: Limit (\d+)",
    r"`max_new_tokens` must be <= (\d+)",
    r"context[_ ](?:length|window|size|limit)\D{1,20}(\d+)",
)
_ABOUT_THE_REPLY = re.compile(r"max_\w*tokens|completion|output", re.IGNORECASE)


class ReplyLimit:
    """What is learnt holds for all later requests. Threads that race cost one more refusal at worst."""

    def __init__(self, cap: int | None, *, thinks: bool) -> None:
        self.thinks = thinks
        self._cap = cap
        self._window: int | None = None

    def of(self, request: Request) -> int:
        limit = request.max_tokens + (_THINKING_TOKENS if self.thinks else 0)
        if self._window is not None:
            limit = min(limit, max(self._window - _most_prompt_tokens(request), _LEAST_TOKENS))
        return min(limit, self._cap or limit)

    def lower(self, request: Request, refused: int, message: str, *, too_long: bool) -> int | None:
        """A lower limit that is worth a try; None if the server's message gives no hope for one."""
        least = min(_LEAST_TOKENS, request.max_tokens)
        if (cap := _stated(_STATED_CAP, message)) is not None:
            if not least <= cap < refused:
                return None
            self._cap = cap
            return cap
        if not too_long or refused <= least:
            return None
        if (window := _stated(_STATED_WINDOW, message)) is not None:
            if _prompt_tokens(request) + least > window:
                return None
            self._window = window
            if self.of(request) < refused:
                return self.of(request)
        elif not _ABOUT_THE_REPLY.search(message):
            return None
        # No number was given, or the prompt has more tokens than we thought.
        return max(refused // 2, least)

    def accepted(self, request: Request, limit: int) -> None:
        """Where the server states no number, a lowered limit that it took is the best one known."""
        if self._window is None and limit < self.of(request):
            self._window = _most_prompt_tokens(request) + limit


def _prompt_tokens(request: Request) -> int:
    return count_tokens("".join(message.content for message in request.messages) + request.reply_start)


def _most_prompt_tokens(request: Request) -> int:
    return int(_prompt_tokens(request) * _COUNTING_MARGIN) + _CHAT_TEMPLATE_TOKENS


def _stated(patterns: Iterable[str], message: str) -> int | None:
    for pattern in patterns:
        if found := re.search(pattern, message, re.IGNORECASE | re.ASCII):
            return int(found[1])
    return None
