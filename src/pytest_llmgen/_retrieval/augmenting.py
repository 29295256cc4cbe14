"""Retrieval for one run: it wraps a Language, and adds documents to its briefs."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal, cast

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Goal, Reply, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Language, PromptContext, Results
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._report.record import UsedDocument
from pytest_llmgen._retrieval.quoting import defused, quoted
from pytest_llmgen._retrieval.ranker_process import RankerProcess
from pytest_llmgen._retrieval.records import RetrievalError, Subject, model_name
from pytest_llmgen._retrieval.retriever import WHOLE_DOCUMENT_TOKENS, Retriever
from pytest_llmgen._retrieval.store import Store, require_extra
from pytest_llmgen._retrieval.subjects import named_subject, python_subject

# For estimates: what a whole issue or page usually takes, as a share of the limit.
_USUAL_WHOLE_TOKENS = WHOLE_DOCUMENT_TOKENS // 4
_FROM_SPECIFICATION = ("spec", "bugs")
# In those modes the tests are written from the API's own page, so it gets more room.
_SPECIFICATION_BUDGETS = 3


class Retrieval:
    """Make it before any test runs: it checks the index and the settings, and starts nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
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
        """What the prompts have held so far."""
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

    def wrap(self, language: Language, index: SourceIndex | None = None) -> Language:
        """With the index of Python source, queries hold the uncovered code."""
        return cast(Language, _Augmented(language, index, self))

    def close(self) -> None:
        self._ranker.close()
        self._store.close()

    def subject(self, index: SourceIndex | None, target: Target, wanted: Collection[Goal]) -> Subject:
        if index is None:
            return named_subject(target)
        return python_subject(index, target, wanted, body=self._settings.mode not in _FROM_SPECIFICATION)

    def augment(
        self, context_for: PromptContext, target: Target, subject: Subject, tokens: int
    ) -> PromptContext:
        budget = self._budget(tokens)
        hits = self._retriever.retrieve(subject, budget) if self._retriever.kinds else []
        if self._settings.mode in _FROM_SPECIFICATION:
            if page := self._retriever.own_page(subject, budget and budget * _SPECIFICATION_BUDGETS):
                hits = [page, *(hit for hit in hits if hit.document != page.document)]
        for hit in hits:
            document = hit.document
            self._used[UsedDocument(target.name, document.title, document.link, document.licence)] = None
            if self._retriever.specifies(hit, subject):
                self._specifications[target.name][defused(hit.text)] = None
        # The code comes last, next to the instruction: a small model follows what it read last.
        context = "\n\n".join(filter(None, [quoted(hits), context_for.context]))
        return dataclasses.replace(context_for, context=context)

    def documented(self, target: Target) -> Target:
        """With the docs that its prompts have held, which a test may then quote."""
        texts = [target.documentation, *self._specifications.get(target.name, ())]
        return dataclasses.replace(target, documentation="\n\n".join(filter(None, texts)))

    def size(self, tokens: int) -> int:
        budget = self._budget(tokens)
        return 0 if not self._retriever.kinds else _USUAL_WHOLE_TOKENS if budget is None else budget

    def _budget(self, tokens: int) -> int | None:
        """It shrinks with the context's: for targets that share a request, and after too long a one."""
        budget, full = self._settings.retrieval_tokens, self._settings.context_tokens
        if budget is None and tokens >= full:
            return None
        return (budget or WHOLE_DOCUMENT_TOKENS) * min(tokens, full) // full


class _Augmented:
    def __init__(self, language: Language, index: SourceIndex | None, retrieval: Retrieval) -> None:
        self._language, self._index, self._retrieval = language, index, retrieval

    def __getattr__(self, name: str) -> Any:
        return getattr(self._language, name)

    def context_for(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext:
        subject = self._retrieval.subject(self._index, target, wanted)
        return self._retrieval.augment(
            self._language.context_for(target, wanted, tokens), target, subject, tokens
        )

    def from_reply(self, targets: Sequence[Target], reply: Reply) -> Results:
        return self._language.from_reply([self._retrieval.documented(each) for each in targets], reply)

    def context_size(self, target: Target, tokens: int) -> int:
        return self._language.context_size(target, tokens) + self._retrieval.size(tokens)
