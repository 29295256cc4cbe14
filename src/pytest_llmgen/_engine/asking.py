"""Requests to the model: from the cache where possible, and within the budgets."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pytest_llmgen._core.errors import ContextTooLong, Declined, ModelUnusable, RequestFailed
from pytest_llmgen._core.log import log
from pytest_llmgen._core.records import Reply, Request, Stop, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._engine.model import Model, ReplyStore

# A server that fails this many requests in a row, after their retries, is not going to answer the rest.
_FAILURES_IN_A_ROW = 5
NONE_SUCCEEDED = "no request succeeded"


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


def _transcript(request: Request) -> str:
    parts = [f"[{message.role}]\n{message.content}" for message in request.messages]
    if request.reply_start:
        parts.append(f"[start of the reply]\n{request.reply_start}")
    return "\n".join(parts)


class Asker:
    def __init__(
        self, settings: Settings, model: Model, replies: ReplyStore | None, announce: Callable[[Model], None]
    ) -> None:
        self.model = model
        self.usage = Usage()
        self.cached_replies = 0
        self.stopped: Stop | None = None
        self._settings, self._replies = settings, replies
        self._announce: Callable[[Model], None] | None = announce
        self._senders = ThreadPoolExecutor(model.concurrency, "llmgen-request")
        self._lock = threading.Lock()
        self._failures = 0
        self._asked = 0
        self._closed = False
        self._ever_answered = False
        self._causes: dict[int, str] = {}
        """Of the requests that failed, by their number."""
        self._fatal: str | None = None

    @property
    def error(self) -> str | None:
        """Why the run must fail. Only final once all requests have ended."""
        if self._fatal or self._ever_answered or not self._causes:
            return self._fatal
        return f"{NONE_SUCCEEDED}: {self._causes[min(self._causes)]}"

    def ask(self, request: Request, is_usable: Callable[[Reply], bool]) -> "Future[Answer]":
        """Requests are sent in the order of these calls, which all come from one thread.

        Only a usable reply is cached, so that a later run can do better than an unusable one.
        """
        self._asked += 1
        log.info("request %d, for %s\n%s", self._asked, ", ".join(request.targets), _transcript(request))
        if self._replies and (reply := self._replies.get(request)):
            log.info("reply %d, from the cache\n%s", self._asked, reply.text)
            self.cached_replies += 1
            answered: Future[Answer] = Future()
            answered.set_result(Answer(reply, cached=True))
            return answered
        if self._announce:
            self._announce(self.model)
            self._announce = None
        return self._senders.submit(self._send, self._asked, request, is_usable)

    def close(self) -> None:
        self._closed = True
        self.model.close()
        self._senders.shutdown()

    def _send(self, number: int, request: Request, is_usable: Callable[[Reply], bool]) -> Answer:
        tokens = prompt_tokens(request)
        price = self.model.price(tokens, 0) if self._settings.max_cost is not None else None
        with self._lock:
            self.stopped = self.stopped or self._overspent(Usage(1, tokens, 0, price))
            if self.stopped or self._closed:
                log.info("request %d was not sent, since the run is stopping", number)
                return Answer()
        try:
            reply = self.model.complete(request)
        except ModelUnusable as error:
            log.error("request %d failed: %s", number, error)
            return self._give_up(error)
        except RequestFailed as error:
            log.warning("request %d failed: %s", number, error)
            return Answer() if self._closed else self._note_failure(number, error)
        ending = ", cut off" if reply.cut_off else ""
        log.info("reply %d, %d tokens%s\n%s", number, reply.usage.completion_tokens, ending, reply.text)
        with self._lock:
            self.usage += reply.usage
            self._failures, self._ever_answered = 0, True
        # Stored at once, since the run may be killed before the reply's turn comes.
        if self._replies and is_usable(reply):
            self._replies.put(request, reply)
        return Answer(reply)

    def _note_failure(self, number: int, error: RequestFailed) -> Answer:
        with self._lock:
            self._causes[number] = str(error)
            if isinstance(error, Declined) and error.usage:
                self.usage += error.usage
            # These are about one prompt, and show that the server works. A later round sends a shorter one.
            if not isinstance(error, ContextTooLong | Declined):
                self._failures += 1
            is_hopeless = self._failures >= _FAILURES_IN_A_ROW
        return self._give_up(error) if is_hopeless else Answer(failure=error)

    def _overspent(self, next_request: Usage) -> Stop | None:
        spent, limits = self.usage + next_request, self._settings
        if limits.max_cost is not None and spent.cost is not None and spent.cost > limits.max_cost:
            return Stop.MAX_COST
        return Stop.MAX_TOKENS if limits.max_tokens is not None and spent.tokens > limits.max_tokens else None

    def _give_up(self, error: Exception) -> Answer:
        with self._lock:
            self.stopped, self._fatal = Stop.MODEL_ERROR, self._fatal or str(error)
        return Answer()
