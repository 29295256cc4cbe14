"""Dense ranking of passages. Documents are embedded when a ranking first needs them."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval.embedder import Embedder, Vectors
from pytest_llmgen._retrieval.embedding import STORED_AS, Track, embed, shortened
from pytest_llmgen._retrieval.records import Passage, RetrievalError
from pytest_llmgen._retrieval.store import Store, marks

# An example says more about inputs than prose that is a little closer to the query.
_CODE_BONUS = 0.08
# The start of a query says most, and its length is most of a search's time.
_QUERY_TOKENS = 64
# Enough to hold three documents, however many passages each has.
_NEAREST = 256
_SHARDS = 2
_VECTORS = "select passages.id, vector from {} join vectors using (digest) where {}"


class DenseRanker:
    def __init__(self, store: Store, load: Callable[[], Embedder], track: Track = iter) -> None:
        self._store, self._load, self._track = store, load, track
        self._model = store.model
        self._whole: dict[tuple[DocumentKind, ...], Any] = {}
        # Each source is ranked by itself, for the same query.
        self._last_vector = lru_cache(1)(self.vector)

    @cached_property
    def _embedder(self) -> Embedder:
        return self._load()

    def within(self, query: str, documents: Sequence[int]) -> list[Passage]:
        among = marks(documents)
        missing = self._store.run(
            f"select id from documents where id in {among} and not embedded", *documents
        )
        self._embed([number for (number,) in missing])
        vector = self._last_vector(query)
        table = self._table(vector, _VECTORS.format("passages", f"document in {among}"), *documents)
        return self._nearest(table, vector)

    def anywhere(self, query: str, kinds: Sequence[DocumentKind]) -> list[Passage]:
        vector = self._last_vector(query)
        if tuple(kinds) not in self._whole:
            self._embed(self._store.unembedded(kinds))
            tables = """collections join documents on collection = collections.id
                join passages on document = documents.id"""
            statement = _VECTORS.format(tables, f"linked and kind in {marks(kinds)}")
            self._whole[tuple(kinds)] = self._table(vector, statement, *kinds, shards=_SHARDS)
        return self._nearest(self._whole[tuple(kinds)], vector)

    def _embed(self, documents: Sequence[int]) -> None:
        if documents:
            embed(self._store, self._embedder, self._model, documents, self._track)

    def vector(self, query: str) -> Vectors:
        tokens = min(_QUERY_TOKENS, self._embedder.window)
        return self._embedder.query(shortened(query.replace("\n\n", "\n"), self._embedder, tokens))

    def _table(self, like: Vectors, statement: str, *values: object, shards: int = 1) -> Any:
        # After torch, which has to be the one to load OpenMP on macOS.
        import faiss

        size = like.shape[1]
        # faiss gives one query one thread, so a large table is searched in parts.
        table = faiss.IndexShards(size, shards > 1)
        table.successive_ids = False
        for _ in range(shards):
            part = faiss.IndexScalarQuantizer(size, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)
            table.add_shard(faiss.IndexIDMap(part))
        for rows in self._store.batches(statement, *values):
            numbers, blobs = zip(*rows, strict=True)
            flat = np.frombuffer(b"".join(blobs), STORED_AS)
            if flat.size != size * len(rows):
                raise RetrievalError(
                    f"{self._model} no longer gives vectors of the size that the index holds. "
                    "Run `llmgen index embed --replace`."
                )
            table.add_with_ids(flat.reshape(-1, size).astype(np.float32), np.array(numbers, np.int64))
        return table

    def _nearest(self, table: Any, vector: Vectors) -> list[Passage]:
        scores, numbers = table.search(vector, _NEAREST)
        # faiss pads a short result with -1.
        found = {int(n): float(score) for n, score in zip(numbers[0], scores[0], strict=True) if n >= 0}
        rows = self._store.run(
            f"select id, code, document, position, text from passages where id in {marks(list(found))}",
            *found,
        )
        # Rounded, so that the last bits of a sum, which differ between machines, seldom decide the order.
        passages = [
            Passage(document, position, text, round(found[number] + code * _CODE_BONUS, 3))
            for number, code, document, position, text in rows
        ]
        passages.sort(key=lambda each: (-(each.score or 0), each.text, each.document))
        # A package and its subpackage, or a repository and its export, hold the same documents.
        return list({(each.score, each.text): each for each in reversed(passages)}.values())[::-1]
