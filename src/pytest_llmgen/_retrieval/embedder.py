"""The embedding model. Its libraries take seconds and a gigabyte: never import them in the user's pytest."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pytest_llmgen._retrieval.records import RetrievalError

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    @property
    def window(self) -> int:
        """How many tokens of a text it reads."""

    def count(self, text: str) -> int: ...

    def passages(self, texts: Sequence[str]) -> Vectors:
        """Of length 1, like the query's."""

    def query(self, text: str) -> Vectors: ...


class SentenceEmbedder:
    def __init__(self, name: str) -> None:
        self.model = _load(name)
        self._tokenizer = self.model.tokenizer
        self.window = int(self.model.max_seq_length) - int(self._tokenizer.num_special_tokens_to_add())

    def count(self, text: str) -> int:
        return len(self._tokenizer.tokenize(text, verbose=False))

    def passages(self, texts: Sequence[str]) -> Vectors:
        return np.asarray(self.model.encode_document(list(texts), **_OPTIONS), np.float32)

    def query(self, text: str) -> Vectors:
        return np.asarray(self.model.encode_query([text], **_OPTIONS), np.float32)


_OPTIONS = {"normalize_embeddings": True, "show_progress_bar": False}


def _load(name: str) -> Any:
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise RetrievalError(f"the embedding model's folder, {name}, does not exist")
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity(logging.ERROR)
    transformers_logging.disable_progress_bar()
    # What is on disk comes first: asking the hub takes seconds, and minutes where it is out of reach.
    for local in (True, False):
        try:
            return SentenceTransformer(name, local_files_only=local)
        except Exception as error:  # each file of a model is read by another library
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
    raise RetrievalError(f"cannot load the embedding model {name}: {cause}")
