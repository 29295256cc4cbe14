"""Retrieval for one run: it wraps a Language, and adds documents to its briefs."""

import dataclasses
import hashlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

from pytest_llmgen._domain import Goal, Target
from pytest_llmgen._engine.language import Brief, Language
from pytest_llmgen._errors import SettingsError
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._report.record import UsedDocument
from pytest_llmgen._retrieval.quoting import defused, quoted
from pytest_llmgen._retrieval.ranker_process import RankerProcess
from pytest_llmgen._retrieval.records import RetrievalError, Subject
from pytest_llmgen._retrieval.retriever import WHOLE_DOCUMENT_TOKENS, Retriever
from pytest_llmgen._retrieval.store import Store, require_extra
from pytest_llmgen._retrieval.subjects import named_subject, python_subject
from pytest_llmgen._settings import Settings

# For estimates: what a whole issue or page usually takes, as a share of the limit.
_USUAL_WHOLE_TOKENS = WHOLE_DOCUMENT_TOKENS // 4


def model_name(name: str | None, base: Path) -> str | None:
    """A folder is recorded by its absolute path, and the default model under one of its two names."""
    if name and ((base / name).is_dir() or name.startswith((".", "~"))):
        return os.path.abspath(base / os.path.expanduser(name))
    return f"sentence-transformers/{name}" if name and "/" not in name and name.startswith("all-") else name


class Retrieval:
    """Make it before any test runs: it checks the index and the settings, and starts nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        try:
            self._store = Store(settings.cache, model_name(settings.embedding_model, settings.root))
        except RetrievalError as error:
            raise SettingsError(f"--llmgen-retrieval: {error}") from error
        self._ranker = RankerProcess(settings.cache)
        mode = "basic" if settings.retrieval == "basic" else "api"
        self._retriever = Retriever(self._store, self._ranker, mode, sorted(settings.documents))  # type: ignore[arg-type]
        self._used: dict[UsedDocument, None] = {}
        try:
            self._check()
        except RetrievalError as error:
            self.close()
            raise SettingsError(f"{error}\nTo run without retrieval: --llmgen-retrieval=off") from error

    def _check(self) -> None:
        require_extra()
        kinds = self._retriever.kinds
        if missing := sorted(self._settings.documents.difference(kinds)):
            raise RetrievalError(
                f"--llmgen-documents: the index has no {missing[0]}; add some with `llmgen index {missing[0]}`"
            )
        if self._settings.retrieval and not kinds:
            raise RetrievalError("--llmgen-retrieval: the index is empty; see `llmgen index --help`")

    @property
    def documents(self) -> tuple[UsedDocument, ...]:
        """What the prompts have held so far."""
        return tuple(self._used)

    @property
    def identity(self) -> str:
        """Changes when other documents could be retrieved, so that exhausted targets are tried again."""
        settings, kinds = self._settings, self._retriever.kinds
        sizes = [(c.kind, c.name, c.documents, c.left_out) for c in self._store.collections() if c.kind in kinds]
        facts = (settings.retrieval or "api", settings.retrieval_tokens, sizes)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def wrap(self, language: Language, index: SourceIndex | None = None) -> Language:
        """With the index of Python source, queries hold the uncovered code."""
        return cast(Language, _Augmented(language, index, self))

    def close(self) -> None:
        self._ranker.close()
        self._store.close()

    def subject(self, index: SourceIndex | None, target: Target, wanted: Collection[Goal]) -> Subject:
        if index is None:
            return named_subject(target)
        return python_subject(index, target, wanted, body=self._settings.mode not in ("spec", "bugs"))

    def augment(self, brief: Brief, target: Target, subject: Subject, tokens: int) -> Brief:
        hits = self._retriever.retrieve(subject, self._budget(tokens)) if self._retriever.kinds else []
        for hit in hits:
            document = hit.document
            self._used[UsedDocument(target.name, document.title, document.link, document.licence)] = None
        # The code comes last, next to the instruction: a small model follows what it read last.
        context = "\n\n".join(filter(None, [quoted(hits), brief.context]))
        return dataclasses.replace(brief, context=context)

    def size(self, tokens: int) -> int:
        budget = self._budget(tokens)
        return 0 if not self._retriever.kinds else _USUAL_WHOLE_TOKENS if budget is None else budget

    def _budget(self, tokens: int) -> int | None:
        """It shrinks with the context's: for targets that share a request, and after one that was too long."""
        budget, full = self._settings.retrieval_tokens, self._settings.context_tokens
        if budget is None and tokens >= full:
            return None
        return (budget or WHOLE_DOCUMENT_TOKENS) * min(tokens, full) // full


class _Augmented:
    def __init__(self, language: Language, index: SourceIndex | None, retrieval: Retrieval) -> None:
        self._language, self._index, self._retrieval = language, index, retrieval

    def __getattr__(self, name: str) -> Any:
        return getattr(self._language, name)

    def brief(self, target: Target, wanted: Collection[Goal], tokens: int) -> Brief:
        subject = self._retrieval.subject(self._index, target, wanted)
        return self._retrieval.augment(self._language.brief(target, wanted, tokens), target, subject, tokens)

    def brief_size(self, target: Target, tokens: int) -> int:
        return self._language.brief_size(target, tokens) + self._retrieval.size(tokens)
