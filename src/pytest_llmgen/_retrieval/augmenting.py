"""Retrieval for one run: it adds documents to prompts, and offers those that show a call as seeds."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Goal, Source, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._python.explore.seeds.snippets import signs_of
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._report.record import UsedDocument
from pytest_llmgen._retrieval.quoting import defused, quoted
from pytest_llmgen._retrieval.ranker_process import RankerProcess
from pytest_llmgen._retrieval.records import RetrievalError, Subject, model_name
from pytest_llmgen._retrieval.retriever import WHOLE_DOCUMENT_TOKENS, Retriever
from pytest_llmgen._retrieval.showing import sources_showing
from pytest_llmgen._retrieval.store import Store, require_extra
from pytest_llmgen._retrieval.subjects import docstrings_of, named_subject, python_subject

# For estimates: what a whole issue or page usually takes, as a share of the limit.
_USUAL_WHOLE_TOKENS = WHOLE_DOCUMENT_TOKENS // 4
# Where a mode checks the docs, tests are written from the API's own page, so it gets more room.
_SPECIFICATION_BUDGETS = 3


class Retrieval:
    """Make it before any test runs: it checks the index and the settings, and starts nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._checks_docs = MODES[settings.mode].checks_docs
        self._index: SourceIndex | None = None
        try:
            self._store = Store(settings.cache, model_name(settings.embedding_model, settings.root))
        except RetrievalError as error:
            raise SettingsError(f"{error}\nTo run without retrieval: --llmgen-retrieval=off") from error
        self._ranker = RankerProcess(settings.cache)
        mode: Literal["basic", "api"] = "basic" if settings.retrieval == "basic" else "api"
        self._retriever = Retriever(self._store, self._ranker, mode, sorted(settings.documents))
        self._specifications: dict[str, dict[str, None]] = defaultdict(dict)
        self._used: dict[UsedDocument, None] = {}
        try:
            self._check()
        except RetrievalError as error:
            self.close()
            raise SettingsError(f"{error}\nTo run without retrieval: --llmgen-retrieval=off") from error

    def _check(self) -> None:
        require_extra()
        if self._settings.retrieval or self._settings.documents:
            self._retriever.require(sorted(self._settings.documents))

    @property
    def documents(self) -> tuple[UsedDocument, ...]:
        """What the prompts have held so far, and what inputs were taken from."""
        return tuple(self._used)

    @property
    def identity(self) -> str:
        """Changes when other documents could be retrieved, so that exhausted targets are tried again."""
        settings, kinds = self._settings, self._retriever.kinds
        sizes = [
            (c.kind, c.name, c.documents, c.left_out) for c in self._store.collections() if c.kind in kinds
        ]
        facts = (settings.retrieval or "api", settings.retrieval_tokens, sizes)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def use_source(self, index: SourceIndex | None) -> None:
        """With the index of Python source, queries hold the uncovered code."""
        self._index = index

    def close(self) -> None:
        self._ranker.close()
        self._store.close()

    def _subject(self, target: Target, wanted: Collection[Goal]) -> Subject:
        if self._index is not None:
            return python_subject(self._index, target, wanted, body=not self._checks_docs)
        if self._checks_docs:
            return named_subject(target)
        lines = (self._settings.root / target.path).read_text("utf-8", errors="replace").split("\n")
        return named_subject(target, "\n".join(lines[target.first_line - 1 : target.last_line]))

    def _function(self, target: Target) -> Function | None:
        return self._index.functions.get(target.name) if self._index else None

    def text_for(self, target: Target, wanted: Collection[Goal], tokens: int, known: str) -> str:
        subject, function = self._subject(target, wanted), self._function(target)
        # The analysis has chosen how much of the docstring is worth sending. A specification is needed whole.
        if self._index and function and self._settings.context != "none" and not self._checks_docs:
            known += f"\n\n{docstrings_of(self._index, function)}"
        budget = self._budget(tokens)
        hits = self._retriever.retrieve(subject, budget, known) if self._retriever.kinds else []
        if self._checks_docs:
            if page := self._retriever.own_page(subject, budget and budget * _SPECIFICATION_BUDGETS, known):
                hits = [page, *(hit for hit in hits if hit.document != page.document)]
        for hit in hits:
            document = hit.document
            self._used[UsedDocument(target.name, document.title, document.link, document.licence)] = None
            if self._retriever.specifies(hit, subject):
                self._specifications[target.name][defused(hit.text)] = None
        return quoted(hits)

    def snippets_for(self, target: Target) -> list[Source]:
        function = self._function(target)
        if self._index is None or function is None or function.kind == "nested":
            return []
        allow = self._settings.allow
        # With confinement opened, a stranger could choose the address or the command that the code is given.
        is_confined = not (allow.network or allow.subprocess or allow.write or allow.read)
        kinds = [kind for kind in self._retriever.kinds if kind == "docs" or is_confined]
        subject = python_subject(self._index, target, (), body=False)
        return sources_showing(self._store, subject, signs_of(self._index, function), kinds)

    def credit(self, target: Target, sources: Sequence[Source]) -> None:
        for source in sources:
            self._used[UsedDocument(target.name, source.title, source.link, source.licence, "inputs")] = None

    def documentation_of(self, target: Target) -> str:
        return "\n\n".join(self._specifications.get(target.name, ()))

    def size(self, tokens: int) -> int:
        budget = self._budget(tokens)
        return 0 if not self._retriever.kinds else _USUAL_WHOLE_TOKENS if budget is None else budget

    def _budget(self, tokens: int) -> int | None:
        """It shrinks with the context's: for targets that share a request, and after too long a one."""
        budget, full = self._settings.retrieval_tokens, self._settings.context_tokens
        if budget is None and tokens >= full:
            return None
        return (budget or WHOLE_DOCUMENT_TOKENS) * min(tokens, full) // full
