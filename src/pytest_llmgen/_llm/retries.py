"""The one retry policy, and the concurrency that backs off under rate limits."""

import itertools
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from pytest_llmgen._core.errors import ModelUnusable, RequestFailed

_Answer = TypeVar("_Answer")

# If 30% of attempts fail, one request in 170,000 is lost.
MAX_ATTEMPTS = 10
# A server that has never answered is more likely a wrong address than a hiccup.
_ATTEMPTS_TO_CONNECT = 3
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 4.0
# Rate limits are mostly counted by the minute.
_LONGEST_RATE_LIMIT_PAUSE = 30.0
_LONGEST_RETRY_AFTER = 300.0
# A request is given up after its third stall, but never before this long.
_LEAST_PATIENCE = 120.0
# So many requests lost in a row mean that the server is down.
_LOSSES_IN_A_ROW = 3


class Transient(Exception):
    """An attempt failed in a way that another may not."""


class Unreachable(Transient):
    pass


class RateLimited(Transient):
    pass


class ComeBackLater(RateLimited):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Retrier:
    def __init__(self, concurrency: int, timeout: float) -> None:
        self._throttle = _Throttle(concurrency)
        self._patience = max(2.5 * timeout, _LEAST_PATIENCE)
        self._ever_connected = False
        self._ever_answered = False
        self._losses = 0
        self._unusable: str | None = None

    def run(self, attempt: Callable[[], _Answer]) -> _Answer:
        try:
            return self._run(attempt)
        except ModelUnusable as error:
            self._unusable = self._unusable or str(error)
            raise ModelUnusable(self._unusable) from None

    def _run(self, attempt: Callable[[], _Answer]) -> _Answer:
        spent = 0.0
        for number in itertools.count(1):
            with self._throttle:
                if self._unusable:
                    raise ModelUnusable(self._unusable)
                started = time.monotonic()
                try:
                    reply = attempt()
                except Transient as fault:
                    spent += time.monotonic() - started
                    self._give_up_if_hopeless(fault, number, spent)
                    pause = _pause(fault, number)
                    if isinstance(fault, RateLimited):
                        self._throttle.back_off(pause, started)
                else:
                    break
            time.sleep(pause)
        self._ever_connected = self._ever_answered = True
        self._losses = 0
        self._throttle.recover()
        return reply

    def _give_up_if_hopeless(self, fault: Transient, attempts: int, seconds: float) -> None:
        self._ever_connected |= not isinstance(fault, Unreachable)
        if not self._ever_connected and attempts >= _ATTEMPTS_TO_CONNECT:
            raise ModelUnusable(str(fault))
        if isinstance(fault, ComeBackLater) and fault.seconds > _LONGEST_RETRY_AFTER:
            raise ModelUnusable(f"{fault} (it asks to wait {fault.seconds:.0f} s)")
        if attempts >= MAX_ATTEMPTS or seconds >= self._patience:
            self._losses += 1
            down = (
                not self._ever_answered or self._losses >= _LOSSES_IN_A_ROW or isinstance(fault, Unreachable)
            )
            raise (ModelUnusable if down else RequestFailed)(f"{fault} ({attempts} attempts)")


def _pause(fault: Transient, attempts: int) -> float:
    if isinstance(fault, ComeBackLater):
        return fault.seconds
    longest = _LONGEST_RATE_LIMIT_PAUSE if isinstance(fault, RateLimited) else _LONGEST_PAUSE
    return min(_FIRST_PAUSE * 2.0 ** (attempts - 1), longest) * random.uniform(0.75, 1.0)


class _Throttle:
    """Halves the attempts in flight at a rate limit, and adds one after each round of successes."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = 0
        self._closed_until = self._halved_at = float("-inf")
        self._changed = threading.Condition()

    def __enter__(self) -> None:
        with self._changed:
            while (wait := self._closed_until - time.monotonic()) > 0 or self._in_flight >= int(self._limit):
                self._changed.wait(wait if wait > 0 else None)
            self._in_flight += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()

    def back_off(self, seconds: float, attempt_started: float) -> None:
        with self._changed:
            now = time.monotonic()
            self._closed_until = max(self._closed_until, now + seconds)
            # Attempts that were refused together are one signal.
            if attempt_started > self._halved_at:
                self._limit, self._halved_at = max(1.0, self._limit / 2), now

    def recover(self) -> None:
        with self._changed:
            self._limit = min(self._most, self._limit + 1 / self._limit)
            self._changed.notify_all()
