"""What a model is told about a target: the language's analysis, and what providers add to it."""

import contextlib
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Protocol, runtime_checkable

from pytest_llmgen._core.records import Goal, Source, Target
from pytest_llmgen._engine.language import Analyser, Describer, PromptContext
from pytest_llmgen._engine.work import Describing

# A helper that is busy, or has hung, must not hold up the requests.
_PATIENCE_SECONDS = 2.0


class ContextProvider(Protocol):
    """A source of more text, such as a hook or retrieval."""

    def text_for(self, target: Target, wanted: Collection[Goal], tokens: int, known: str) -> str:
        """`known` is the target's context, which the request holds already."""

    def size(self, tokens: int) -> int:
        """A quick estimate of one text, in tokens."""

    def documentation_of(self, target: Target) -> str:
        """The part of its texts so far that specifies the target, and that a test may therefore quote."""


@runtime_checkable
class SnippetProvider(Protocol):
    """A provider whose documents may show calls. Those are tried without a model."""

    def snippets_for(self, target: Target) -> Sequence[Source]: ...

    def credit(self, target: Target, sources: Sequence[Source]) -> None:
        """Inputs were taken from these."""


class Contexts:
    def __init__(self, analyser: Analyser, providers: Sequence[ContextProvider] = ()) -> None:
        self._foreseen: dict[str, tuple[object, Future[list[PromptContext]], int]] = {}
        self._analyser, self._providers = analyser, providers
        self._snippets = next((each for each in providers if isinstance(each, SnippetProvider)), None)

    def build(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext:
        analysed = self._analysed(target, wanted, tokens)
        added = [each.text_for(target, wanted, tokens, analysed.context) for each in self._providers]
        # The code comes last, next to the instruction: a small model follows what it read last.
        context = _joined([*added, analysed.context])
        return replace(analysed, context=context, shared=(*analysed.shared, *filter(None, added)))

    @property
    def has_snippets(self) -> bool:
        return self._snippets is not None

    def snippets_for(self, target: Target) -> tuple[Source, ...]:
        return tuple(self._snippets.snippets_for(target)) if self._snippets else ()

    def credit(self, target: Target, sources: Sequence[Source]) -> None:
        if self._snippets:
            self._snippets.credit(target, sources)

    def interface_of(self, name: str, target: Target | None, tokens: int) -> str:
        """For a dispute. The function may have no gap, and then is no target."""
        if isinstance(self._analyser, Describer):
            return self._analyser.interface_of(name, tokens)
        return self._analyser.context_for(target, (), tokens).context if target else ""

    def definitions(self, target: Target, names: Sequence[str], tokens: int) -> str:
        if names and isinstance(self._analyser, Describer):
            return self._analyser.definitions(target, names, tokens)
        return ""

    def foresee(self, work: Describing, contexts: "Future[list[PromptContext]]") -> None:
        """Another process is building these."""
        for at, subject in enumerate(work.subjects):
            self._foreseen[subject[0].name] = subject, contexts, at

    def _analysed(self, target: Target, wanted: Collection[Goal], tokens: int) -> PromptContext:
        if foreseen := self._foreseen.pop(target.name, None):
            subject, contexts, at = foreseen
            if subject == (target, frozenset(wanted), tokens):
                with contextlib.suppress(TimeoutError):
                    return contexts.result(_PATIENCE_SECONDS)[at]
        return self._analyser.context_for(target, wanted, tokens)

    def size(self, target: Target, tokens: int) -> int:
        added = sum(provider.size(tokens) for provider in self._providers)
        return self._analyser.context_size(target, tokens) + added

    def documented(self, target: Target) -> Target:
        added = [provider.documentation_of(target) for provider in self._providers]
        return replace(target, documentation=_joined([target.documentation, *added]))


def _joined(texts: Sequence[str]) -> str:
    return "\n\n".join(text for text in texts if text)
