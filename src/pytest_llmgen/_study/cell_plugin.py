"""The plugin of a study's pytest sessions: it stands between the run and its model. PYTEST_DONT_REWRITE"""

import dataclasses
import os
import threading
import time

import pytest
from pydantic import TypeAdapter

from pytest_llmgen import Model
from pytest_llmgen._core.errors import ContextTooLong, ModelUnusable, RequestFailed, StorageError
from pytest_llmgen._core.records import Reply, Request, Usage
from pytest_llmgen._engine.asking import prompt_tokens
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._study.records import ORDER_VARIABLE, OVER_BUDGET, Exchange, Order
from pytest_llmgen._study.store import Purse, Shelf

# Taken out before the run copies the environment for its trials, since a model's URL may hold a password.
_ORDER = os.environ.pop(ORDER_VARIABLE, None)


@pytest.hookimpl(tryfirst=True)
def pytest_llmgen_model() -> Model | None:
    return Recorded(TypeAdapter(Order).validate_json(_ORDER)) if _ORDER else None


class Recorded(Model):
    """Stores every reply with its usage, also one without code, and answers from that store first.

    To the session it is free: the study keeps the budget, over all sessions.
    """

    def __init__(self, order: Order) -> None:
        model = open_model(order.model.settings(order.study_folder))
        assert model
        self._model, self._order = model, order
        self.name, self.small, self.concurrency = model.name, model.small, model.concurrency
        self._replies = Shelf(order.results / "replies", Exchange)
        self._transcript = Shelf(order.transcript, Exchange)
        self._purse = Purse(order.results)
        self._lock = threading.Lock()
        self._written = 0

    def price(self, prompt_tokens: int, completion_tokens: int) -> float:
        return 0.0

    def complete(self, request: Request) -> Reply:
        order = self._order
        request = dataclasses.replace(
            request, max_tokens=min(filter(None, (request.max_tokens, order.reply_tokens)))
        )
        content = dataclasses.asdict(request)
        del content["disputes"]  # the messages hold them, and stored keys were made without this field
        key = [order.model.name, order.model.api_base, order.repeat, content]
        try:
            if exchange := self._replies.get(key):
                exchange = dataclasses.replace(exchange, replayed=True)
            else:
                exchange = self._ask(request)
                self._replies.put(key, exchange)
        except StorageError as error:
            raise ModelUnusable(str(error)) from None
        # A verdict costs what any reply does, but holds no test of its targets.
        self._write_down(dataclasses.replace(exchange, targets=()) if request.disputes else exchange)
        assert exchange.reply
        return dataclasses.replace(exchange.reply, usage=Usage(requests=1))

    def close(self) -> None:
        self._model.close()

    def _ask(self, request: Request) -> Exchange:
        tokens = prompt_tokens(request)
        least = Usage(1, tokens, 0, self._model.price(tokens, 0) or 0.0)
        if key := self._order.budget.exceeded_by(self._purse.spent() + least):
            (self._order.transcript / OVER_BUDGET).write_text(key)
            raise ModelUnusable(f"{key} is spent")
        began = time.monotonic()
        try:
            reply = self._model.complete(request)
        except RequestFailed as error:
            fault = None if isinstance(error, ContextTooLong) else str(error)
            self._write_down(Exchange(request.targets, None, time.monotonic() - began, fault=fault))
            raise
        self._purse.pay(reply.usage)
        return Exchange(request.targets, reply, time.monotonic() - began)

    def _write_down(self, exchange: Exchange) -> None:
        with self._lock:
            self._transcript.put(self._written, exchange)
            self._written += 1
