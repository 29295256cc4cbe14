"""Requests to the model: from the cache where possible, and within the budgets."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pytest_llmgen._domain import Reply, Request, Stop, Usage
from pytest_llmgen._engine.model import Model, ReplyStore
from pytest_llmgen._errors import ModelUnusable, RequestFailed
from pytest_llmgen._settings import Settings
from pytest_llmgen._tokens import count_tokens

# A server that fails this many requests in a row, after their retries, is not going to answer the rest.
_FAILURES_IN_A_ROW = 5


@dataclass(frozen=True)
class Answer:
    """With neither a reply nor a failure, the request was never sent."""

    reply: Reply | None = None
    cached: bool = False
    failure: RequestFailed | None = None


def prompt_tokens(request: Request) -> int:
    return sum(count_tokens(message.content) for message in request.messages) + count_tokens(
        request.reply_start
    )


class Asker:
    def __init__(
        self, settings: Settings, model: Model, replies: ReplyStore | None, announce: Callable[[Model], None]
    ) -> None:
        self.model = model
        self.usage = Usage()
        self.cached_replies = 0
        self.stopped: Stop | None = None
        self.error: str | None = None
        self._settings, self._replies = settings, replies
        self._announce: Callable[[Model], None] | None = announce
        self._senders = ThreadPoolExecutor(model.concurrency, "llmgen-request")
        self._lock = threading.Lock()
        self._failures = 0
        self._closed = False

    def ask(self, request: Request, is_usable: Callable[[Reply], bool]) -> "Future[Answer]":
        """Requests are sent in the order of these calls, which all come from one thread.

        Only a usable reply is cached, so that a later run can do better than an unusable one.
        """
        if self._replies and (reply := self._replies.get(request)):
            self.cached_replies += 1
            answered: Future[Answer] = Future()
            answered.set_result(Answer(reply, cached=True))
            return answered
        if self._announce:
            self._announce(self.model)
            self._announce = None
        return self._senders.submit(self._send, request, is_usable)

    def close(self) -> None:
        self._closed = True
        self.model.close()
        self._senders.shutdown()

    def _send(self, request: Request, is_usable: Callable[[Reply], bool]) -> Answer:
        tokens = prompt_tokens(request)
        price = self.model.price(tokens, 0) if self._settings.max_cost is not None else None
        with self._lock:
            self.stopped = self.stopped or self._overspent(Usage(1, tokens, 0, price))
            if self.stopped or self._closed:
                return Answer()
        try:
            reply = self.model.complete(request)
        except ModelUnusable as error:
            return self._give_up(error)
        except RequestFailed as error:
            with self._lock:
                self._failures += 1
            if self._closed:
                return Answer()
            return self._give_up(error) if self._failures >= _FAILURES_IN_A_ROW else Answer(failure=error)
        with self._lock:
            self.usage += reply.usage
            self._failures = 0
        # Stored at once, since the run may be killed before the reply's turn comes.
        if self._replies and is_usable(reply):
            self._replies.put(request, reply)
        return Answer(reply)

    def _overspent(self, next_request: Usage) -> Stop | None:
        spent, limits = self.usage + next_request, self._settings
        if limits.max_cost is not None and spent.cost is not None and spent.cost > limits.max_cost:
            return Stop.MAX_COST
        return Stop.MAX_TOKENS if limits.max_tokens is not None and spent.tokens > limits.max_tokens else None

    def _give_up(self, error: Exception) -> Answer:
        with self._lock:
            self.stopped, self.error = Stop.MODEL_ERROR, self.error or str(error)
        return Answer()
