"""What providers' complaints mean, and the limit of a reply. No process, and no litellm."""

import random

import pytest
from llm.provider_answers import ERRORS, groq_too_large, vllm_too_large

from pytest_llmgen._core.errors import ContextTooLong
from pytest_llmgen._core.records import Message, Request
from pytest_llmgen._llm.complaints import Complaint
from pytest_llmgen._llm.faults import Diagnosis
from pytest_llmgen._llm.reply_limit import ReplyLimit

DIAGNOSIS = Diagnosis("m", "host", "check the key", 1, [])


def request(characters=4000):
    return Request((), (Message("user", "x" * characters),), 0.0, 4096)


@pytest.mark.parametrize("row", ERRORS.values(), ids=ERRORS)
def test_meaning_of_an_answer(row):
    fault = DIAGNOSIS.of_complaint(Complaint(row.answer.status, row.answer.text, row.answer.headers))

    assert (type(fault), getattr(fault, "seconds", None)) == (row.meaning, row.wait)
    assert row.words in str(fault)


@pytest.mark.parametrize("body", ["null", "[]", '{"error": null}', '{"message": 3}', "[" * 19_000])
def test_a_body_without_a_message_is_shown_as_it_is(body):
    assert Complaint(500, body).message == body


@pytest.mark.parametrize(
    ("message", "cap"),
    [
        ("max_tokens is too large: 20096. This model supports at most 16384 completion tokens", 16_384),
        ("max_tokens: 20096 > 8192, which is the maximum allowed number of output tokens for claude", 8192),
        ("`max_tokens` must be less than or equal to `512`, the maximum value for `max_tokens` is", 512),
        ("You requested up to 20096 tokens, but can only afford 14993.", 14_993),
    ],
)
def test_a_stated_cap_holds_for_prompts_of_any_length(message, cap):
    limit = ReplyLimit(None, thinks=True)

    assert limit.lower(request(), 20_096, message, too_long=False) == cap
    assert [limit.of(request(characters)) for characters in (10, 100_000)] == [cap, cap]


WORDINGS = {
    "Groq": lambda window, prompt, limit: groq_too_large(window, prompt + limit).text,
    "vLLM": lambda window, prompt, limit: vllm_too_large(window, prompt, limit).text,
    "OpenAI": "This model's maximum context length is {0} tokens. However, you requested {1} + {2}.".format,
    "Anthropic": "input length and `max_tokens` exceed context limit: {1} + {2} > {0}".format,
    "TGI": "`inputs` tokens + `max_new_tokens` must be <= {0}. Given: {1} `inputs` tokens and {2}".format,
    "no number": "The context length is exceeded. Shorten the messages or the completion.".format,
}


@pytest.mark.parametrize("wording", WORDINGS.values(), ids=WORDINGS)
def test_a_prompt_that_leaves_room_gets_a_limit_that_fits_and_the_next_is_not_refused(wording):
    chance = random.Random(1)
    for _ in range(200):
        window = chance.choice([2048, 4096, 8000, 12_000])
        prompt = chance.randrange(50, window - 256)
        asked = request(int(prompt * chance.uniform(3, 4)))
        limits = ReplyLimit(None, thinks=chance.random() < 0.5)
        limit = limits.of(asked)
        while prompt + limit > window:
            complaint = Complaint(400, wording(window, prompt, limit))
            assert isinstance(DIAGNOSIS.of_complaint(complaint), ContextTooLong)
            limit, refused = limits.lower(asked, limit, complaint.message, too_long=True), limit
            assert limit < refused
        limits.accepted(asked, limit)

        assert limit >= min(4096, max(256, (window - prompt * 1.4 - 32) / 2))
        assert prompt + limits.of(asked) <= window


@pytest.mark.parametrize("wording", WORDINGS.values(), ids=WORDINGS)
def test_a_prompt_that_leaves_no_room_is_given_up_and_costs_no_other_its_limit(wording):
    limits, limit, refusals = ReplyLimit(None, thinks=False), 4096, 0
    while limit:
        refusals += 1
        limit = limits.lower(request(40_000), limit, wording(8000, 10_000, limit), too_long=True)

    assert refusals == (5 if wording is WORDINGS["no number"] else 1)
    assert limits.of(request()) == 4096
