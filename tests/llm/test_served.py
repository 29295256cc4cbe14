import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support import scripted_server as scripted
from support.scripted_server import Answer, HttpError, ScriptedServer

from pytest_llmgen._core.errors import ContextTooLong, Declined, ModelUnusable, RequestFailed
from pytest_llmgen._core.records import Message, Request, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.served_main import reply_or_error

START = "```python\nfrom shop import total\n\n\ndef test_total():\n    assert total("
streamed_or_not = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def request(prompt="Write tests.", targets=("shop:total",), **fields):
    return Request(targets, (Message("user", prompt),), 0.0, 100, **fields)


def opened(model="openai/scripted", **settings):
    here = Path.cwd()
    return closing(open_model(Settings(here, (), here, here, model=model, **settings)))


@contextmanager
def served(script, **settings):
    with ScriptedServer(script) as server, opened(api_base=server.url, **settings) as model:
        yield server, model


@pytest.fixture(scope="module")
def shared():
    """One process for the tests that leave no state in it: starting one takes seconds."""
    queue = []
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LLMGEN_API_KEY", raising=False)
        patch.setenv("OPENAI_API_KEY", "production-secret")
        with served(lambda got: queue.pop(0) if queue else got.prompt, request_timeout=1) as (server, model):
            patch.undo()
            yield server, model, queue


@pytest.fixture
def answering(shared):
    server, model, queue = shared

    def answering(*responses):
        queue[:] = responses
        server.requests.clear()
        return server, model

    return answering


@streamed_or_not
def test_reply_and_usage(answering, streamed):
    _, model = answering(Answer("x = 'é'\n" + "y" * 32, finish_reason="length"))
    reply = model.complete(request(stop_on_repeat=streamed))
    assert (reply.text, reply.cut_off) == ("x = 'é'\n" + "y" * 32, True)
    assert reply.usage == Usage(1, 3, 10, None)
    assert model.price(1000, 1000) is None


def test_tokens_are_estimated_where_the_server_counts_none(answering):
    _, model = answering(Answer("x" * 40, usage=False))
    assert model.complete(request()).usage == Usage(1, 3, 10, None)


@streamed_or_not
def test_null_content_is_empty_text(answering, streamed):
    _, model = answering(None)
    assert model.complete(request(stop_on_repeat=streamed, reply_start=START)).text == ""


def test_header_names_the_targets(answering):
    server, model = answering()
    model.complete(request(targets=("shop.cart:Cart.total", "café:a,b\r\n")))
    model.complete(request(targets=()))
    headers = [got.headers["X-Llmgen-Target"] for got in server.requests]
    assert headers == ["shop.cart:Cart.total,caf%C3%A9:a%2Cb%0D%0A", None]


def test_provider_key_neither_goes_to_an_own_server_nor_shows_in_errors(answering):
    server, model = answering(HttpError(400, "No production-secret at http://me:pass@host \x1b[2J"))
    with pytest.raises(RequestFailed) as raised:
        model.complete(request())
    assert str(raised.value).endswith("refused the request: No *** at http://***@host [2J")
    assert "production-secret" not in str(server.requests[0].headers)


@streamed_or_not
@pytest.mark.parametrize(
    "fault",
    [
        scripted.RateLimit(),
        scripted.RateLimit(None),
        scripted.RateLimit("Fri, 31 Dec 99999 23:59:59 GMT"),
        scripted.RateLimit("Wed, 21 Oct 2015 07:28:00 GMT"),
        scripted.SERVER_ERROR,
        HttpError(503),
        scripted.Stall(),
        scripted.Drop(),
        scripted.Drop(after="def test_"),
        scripted.MalformedJson(),
        scripted.EmptyChoices(),
    ],
    ids=lambda fault: type(fault).__name__,
)
def test_passing_fault_is_retried(answering, fault, streamed):
    server, model = answering(fault, "fine")
    assert model.complete(request(stop_on_repeat=streamed)).text == "fine"
    assert len(server.requests) == 2


def test_unforeseen_error_fails_the_request_without_its_words():
    def ask():
        raise KeyError("production-secret")

    error = reply_or_error(ask)
    assert (type(error), str(error)) == (RequestFailed, "the model's client failed with KeyError")


def test_retry_after_is_obeyed(answering):
    _, model = answering(scripted.RateLimit(1))
    started = time.monotonic()
    model.complete(request())
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (scripted.CONTEXT_TOO_LONG, ContextTooLong, "too long"),
        (scripted.Endless(), RequestFailed, "1,000,000 characters"),
        pytest.param("x" * 1_000_001, RequestFailed, "1,000,000 characters", id="huge"),
    ],
)
def test_hopeless_request_is_not_retried_and_costs_no_other(answering, fault, error, words):
    server, model = answering(fault)
    with pytest.raises(error, match=words):
        model.complete(request())
    assert len(server.requests) == 1
    assert model.complete(request("next")).text == "next"


@streamed_or_not
@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("[]) == 0\n```", START + "[]) == 0\n```"),
        (START + "[]) == 0\n```", START + "[]) == 0\n```"),
        ("```python\nimport shop\n```", "```python\nimport shop\n```"),
    ],
    ids=["continuation", "whole", "afresh"],
)
def test_reply_is_started_for_the_model(answering, returned, expected, streamed):
    server, model = answering(returned)
    assert model.complete(request(reply_start=START, stop_on_repeat=streamed)).text == expected
    assert server.requests[0].body["messages"][-1] == {"role": "assistant", "content": START}


def test_endless_loop_is_cut(answering):
    _, model = answering(scripted.Endless("assert f(1)\n"))
    reply = model.complete(request(stop_on_repeat=True))
    assert (reply.text, reply.cut_off) == ("assert f(1)\n", True)


def test_a_declined_request_brings_its_usage_from_the_process(answering):
    _, model = answering(Answer("x" * 40, "content_filter"))
    with pytest.raises(Declined, match="declined to answer: content filter") as raised:
        model.complete(request())
    assert raised.value.usage == Usage(1, 3, 10, None)


def test_requests_arrive_in_the_order_of_their_calls(answering):
    server, model = answering()
    process, prompts = model._process, [str(number) for number in range(8)]
    first = next(process._ids) + 1
    with ThreadPoolExecutor(8) as pool:
        for offset, prompt in enumerate(prompts):
            future = pool.submit(model.complete, request(prompt))
            while first + offset not in process._pending and not future.done():
                time.sleep(0)
    assert [got.prompt for got in server.requests] == prompts


def test_server_that_fails_three_in_ten_gives_the_same_replies(answering):
    chance = random.Random(1)
    faults = [scripted.RateLimit(), scripted.SERVER_ERROR, scripted.Drop(), scripted.MalformedJson()]
    server, model = answering(
        *(chance.choice(faults) if chance.random() < 0.3 else "fine" for _ in range(99))
    )
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(model.complete, [request(str(number)) for number in range(30)])
    assert [reply.text for reply in replies] == ["fine"] * 30
    assert len(server.requests) > 35


def test_what_a_server_refuses_is_left_out_from_then_on():
    def fussy(got):
        if "max_tokens" in got.body:
            return HttpError(400, "'max_tokens' is not supported; use 'max_completion_tokens'.")
        if "temperature" in got.body:
            return HttpError(400, "'temperature' is fixed.")
        if got.body["messages"][-1]["role"] == "assistant":
            return HttpError(400, "No prefill.")
        return "fine"

    with served(fussy) as (server, model):
        assert [model.complete(request(reply_start=START)).text for _ in range(2)] == ["fine", "fine"]
    assert len(server.requests) == 5
    assert server.requests[-1].body["max_completion_tokens"] == 100


def test_own_key_is_sent_priced_and_named_when_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("LLMGEN_API_KEY", "gateway-secret\n")
    (tmp_path / "litellm.py").write_text("raise SystemExit('the wrong litellm')")
    monkeypatch.chdir(tmp_path)
    script = {"shop:total": ["fine", HttpError(401, "Wrong key gateway-secret")]}
    with served(script, model="openai/gpt-4o") as (server, model):
        assert model.complete(request()).usage.cost == model.price(3, 1) > 0
        for prompt in ("second", "third"):
            with pytest.raises(ModelUnusable, match=r"^127.0.0.1:\d+ refused the key: check LLMGEN_API_KEY$"):
                model.complete(request(prompt))
    assert [got.headers["Authorization"] for got in server.requests] == ["Bearer gateway-secret"] * 2


@pytest.mark.parametrize(
    ("fault", "words"), [(scripted.NO_QUOTA, "no quota"), (scripted.UNKNOWN_MODEL, "does not know the model")]
)
def test_unusable_model(fault, words):
    with served(lambda _: fault) as (server, model), pytest.raises(ModelUnusable, match=words):
        model.complete(request())
    assert len(server.requests) == 1


def test_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("LLMGEN_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    with ScriptedServer({}) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with opened("gpt-4o") as model:
            assert model.destination == server.url.split("/")[2]
            with pytest.raises(ModelUnusable, match="gpt-4o needs a key: set OPENAI_API_KEY"):
                model.complete(request())
    assert server.requests == []


def test_unreachable_server_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with (
            opened(api_base=f"http://me:hunter22@{host}/v1") as model,
            pytest.raises(ModelUnusable) as raised,
        ):
            model.complete(request())
    assert model.destination == host
    assert str(raised.value).startswith(f"cannot reach {host}: ")
    assert "hunter22" not in str(raised.value)


def test_close_ends_requests_in_flight():
    arrived = threading.Event()
    with served(lambda _: arrived.set() or scripted.Stall()) as (_, model), ThreadPoolExecutor(1) as pool:
        future = pool.submit(model.complete, request())
        assert arrived.wait(120)
        model.close()
        with pytest.raises(RequestFailed, match="closed"):
            future.result(10)
        with pytest.raises(RequestFailed, match="closed"):
            model.complete(request())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_process_dies_with_a_killed_parent_whose_fork_lives_on():
    program = """
import os, pathlib, sys, time
from pytest_llmgen._llm.factory import Settings, open_model
here = pathlib.Path.cwd()
model = open_model(Settings(here, (), here, here, model="openai/scripted"))
model.price(1, 1)
assert "litellm" not in sys.modules and "LITELLM_MODE" not in os.environ
if os.fork():
    print(model._process._child.pid, flush=True)
sys.stdin.read()
os._exit(0)
"""

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = int(parent.stdout.readline())
        assert is_running(child)
        os.kill(parent.pid, signal.SIGKILL)
        deadline = time.monotonic() + 20
        while is_running(child) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running(child)
