"""Providers' own formats, through litellm."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import pytest
from llm import provider_answers as said
from llm import provider_mock
from llm.provider_answers import ANTHROPIC, ERRORS, GEMINI, GROQ, OLLAMA, OPENAI, OPENROUTER, OWN_SERVER, Http

from pytest_llmgen._core.errors import Declined, ModelUnusable
from pytest_llmgen._core.records import Message, Reply, Request
from pytest_llmgen._llm.retries import RateLimited, Transient

WHOLE = Request(("shop:total",), (Message("system", "Rules."), Message("user", "x = 1\n" * 500)), 0.0, 4096)
STREAMED = replace(WHOLE, stop_on_repeat=True)
BAD_KEY = said.error(401, "No.")
FINE = said.chat(content="fine")


@pytest.fixture(scope="module")
def converse():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:

        def converse(model, *answers, requests=(WHOLE,)):
            return process.submit(provider_mock.converse, model, answers, requests).result()

        yield converse


def texts(conversation):
    return [each.text if isinstance(each, Reply) else each for each in conversation.results]


@pytest.mark.parametrize("request_", [WHOLE, STREAMED], ids=["whole", "streamed"])
@pytest.mark.parametrize("row", ERRORS.values(), ids=ERRORS)
def test_an_error_keeps_its_meaning(converse, row, request_):
    talk = converse(row.model, row.answer, BAD_KEY, requests=[request_])

    if issubclass(row.meaning, Transient):
        assert talk.retried == [(row.meaning, row.wait)]
    else:
        assert (type(talk.results[0]), len(talk.bodies)) == (row.meaning, 1)
        assert row.words in str(talk.results[0])


def test_an_error_after_the_status_200_keeps_its_meaning(converse):
    overloaded = said.claude_stream("def", ERRORS["Anthropic: overloaded"].answer.body)
    assert converse(ANTHROPIC, overloaded, BAD_KEY, requests=[STREAMED]).retried == [(RateLimited, None)]

    for name, request in (("Ollama: out of memory", STREAMED), ("OpenRouter: free models of a day", WHOLE)):
        row = ERRORS[name]
        talk = converse(row.model, Http(200, json.dumps(row.answer.body)), requests=[request])
        assert (type(talk.results[0]), len(talk.bodies)) == (ModelUnusable, 1)


def test_a_gemini_stream_is_whole_once_it_has_a_finish_reason(converse):
    talk = converse(
        GEMINI,
        Http(200, (said.gemini("lost"),)),
        Http(200, (said.gemini("a"), said.gemini("b", "STOP"))),
        Http(200, (said.gemini("c", "MAX_TOKENS"),)),
        requests=[STREAMED] * 2,
    )

    assert [(reply.text, reply.cut_off) for reply in talk.results] == [("ab", False), ("c", True)]
    assert talk.retried == [(Transient, None)]


BLOCKED = {
    "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
    "usageMetadata": {"promptTokenCount": 1000},
}
REFUSAL_EVENT = {"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 2}}


@pytest.mark.parametrize(
    ("model", "answer", "why"),
    [
        (GEMINI, Http(200, BLOCKED), "PROHIBITED_CONTENT"),
        (GEMINI, Http(200, (BLOCKED,)), "PROHIBITED_CONTENT"),
        (GEMINI, Http(200, said.gemini("", "RECITATION")), "RECITATION"),
        (ANTHROPIC, Http(200, said.claude("", "refusal")), "refusal"),
        (ANTHROPIC, said.claude_stream("I", REFUSAL_EVENT, {"type": "message_stop"}), "refusal"),
        (OPENAI, said.chat(content=None, refusal="I cannot set the temperature."), "I cannot set the"),
        (OPENAI, said.chat("content_filter", content=None), "content filter"),
    ],
)
def test_a_refusal_gives_its_reason_and_its_cost(converse, model, answer, why):
    talk = converse(model, answer, requests=[STREAMED if isinstance(answer.body, tuple) else WHOLE])

    (declined,) = talk.results
    assert (type(declined), len(talk.bodies), declined.usage.prompt_tokens) == (Declined, 1, 1000)
    assert f"declined to answer: {why}" in str(declined)


@pytest.mark.parametrize(
    ("model", "answer", "wanted", "window"),
    [
        (GROQ, said.groq_too_large(8000, 21_096), 20_096, 8000),
        (OWN_SERVER, said.vllm_too_large(4096, 1000, 4096), 4096, 4096),
    ],
)
def test_a_limit_that_does_not_fit_is_lowered_once(converse, model, answer, wanted, window):
    talk = converse(model, answer, FINE, requests=[WHOLE] * 2)

    first, second, third = talk.limits
    assert (texts(talk), talk.retried, first) == (["fine", "fine"], [], wanted)
    assert window - 1100 < second == third <= window - 1000


@pytest.mark.parametrize(
    ("model", "starved", "fine"),
    [
        (OWN_SERVER, said.chat("length", content="def te", reasoning_content="Hm."), FINE),
        (OWN_SERVER, said.chat("length", content=None), FINE),
        (OWN_SERVER, said.chat("length", content="<think>Hm"), FINE),
        (OWN_SERVER, said.chat("length", content="<think>Hm.</think>def te"), FINE),
        (OWN_SERVER, said.chat("length", content="Hm.\n</think>\ndef te"), FINE),
        (OWN_SERVER, said.chat("length", {"completion_tokens": 4096}, content="def te"), FINE),
        (OPENROUTER, said.chat("length", content="def te", reasoning="Hm."), FINE),
        (OLLAMA, said.ollama("def te", "length", thinking="Hm."), said.ollama("fine")),
    ],
)
def test_an_unknown_model_that_thinks_gets_room_from_then_on(converse, model, starved, fine):
    talk = converse(model, starved, fine, starved, requests=[WHOLE] * 2)

    assert talk.limits == [4096, 20_096, 20_096]
    assert [(reply.cut_off, reply.usage.requests) for reply in talk.results] == [(False, 2), (True, 1)]


def test_thinking_is_noticed_before_a_reply_is_lost_to_it(converse):
    thought = said.chat(usage={"completion_tokens_details": {"reasoning_tokens": 5}}, content="fine")

    assert converse(OWN_SERVER, thought, requests=[WHOLE] * 2).limits == [4096, 20_096]


def test_a_long_reply_without_thinking_is_not_asked_for_again(converse):
    long = said.chat("length", {"completion_tokens": 4096}, content="assert f(1)\n" * 900)

    assert converse(OWN_SERVER, long, requests=[WHOLE] * 2).limits == [4096, 4096]


def test_a_reply_that_was_paid_for_is_kept_if_the_second_try_fails(converse):
    starved = said.chat("length", content="def te", reasoning_content="Hm.")

    assert texts(converse(OWN_SERVER, starved, said.error(400, "No."))) == ["def te"]


def test_only_claude_gets_a_cache_mark_and_only_while_it_takes_one(converse):
    fine = Http(200, said.claude("fine"))
    talk = converse(ANTHROPIC, said.anthropic_error(400, "invalid", "cache_control: not permitted"), fine)

    assert texts(talk) == ["fine"]
    assert [body["system"][0].get("cache_control") for body in talk.bodies] == [{"type": "ephemeral"}, None]
    for model, answer in ((OPENAI, FINE), (GEMINI, Http(200, said.gemini("fine", "STOP")))):
        assert "cache" not in str(converse(model, answer).bodies)


@pytest.mark.parametrize(
    ("model", "answer", "dollars_a_million"),
    [
        (
            ANTHROPIC,
            Http(200, said.claude("x", cache_read_input_tokens=600, cache_creation_input_tokens=200)),
            1000 * 2 + 600 * 0.1 + 200 * 2.5 + 10 * 10,
        ),
        (
            "openai/gpt-4o",
            said.chat(usage={"prompt_tokens_details": {"cached_tokens": 600}}, content="x"),
            400 * 2.5 + 600 * 1.25 + 10 * 10,
        ),
        (
            GEMINI,
            Http(200, said.gemini("x", "STOP", cachedContentTokenCount=600)),
            400 * 0.75 + 600 * 0.075 + 10 * 3.75,
        ),
    ],
)
def test_cached_tokens_cost_their_own_price(converse, model, answer, dollars_a_million):
    (reply,) = converse(model, answer).results

    assert reply.usage.cost == pytest.approx(dollars_a_million / 1e6)
