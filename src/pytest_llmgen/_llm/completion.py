"""What a model sent, read from litellm's objects. Whole responses and streams give the same record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# A server may hide the thinking and still count it. No code has this few characters a token.
_FEWEST_CHARACTERS_A_TOKEN = 1.5
_UNEXPLAINED_TOKENS = 50


@dataclass
class Completion:
    text: str = ""
    finish: str | None = None
    """litellm's word for why it ended."""
    cause: str = ""
    """The provider's own word for that."""
    refusal: str = ""
    reasoning: bool = False
    counted: Any = None
    """The server's counts of tokens, if it sent any."""

    @classmethod
    def whole(cls, response: Any) -> "Completion":
        completion = cls(counted=getattr(response, "usage", None))
        for choice in response.choices[:1]:
            completion._add(choice, choice.message)
        return completion

    @classmethod
    def streamed(cls, stream: Any, is_enough: Callable[[str], bool]) -> "Completion":
        completion, checked = cls(), 0
        for chunk in stream:
            completion.counted = getattr(chunk, "usage", None) or completion.counted
            for choice in chunk.choices[:1]:
                completion._add(choice, choice.delta)
            # Checks grow rarer as the text grows, so that their total time is linear.
            if len(completion.text) > checked * 1.02:
                checked = len(completion.text)
                if is_enough(completion.text):
                    completion.finish = "length"
                    return completion
        # litellm may make up a finish reason for a stream that just ends. Gemini's is "intermittent".
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            completion.finish = None
        return completion

    @property
    def cut_off(self) -> bool:
        return self.finish == "length"

    @property
    def why_declined(self) -> str:
        """Empty unless the model refused, or a filter blocked the prompt or the reply."""
        if self.finish == "content_filter":
            return self.refusal or self.cause or "content filter"
        return self.refusal

    @property
    def thought(self) -> bool:
        """Whether some of its tokens went on thinking."""
        if self.reasoning or self.tokens("completion_tokens_details", "reasoning_tokens"):
            return True
        # Some chat templates put the opening tag into the prompt.
        if self.text.lstrip().startswith("<think>") or "</think>\n" in self.text:
            return True
        explained = len(self.text) / _FEWEST_CHARACTERS_A_TOKEN + _UNEXPLAINED_TOKENS
        return self.cut_off and (not self.text.strip() or self.tokens("completion_tokens") > explained)

    def tokens(self, *path: str) -> int:
        """One of the server's counts; 0 where it sent none."""
        value = self.counted
        for name in path:
            value = getattr(value, name, None)
        return value or 0

    def _add(self, choice: Any, part: Any) -> None:
        self.text += part.content or ""
        self.refusal += getattr(part, "refusal", None) or ""
        self.reasoning |= bool(getattr(part, "reasoning_content", None))
        self.finish = choice.finish_reason or self.finish
        for holder in (choice, part):
            extra = getattr(holder, "provider_specific_fields", None) or {}
            for name in ("stop_reason", "native_finish_reason", "block_reason"):
                self.cause = str(extra.get(name) or self.cause)
