"""Calls of the `pytest_llmgen_*` hooks. A mistake in one is told as a message that names the hook."""

import contextlib
import traceback
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pytest

from pytest_llmgen._core.errors import LlmgenError, ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Goal, KeptTest, Rejected, Rejection, Reply, Request, Target, Usage
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._engine.asking import prompt_tokens
from pytest_llmgen._pytest.own_model import Model


class Hooks:
    """Also a `ContextProvider`, for `pytest_llmgen_context`."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def targets(self, targets: Sequence[Target]) -> list[Target]:
        """What the hooks leave, in the original order, on which equal results depend."""
        left = list(targets)
        with _blaming("pytest_llmgen_modify_targets"):
            self._config.hook.pytest_llmgen_modify_targets(config=self._config, targets=left)
            names = {target.name for target in left}
        return [target for target in targets if target.name in names]

    def text_for(self, target: Target, wanted: Collection[Goal], tokens: int, known: str) -> str:
        with _blaming("pytest_llmgen_context"):
            texts = self._config.hook.pytest_llmgen_context(config=self._config, target=target)
            return mask_secrets("\n".join(texts)).strip()

    def size(self, tokens: int) -> int:
        return 0

    def documentation_of(self, target: Target) -> str:
        return ""

    def model(self, name: str | None) -> "Supplied | None":
        with _blaming("pytest_llmgen_model"):
            model = self._config.hook.pytest_llmgen_model(config=self._config, name=name)
        if model is not None and not isinstance(model, Model):
            raise LlmgenError(f"pytest_llmgen_model must return a pytest_llmgen.Model or None, not {model!r}")
        return None if model is None else Supplied(model)

    def veto(self, test: KeptTest) -> Rejected | None:
        with _blaming("pytest_llmgen_veto"):
            reason = self._config.hook.pytest_llmgen_veto(config=self._config, test=test)
        return Rejected(Rejection.VETOED, str(reason), test.code) if reason else None


class Supplied:
    """A hook's model, as the engine needs it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._closed = False
        self.name, self.destination = model.name, model.destination
        self.small, self.concurrency = model.small, max(1, model.concurrency)

    def start(self) -> None:
        pass

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        with _blaming(f"{self.name}'s price()"):
            return self._model.price(prompt_tokens, completion_tokens)

    def complete(self, request: Request) -> Reply:
        with _blaming(f"{self.name}'s complete()", ModelUnusable):
            reply = self._model.complete(request)
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise ModelUnusable(f"{self.name}'s complete() must return a pytest_llmgen.Reply with text")
        if reply.usage.requests:
            return reply
        # Else no budget would ever be spent.
        sent = reply.usage.prompt_tokens or prompt_tokens(request)
        received = reply.usage.completion_tokens or count_tokens(reply.text)
        return replace(reply, usage=Usage(1, sent, received, reply.usage.cost or self.price(sent, received)))

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with _blaming(f"{self.name}'s close()"):
                self._model.close()


@contextlib.contextmanager
def _blaming(name: str, kind: type[LlmgenError] = LlmgenError) -> Iterator[None]:
    try:
        yield
    except (ModelUnusable, RequestFailed):
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename}:{frame.lineno}"
        raise kind(mask_secrets(f"{name} failed at {place}: {type(error).__name__}: {error}")) from None
