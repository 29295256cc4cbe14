"""Ranking in a process of its own, so that torch's memory and threads stay out of the user's pytest."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._llm.channel import Channel
from pytest_llmgen._llm.process import ModelProcess
from pytest_llmgen._retrieval.records import Passage, RetrievalError
from pytest_llmgen._retrieval.store import Store

# A shorter wait needs no progress bar.
_QUIET_SECONDS = 3
# More take over a minute, which a log without progress bars should explain too.
_QUIET_DOCUMENTS = 200


class RankerProcess:
    """The process starts with the first question."""

    def __init__(self, cache: Path) -> None:
        self._process = ModelProcess(__name__, {"cache": str(cache)})

    def within(self, query: str, documents: Sequence[int]) -> list[Passage]:
        return self._ask({"query": query, "documents": list(documents)})

    def anywhere(self, query: str, kinds: Sequence[DocumentKind]) -> list[Passage]:
        return self._ask({"query": query, "kinds": list(kinds)})

    def close(self) -> None:
        self._process.close()

    def _ask(self, question: dict[str, Any]) -> list[Passage]:
        try:
            answer = self._process.ask(question)
        except LlmgenError as error:
            answer = {"failure": str(error).replace("the model's", "the embedding model's")}
        if "failure" in answer:
            raise RetrievalError(f"{answer['failure']}\nTo run without retrieval: --llmgen-retrieval=off")
        return [Passage(*fields) for fields in answer["passages"]]


class _UsersTerminal:
    def __init__(self, channel: Channel) -> None:
        self.write = channel.show
        self.isatty = lambda: channel.terminal


def _serve() -> None:
    channel = Channel()
    from tqdm import tqdm  # type: ignore[import-untyped]

    from pytest_llmgen._retrieval.embedder import SentenceEmbedder
    from pytest_llmgen._retrieval.ranking import DenseRanker

    def track(documents: Sequence[int]) -> Any:
        if len(documents) > _QUIET_DOCUMENTS:
            channel.show(f"\nllmgen: embedding {len(documents):,} documents, which later runs will reuse\n")
        shown = {"file": _UsersTerminal(channel), "leave": False, "disable": None, "delay": _QUIET_SECONDS}
        return tqdm(documents, "llmgen: embedding", unit="document", **shown)

    ranker = None
    while question := channel.question():
        try:
            if ranker is None:
                store = Store(Path(channel.config["cache"]))
                ranker = DenseRanker(store, partial(SentenceEmbedder, store.model), track)
            if "kinds" in question:
                passages = ranker.anywhere(question["query"], question["kinds"])
            else:
                passages = ranker.within(question["query"], question["documents"])
        except LlmgenError as error:
            channel.answer(question["id"], {"failure": str(error)})
        else:
            channel.answer(question["id"], {"passages": list(map(dataclasses.astuple, passages))})


if __name__ == "__main__":
    _serve()
