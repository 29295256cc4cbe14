"""A server's faults are retried where that helps and reported where it doesn't, within the budgets."""

import itertools
import shutil
import threading

import pytest
from support import scripted_server as scripted
from support.runs import PATIENCE, reply
from support.scripted_server import ScriptedServer

from pytest_llmgen._core.records import Message, Reply, Request, Stop, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.asking import Asker

FUNCTION = """
def fee_{n}(amount):
    if amount > {n}00:
        return {n}
    if amount < 0:
        return -{n}
    return 0
"""
CURABLE = [
    scripted.RateLimit(),
    scripted.SERVER_ERROR,
    scripted.Stall(),
    scripted.Drop(),
    scripted.MalformedJson(),
    scripted.EmptyChoices(),
]


def write_fees(project, count):
    source = "\n".join(FUNCTION.format(n=n) for n in range(1, count + 1))
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "fees.py": source, "tests/conftest.py": ""})


def healthy(request):
    """One branch a round, so that later requests depend on earlier replies."""
    names = [target.partition(":")[2] for target in request.targets]
    amount = -1 if "Attempt 2" in request.prompt else 5000
    return reply(*(f"def test_{name}():\n    assert {name}({amount}) == 1" for name in names))


def test_three_faults_in_ten_give_the_same_files_as_a_healthy_server(project):
    write_fees(project, 8)
    options = ("--llmgen-rounds=2", "--llmgen-request-timeout=3", "--llmgen-model-size=large")
    with ScriptedServer(healthy) as server:
        project.llmgen(*options, server=server)
    expected, needed = project.generated(), len(server.requests) + len(server.disputes)
    for folder in ("tests/generated", ".llmgen_cache"):
        shutil.rmtree(project.root / folder)
    faults, arrivals = itertools.cycle(CURABLE), itertools.count()

    def flaky(request):
        return next(faults) if next(arrivals) % 10 in (0, 1, 4) else healthy(request)

    with ScriptedServer(flaky) as server:
        run = project.llmgen(*options, server=server)

    assert (run.code, run.report["usage"]["requests"]) == (0, needed)
    assert len(server.requests) + len(server.disputes) >= needed + len(CURABLE)
    assert project.generated() == expected


def test_hopeless_requests_are_reported_and_a_spent_quota_keeps_what_was_proved(project):
    write_fees(project, 4)
    script = {
        "fees:fee_1": scripted.CONTEXT_TOO_LONG,
        "fees:fee_2": scripted.Endless(),
        "fees:fee_3": reply("def test_fee():\n    assert fee_3(5000) == 3"),
        "fees:fee_4": scripted.NO_QUOTA,
    }
    with ScriptedServer(lambda request: script[request.targets[0]]) as server:
        run = project.llmgen("--llmgen-concurrency=1", server=server)

    assert (run.code, run.report["stopped"], len(server.requests)) == (1, "model_error", 4)
    assert "no quota" in run.report["error"]
    assert [test["target"] for test in run.report["tests"]] == ["fees:fee_3"]
    assert "request failed (1): the prompt is too long" in run.output
    assert "request failed (1): the reply is longer" in run.output
    assert "Traceback" not in run.output


def test_a_spent_budget_is_no_failure_and_the_next_run_goes_on(project):
    write_fees(project, 3)
    options = ("--llmgen-concurrency=1", "--llmgen-rounds=1")

    def costly(request):
        return healthy(request) + " " * 40_000

    with ScriptedServer(costly) as server:
        stopped = project.llmgen(*options, "--llmgen-max-tokens=5000", server=server)
        assert (stopped.code, stopped.report["stopped"], len(server.requests)) == (0, "max_tokens", 1)
        assert len(stopped.report["tests"]) == 1

        project.llmgen(*options, server=server)

    assert sorted(request.targets[0] for request in server.requests) == [f"fees:fee_{n}" for n in (1, 2, 3)]


class Costly:
    """A scripted model that answers only when all its slots are in use."""

    concurrency = 4

    def __init__(self):
        self._all_in_flight = threading.Barrier(self.concurrency, timeout=PATIENCE)

    def price(self, prompt_tokens, completion_tokens):
        return (prompt_tokens + completion_tokens) / 1000

    def complete(self, request):
        self._all_in_flight.wait()
        return Reply("", False, Usage(1, 0, 1000, 1.0))

    def close(self):
        pass


@pytest.mark.parametrize(
    ("budget", "why"), [({"max_tokens": 500}, Stop.MAX_TOKENS), ({"max_cost": 0.5}, Stop.MAX_COST)]
)
def test_a_budget_is_overshot_only_by_the_requests_in_flight(tmp_path, budget, why):
    asker = Asker(Settings(tmp_path, (), tmp_path, tmp_path, **budget), Costly(), None, lambda model: None)
    futures = [asker.ask(Request((), (Message("user", str(n)),), 0.0, 1), bool) for n in range(50)]
    answered = [future.result().reply is not None for future in futures]
    asker.close()

    assert answered == [True] * 4 + [False] * 46
    assert (asker.stopped, asker.usage.cost) == (why, 4)
