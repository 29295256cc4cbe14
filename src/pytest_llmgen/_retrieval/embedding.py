"""Splits and embeds documents, in steps that an interrupt does not lose."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_llmgen._retrieval.embedder import Embedder
from pytest_llmgen._retrieval.passages import has_code, split
from pytest_llmgen._retrieval.records import RetrievalError
from pytest_llmgen._retrieval.store import Store, marks

STORED_AS = np.dtype("<f2")
Track = Callable[[Sequence[int]], Iterable[int]]
"""Shows the progress of a loop over documents."""

# Three of these fit the default budget. They are shorter still where the model reads less.
_PASSAGE_TOKENS = 192
_TITLE_TOKENS = 32
# What follows is mostly logs, and would cost minutes for one document.
_MOST_PASSAGES = 64
# Enough for the model to find texts of like length for its batches.
_STEP = 512


@dataclass(frozen=True)
class _Piece:
    text: str
    titled: str

    @property
    def digest(self) -> bytes:
        return hashlib.blake2b(self.titled.encode(), digest_size=16).digest()


def shortened(text: str, embedder: Embedder, tokens: int) -> str:
    """Its start. No token is longer than a line, so the rest need not be looked at."""
    return next(split(text[: tokens * 80], embedder.count, tokens), "")


def embed(store: Store, embedder: Embedder, model: str, documents: Sequence[int], track: Track = iter) -> int:
    """Returns how many passages the model read. It never reads one twice."""
    read, step = 0, dict[int, list[_Piece]]()
    for number in track(documents):
        step[number] = list(_pieces(store, embedder, number))
        if sum(map(len, step.values())) >= _STEP or number == documents[-1]:
            read += _store_step(store, embedder, model, step)
            step.clear()
    return read


def _pieces(store: Store, embedder: Embedder, number: int) -> Iterator[_Piece]:
    for title, text in store.run("select title, text from documents where id = ?", number):
        limit = min(embedder.window, _PASSAGE_TOKENS)
        # A passage seldom names its subject.
        heading = shortened(title, embedder, min(_TITLE_TOKENS, limit // 4)) + "\n"
        passages = split(text or title, embedder.count, limit - embedder.count(heading))
        yield from (_Piece(each, heading + each) for each in itertools.islice(passages, _MOST_PASSAGES))


def _store_step(store: Store, embedder: Embedder, model: str, step: dict[int, list[_Piece]]) -> int:
    texts = {piece.digest: piece.titled for pieces in step.values() for piece in pieces}
    for (digest,) in store.run(f"select digest from vectors where digest in {marks(list(texts))}", *texts):
        del texts[digest]
    vectors = embedder.passages(list(texts.values())).astype(STORED_AS) if texts else ()
    with store.transaction():
        if store.model != model:
            raise RetrievalError("the index was given another embedding model meanwhile; run this again")
        rows = [(digest, vector.tobytes()) for digest, vector in zip(texts, vectors, strict=True)]
        store.run_each("insert or ignore into vectors values (?, ?)", rows)
        for number, pieces in step.items():
            # Another process may have embedded or removed it meanwhile.
            if store.run("select 1 from documents where id = ? and not embedded", number):
                store.run("update documents set embedded = 1 where id = ?", number)
                store.run_each(
                    "insert into passages (document, position, code, digest, text) values (?, ?, ?, ?, ?)",
                    [(number, at, has_code(p.text), p.digest, p.text) for at, p in enumerate(pieces)],
                )
    return len(texts)
