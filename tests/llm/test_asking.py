"""What failed requests mean for the run."""

from pathlib import Path

import pytest

from pytest_llmgen._core.errors import ContextTooLong, Declined, RequestFailed
from pytest_llmgen._core.records import Message, Reply, Request, Stop, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.asking import Asker

FINE = Reply("fine", usage=Usage(1, 10, 10, 0.0))


class Scripted:
    concurrency = 1

    def __init__(self, answers):
        self._answers = iter(answers)

    def complete(self, request):
        answer = next(self._answers)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self):
        pass


def asked(*answers, **settings):
    here = Path()
    asker = Asker(Settings(here, (), here, here, **settings), Scripted(answers), None, lambda model: None)
    for _ in answers:
        asker.ask(Request((), (Message("user", "?"),), 0.0, 1), bool).result()
    asker.close()
    return asker


@pytest.mark.parametrize("fault", [ContextTooLong("too long"), Declined("blocked")])
def test_faults_of_single_prompts_do_not_end_the_run(fault):
    asker = asked(*[fault] * 8, FINE)

    assert (asker.stopped, asker.error, asker.usage) == (None, None, FINE.usage)


@pytest.mark.parametrize("kind", [RequestFailed, ContextTooLong, Declined])
def test_a_run_in_which_no_request_succeeded_fails_with_the_first_cause(kind):
    assert asked(kind("first"), kind("second")).error == "no request succeeded: first"
    assert asked(kind("first"), FINE, kind("second")).error is None


def test_a_run_that_sent_nothing_does_not_fail():
    assert asked().error is None
    assert asked(RequestFailed("never sent"), max_tokens=0).error is None


def test_refusals_that_are_billed_count_against_the_budget():
    asker = asked(*[Declined("no", Usage(1, 400, 0, 0.0))] * 8, max_tokens=1000)

    assert (asker.stopped, asker.usage.requests) == (Stop.MAX_TOKENS, 3)
