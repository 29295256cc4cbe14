"""Lets through what is worth a prompt's tokens: text that it lacks, and that bears on what is missing.

A model is led astray by text that is merely on the topic, so nothing is better than the nearest passage.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pytest_llmgen._retrieval import links
from pytest_llmgen._retrieval.clues import line_mention
from pytest_llmgen._retrieval.novelty import Known
from pytest_llmgen._retrieval.passages import paragraphs
from pytest_llmgen._retrieval.records import Document, Passage, Subject
from pytest_llmgen._retrieval.store import Store

# For a commit that wrote one of the guards, as for a text that quotes a guard's value.
_AUTHOR_WEIGHT = 0.2


class Sieve:
    def __init__(self, store: Store, subject: Subject, known: str, *, linked: bool) -> None:
        """`linked` says that every document it is given is about the subject."""
        self._store, self._clues, self._linked = store, subject.clues, linked
        self._known = Known(known) if known else None
        self._document = cache(self._read)
        pages = (links.own_page(store, [callee]) for callee in subject.callees)
        self.callee_pages = list(filter(None, dict.fromkeys(pages)))
        self._own_page = links.own_page(store, subject.names)
        self._class_page = links.own_page(store, subject.owners)
        guards = [line_mention(subject.names[-1], line) for line in self._clues.lines] if self._clues else []
        self._authors = links.with_mentions(store, guards)

    def documents(self, numbers: Sequence[int]) -> list[int]:
        """Those that pass, the best match first."""
        if self._clues is None and self._known is None:
            return list(numbers)
        weights = {number: self._weight(number, self.text(number)) for number in numbers}
        passing = {number: weight for number, weight in weights.items() if weight is not None}
        return sorted(passing, key=lambda number: -passing[number])

    def passages(self, passages: Sequence[Passage]) -> list[Passage]:
        """Those that pass, with the weight of their exact matches added to their scores."""
        passing = []
        for passage in passages:
            text = self._new(passage.document, passage.text)
            if (weight := self._weight(passage.document, text)) is not None:
                passing.append(replace(passage, text=text, score=round((passage.score or 0) + weight, 3)))
        return passing

    def text(self, number: int) -> str:
        return self._new(number, self._document(number).text)

    def _new(self, number: int, text: str) -> str:
        # Its parameters are its own, and its examples serve as seeds. They need no tokens.
        if self._clues and self._is_about_another_api(number):
            text = "\n\n".join(filter(self._clues.has_error, paragraphs(text)))
        if self._known is None:
            return text
        # The prompt has the signature too, in other words. A long one lies in several passages.
        page = self._document(number)
        if number == self._own_page and page.text.startswith(f"{page.api}("):
            first, _, rest = text.partition("\n\n")
            text = rest if first in page.text.partition("\n\n")[0] else text
        return self._known.without(text)

    def _is_about_another_api(self, number: int) -> bool:
        is_ours = number in (self._own_page, self._class_page) or number in self.callee_pages
        return not is_ours and self._document(number).api is not None

    def _weight(self, number: int, text: str) -> float | None:
        """None where it does not pass."""
        clues = self._clues
        if not text:
            return None
        if clues is None:
            return 0.0
        weight = clues.weight(text) + _AUTHOR_WEIGHT * (number in self._authors)
        if number in self._authors or number == self._own_page or number in self.callee_pages:
            return weight
        if not weight:
            return None
        # Many APIs have a parameter or a value of that name. Only an error's text tells by itself.
        is_named = clues.is_named_in(f"{self._document(number).title} {text}")
        return weight if self._linked or is_named or clues.has_error(text) else None

    def _read(self, number: int) -> Document:
        found = self._store.document(number)
        # Another process may have removed it.
        return found[1] if found else Document("", "", "")
