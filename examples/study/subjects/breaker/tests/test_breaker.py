"""Model-written reference tests."""

from unittest import mock

import pytest
from breaker import Breaker


def times_out():
    raise TimeoutError


@pytest.fixture
def clock():
    with mock.patch("breaker.time") as time:
        time.monotonic.return_value = 100.0
        yield time.monotonic


def test_success_clears_the_failures():
    breaker = Breaker()
    assert breaker.call(times_out) is None
    assert breaker.call(lambda: "pong") == "pong"
    assert (breaker.state, breaker.failures) == ("closed", 0)


def test_opens_at_the_limit(clock):
    breaker = Breaker(limit=2)
    breaker.call(times_out)
    breaker.call(times_out)
    with pytest.raises(RuntimeError, match="is open"):
        breaker.call(lambda: "pong")


def test_closes_after_a_good_trial(clock):
    breaker = Breaker(limit=1)
    breaker.call(times_out)
    clock.return_value = 130.0
    assert breaker.call(lambda: "pong") == "pong"
    assert breaker.state == "closed"


def test_failed_trial_doubles_the_pause(clock):
    breaker = Breaker(limit=1)
    breaker.call(times_out)
    clock.return_value = 130.0
    breaker.call(times_out)
    assert (breaker.state, breaker.pause) == ("open", 60)
