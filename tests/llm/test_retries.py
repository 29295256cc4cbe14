import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_llmgen._core.errors import ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Reply
from pytest_llmgen._llm import retries
from pytest_llmgen._llm.retries import MAX_ATTEMPTS, ComeBackLater, Retrier, Transient, Unreachable


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE", 0)


def failing(fault, times=float("inf")):
    def attempt():
        attempt.count += 1
        if attempt.count <= times:
            raise fault
        return Reply("fine")

    attempt.count = 0
    return attempt


def test_one_lost_request_is_its_own_fault_but_three_are_the_servers():
    retrier = Retrier(1, 1)
    assert retrier.run(failing(Transient("500"), MAX_ATTEMPTS - 1)).text == "fine"
    for error in (RequestFailed, RequestFailed, ModelUnusable):
        with pytest.raises(error, match=r"500 \(10 attempts\)"):
            retrier.run(failing(Transient("500")))


def test_server_that_never_answered_is_given_up_early():
    attempt = failing(Unreachable("cannot reach"))
    with pytest.raises(ModelUnusable, match="cannot reach"):
        Retrier(1, 1).run(attempt)
    assert attempt.count == 3


def test_server_that_restarts_is_waited_for():
    retrier = Retrier(1, 1)
    retrier.run(lambda: Reply("fine"))
    assert retrier.run(failing(Unreachable("cannot reach"), 6)).text == "fine"


def test_nobody_waits_an_hour():
    with pytest.raises(ModelUnusable, match="asks to wait 3600 s"):
        Retrier(1, 1).run(failing(ComeBackLater("429", 3600)))


def test_concurrency_backs_off_and_recovers():
    retrier = Retrier(4, 1)
    retrier.run(failing(ComeBackLater("429", 0), 2))
    running, counts = set(), []

    def attempt():
        running.add(threading.get_ident())
        time.sleep(0.02)
        counts.append(len(running))
        running.remove(threading.get_ident())
        return Reply("fine")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(retrier.run, [attempt] * 30))
    assert counts[0] <= 2
    assert max(counts) == 4
