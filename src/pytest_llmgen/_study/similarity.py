"""How alike sets of tests are, by the embeddings of their normalised code."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import distance

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._retrieval.embedder import SentenceEmbedder
from pytest_llmgen._study.normalising import normalised_tests
from pytest_llmgen._study.rows import Row, grouped
from pytest_llmgen._study.store import Shelf
from pytest_llmgen._study.study_file import REFERENCE

Vector = list[float]


@dataclass(frozen=True)
class Likeness:
    """Of two levels of a factor, or of one and the reference, on one subject."""

    factor: str
    scoring: str
    subject: str
    first: str
    second: str
    euclidean: float
    cosine: float
    dot: float


class Embeddings:
    """The model is loaded only for tests that have no stored vector."""

    def __init__(self, model: str, results: Path) -> None:
        self._model = model
        self._shelf = Shelf(results / "embeddings", list[float])

    @cached_property
    def _embedder(self) -> SentenceEmbedder:
        if find_spec("sentence_transformers") is None:
            raise LlmgenError("sentence-transformers is missing: pip install 'pytest-llmgen[eval]'")
        return SentenceEmbedder(self._model)

    def of(self, row: Row) -> Vector | None:
        """The mean over its tests, since a whole file would not fit the model's window."""
        tests = sorted(test for code in row.code for test in normalised_tests(code))
        if not tests:
            return None
        if (vector := self._shelf.get([self._model, tests])) is None:
            vector = [float(value) for value in self._embedder.passages(tests).mean(axis=0)]
            self._shelf.put([self._model, tests], vector)
        return vector


def likenesses(
    rows: Sequence[Row], factors: Sequence[str], embed: Callable[[Row], Vector | None]
) -> list[Likeness]:
    """Two levels are compared where all else is equal, and those figures are averaged for each subject."""
    vectors = {id(row): vector for row in rows if (vector := embed(row))}
    usable = [row for row in rows if id(row) in vectors]
    references = {row.subject: row for row in usable if row.scoring == REFERENCE}
    measured: dict[tuple[str, str, str, str, str], list[Vector]] = defaultdict(list)
    for factor in factors:
        for one, other in _pairs([row for row in usable if row.levels], factor, references):
            key = (factor, one.scoring, one.subject, one.levels[factor], other.levels.get(factor, REFERENCE))
            measured[key].append(_measures(vectors[id(one)], vectors[id(other)]))
    found = []
    for key, values in measured.items():
        euclidean, cosine, dot = (round(float(mean), 6) for mean in np.mean(values, axis=0))
        found.append(Likeness(*key, euclidean, cosine, dot))
    return found


def _pairs(rows: Sequence[Row], factor: str, references: Mapping[str, Row]) -> Iterator[tuple[Row, Row]]:
    def all_else(row: Row) -> object:
        return row.subject, row.scoring, row.repeat, *(v for name, v in row.levels.items() if name != factor)

    for peers in grouped(rows, all_else).values():
        yield from combinations([*peers, *filter(None, [references.get(peers[0].subject)])], 2)


def _measures(one: Vector, other: Vector) -> Vector:
    return [distance.euclidean(one, other), 1 - distance.cosine(one, other), float(np.dot(one, other))]
