"""Chooses documents for a subject, and the passages of them that fit a budget."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._retrieval import links
from pytest_llmgen._retrieval.passages import split
from pytest_llmgen._retrieval.records import KINDS, Hit, Passage, Ranker, RetrievalError, Subject
from pytest_llmgen._retrieval.sieve import Sieve
from pytest_llmgen._retrieval.store import Store

WHOLE_DOCUMENT_TOKENS = 5000

_TOP = 3
# Of an API's documents, this many are embedded on demand. Once all are embedded, more are ranked.
_SHORTLIST = 24
_MOST_RANKED = 200
_CALLEES = 6
_OMISSION = "\n[...]\n"
# Less than this of a passage would say nothing.
_SHORTEST = 24

_Group = tuple[list[int], int]
"""Documents, and how many of them to choose."""


class Retriever:
    """It remembers what it has given for each subject, and gives other passages the next time."""

    def __init__(
        self, store: Store, ranker: Ranker, mode: Literal["basic", "api"], kinds: Sequence[DocumentKind] = ()
    ) -> None:
        self._store, self._ranker, self._mode = store, ranker, mode
        indexed = {each.kind for each in store.collections() if each.documents or each.left_out}
        self.kinds = [kind for kind in KINDS if kind in indexed and (kind in kinds or not kinds)]
        self._shown: dict[tuple[str, ...], Counter[tuple[int, int]]] = defaultdict(Counter)

    def require(self, kinds: Sequence[DocumentKind]) -> None:
        if missing := [kind for kind in kinds if kind not in self.kinds]:
            raise RetrievalError(f"the index has no {missing[0]}; add some with `llmgen index {missing[0]}`")
        if not self.kinds:
            raise RetrievalError("the index is empty; see `llmgen index --help`")

    def retrieve(self, subject: Subject, tokens: int | None, known: str = "") -> list[Hit]:
        """With `tokens` None, whole documents. What `known` says is left out of them."""
        shown = self._shown[subject.names]
        sieve = Sieve(self._store, subject, known, linked=self._mode == "api")
        if self._mode == "basic":
            ranked = _unseen_first(sieve.passages(self._ranker.anywhere(subject.query, self.kinds)), shown)
            chosen = _documents(ranked)[:_TOP]
        else:
            chosen, ranked = self._linked(subject, sieve, tokens, shown)
        ranked = [passage for passage in ranked if passage.document in chosen]
        taken = ranked if tokens is None else _within(tokens, chosen, ranked, shown)
        shown.update((passage.document, passage.position) for passage in taken)
        if tokens is None:
            taken = [replace(each, text=_whole(sieve, each.document)) for each in _best(chosen, ranked)]
        return [hit for number in chosen if (hit := self._hit(number, taken))]

    def own_page(self, subject: Subject, tokens: int | None, known: str = "") -> Hit | None:
        """From its start, where docs are among the sources."""
        page = links.own_page(self._store, subject.names) if "docs" in self.kinds else None
        if page is None:
            return None
        text = _whole(Sieve(self._store, subject, known, linked=True), page)
        text = _start(text, WHOLE_DOCUMENT_TOKENS if tokens is None else tokens)
        return self._hit(page, [Passage(page, 0, text)]) if text else None

    def specifies(self, hit: Hit, subject: Subject) -> bool:
        """Whether it says what this API should do. Issues, answers, scripts and other APIs' pages don't."""
        if hit.kind != "docs" or (hit.document.link or "").endswith(".py"):
            return False
        if hit.document.api is None:
            return self._mode == "api"
        return hit.document.api in links.aliases(self._store, [*subject.names, *subject.owners])

    def _linked(
        self, subject: Subject, sieve: Sieve, tokens: int | None, shown: Counter[tuple[int, int]]
    ) -> tuple[list[int], list[Passage]]:
        groups = [group for kind in self.kinds for group in self._groups(subject, sieve, kind) if group[0]]
        candidates = list(dict.fromkeys(number for numbers, _ in groups for number in numbers))
        if all(len(numbers) <= quota for numbers, quota in groups):
            whole = [Passage(number, -1, _whole(sieve, number)) for number in candidates]
            if tokens is None or sum(count_tokens(each.text) + 1 for each in whole) <= tokens:
                return candidates, whole
        chosen: list[int] = []
        ranked: dict[tuple[int, int], Passage] = {}
        # Group by group, or hundreds of issues could push the one doc page out of the nearest passages.
        for numbers, quota in groups:
            passages = _unseen_first(sieve.passages(self._ranker.within(subject.query, numbers)), shown)
            chosen += [number for number in _documents(passages) if number not in chosen][:quota]
            ranked |= {(passage.document, passage.position): passage for passage in passages}
        return chosen, _unseen_first(list(ranked.values()), shown)

    def _groups(self, subject: Subject, sieve: Sieve, kind: DocumentKind) -> list[_Group]:
        quota = _TOP if len(self.kinds) == 1 else 1
        if kind != "docs":
            return [(self._mentioning(subject, sieve, kind), quota)]
        page = links.own_page(self._store, subject.names) or links.own_page(self._store, subject.owners)
        callees = sieve.documents([number for number in sieve.callee_pages if number != page])[:_CALLEES]
        if page and sieve.documents([page]):
            return [([page], 1), (callees, 1)]
        mentioning = self._mentioning(subject, sieve, kind)
        return [(mentioning, quota), (callees, 1 if mentioning else quota)]

    def _mentioning(self, subject: Subject, sieve: Sieve, kind: DocumentKind) -> list[int]:
        found = links.linked(self._store, subject.names, kind, method=bool(subject.owners))
        found = found or links.linked(self._store, subject.owners, kind, method=False)
        limit = _MOST_RANKED if all(each.embedded for each in found) else _SHORTLIST
        return sieve.documents([each.document for each in found[:_MOST_RANKED]])[:limit]

    def _hit(self, number: int, taken: Sequence[Passage]) -> Hit | None:
        own = [passage for passage in taken if passage.document == number]
        found = self._store.document(number)
        if not own or not found:
            return None
        text, last = "", None
        for passage in sorted(own, key=lambda passage: passage.position):
            text += "" if last is None else "\n\n" if passage.position == last + 1 else _OMISSION
            text, last = text + passage.text, passage.position
        return Hit(*found, text, own[0].score)


def _whole(sieve: Sieve, number: int) -> str:
    return _start(sieve.text(number), WHOLE_DOCUMENT_TOKENS)


def _best(chosen: Sequence[int], ranked: Sequence[Passage]) -> list[Passage]:
    return [next(passage for passage in ranked if passage.document == number) for number in chosen]


def _unseen_first(passages: Sequence[Passage], shown: Counter[tuple[int, int]]) -> list[Passage]:
    return sorted(passages, key=lambda each: (shown[each.document, each.position], -(each.score or 0)))


def _documents(passages: Sequence[Passage]) -> list[int]:
    return list(dict.fromkeys(passage.document for passage in passages))


def _within(
    tokens: int, chosen: Sequence[int], ranked: Sequence[Passage], shown: Counter[tuple[int, int]]
) -> list[Passage]:
    """Each document's best passage, cut to a fair share if need be, and then the best that still fit."""
    best = _best(chosen, ranked)
    best = best[: tokens // _SHORTEST] if sum(count_tokens(each.text) + 1 for each in best) > tokens else best
    taken = []
    for place, passage in enumerate(sorted(best, key=lambda passage: len(passage.text))):
        taken.append(replace(passage, text=_start(passage.text, tokens // (len(best) - place) - 1)))
        tokens -= count_tokens(taken[-1].text) + 1
    least_shown = min((shown[each.document, each.position] for each in ranked), default=0)
    for passage in ranked:
        cost = count_tokens(passage.text + _OMISSION)
        if (
            passage not in best
            and cost <= tokens
            and shown[passage.document, passage.position] == least_shown
        ):
            taken.append(passage)
            tokens -= cost
    return taken


def _start(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    # In small steps, so that one long paragraph does not waste most of the room.
    kept = ""
    for piece in split(text, count_tokens, max(tokens // 4, min(tokens, _SHORTEST))):
        longer = f"{kept}\n{piece}" if kept else piece
        if count_tokens(longer) > tokens:
            break
        kept = longer
    return kept
