"""Takes out of a document what a prompt holds already, however that is wrapped, indented or commented."""

import re

from pytest_llmgen._retrieval.passages import paragraphs

_WORD = re.compile(r"\w+")
_RUN = 4
# Not all of its runs: the prompt has marks between a function's lines, and cuts long ones.
_KNOWN_SHARE = 0.7


class Known:
    def __init__(self, text: str) -> None:
        words = _WORD.findall(text.lower())
        self._runs = set(_runs(words))
        self._words = f" {' '.join(words)} "

    def without(self, text: str) -> str:
        """The paragraphs and code blocks that say something else."""
        if not self._runs:
            return text
        return "\n\n".join(paragraph for paragraph in paragraphs(text) if not self._has(paragraph))

    def _has(self, paragraph: str) -> bool:
        words = _WORD.findall(re.sub(r"(?m)^\s*(```|~~~).*", "", paragraph).lower())
        if runs := _runs(words):
            return sum(run in self._runs for run in runs) >= _KNOWN_SHARE * len(runs)
        return not words or f" {' '.join(words)} " in self._words


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    return [tuple(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1)]
