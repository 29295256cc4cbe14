"""Asks a large model who is wrong where its expectation and the code disagree.

A model tends to side with whatever it is shown. So it sees what a caller sees of a function, without the
body where the language can hide that, and is told to make up its mind before it reads the two outcomes.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pytest_llmgen._core.records import Dispute, Finding, Message, Overruled, Reply, Request
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.asking import Asker

Verdict = tuple[Literal["code", "test"], str]
"""Which is wrong, and why."""

_PER_REQUEST = 8
_REPLY_TOKENS = 2048
_REASON_CHARACTERS = 300
_TEST_CHARACTERS = 1500
# Models dress a line up as a list item, or put parts of it in bold.
_VERDICT = re.compile(
    r"^[\W_]*(?:dispute )?(\d{1,4})[\W_]+(test|code)[*_` ]*(?:is wrong[*_` ]*)?"
    r"(?:$|[:.,;(\u2013\u2014-](.*))",
    re.IGNORECASE | re.MULTILINE,
)
_INSTRUCTION = """\
A test and the code that it calls disagree. Either may be wrong, and each is as likely to be.
For each dispute, first work out what a caller should expect: from the function's name, docs, type hints, \
callers and existing tests. Then compare that with the two outcomes.
- Answer `code` where a caller would call the outcome of the code a bug.
- Answer `test` where the test is mistaken, or where it guessed a detail that nothing promises, such as the \
wording of a message or the kind of an error.
Reply with one line for each dispute, which names the one that is wrong, and nothing else:
1: test: your reason
2: code: your reason"""


def dispute_of(prediction: Overruled) -> Dispute:
    return Dispute(
        prediction.target,
        prediction.subject,
        prediction.expected,
        prediction.got,
        prediction.reproduction,
        prediction.suspects,
    )


def finding_of(dispute: Dispute) -> Finding:
    message = f"`{dispute.subject}`: expected {dispute.expected}, got {dispute.got}"
    if dispute.reason:
        message += f". The model's reason: {dispute.reason}"
    return Finding(
        dispute.id, dispute.target, "judgement", message, dispute.reproduction, suspects=dispute.suspects
    )


def settle(
    disputes: Sequence[Dispute],
    asker: Asker,
    describe: Callable[[str], str],
    time_left: Callable[[], float | None],
) -> list[Dispute]:
    """Each with its verdict. Without a usable answer, or a budget for one, it stays open."""
    ordered = sorted(disputes, key=lambda dispute: dispute.target)
    groups = [ordered[at : at + _PER_REQUEST] for at in range(0, len(ordered), _PER_REQUEST)]
    answers = [asker.ask(_request(group, describe), _has_verdicts(len(group))) for group in groups]
    settled = []
    for group, answer in zip(groups, answers, strict=True):
        try:
            reply = answer.result(time_left()).reply
        except TimeoutError:
            reply = None
        verdicts = read_verdicts(reply, len(group)) if reply else {}
        for number, dispute in enumerate(group, 1):
            if number in verdicts:
                verdict, reason = verdicts[number]
                settled.append(replace(dispute, verdict=verdict, reason=reason))
            else:
                settled.append(dispute)
    return settled


def request_for_verdicts(
    instruction: str, descriptions: Mapping[str, str], questions: Sequence[str]
) -> Request:
    """`descriptions` are by target name. The questions are numbered from 1."""
    numbered = [f"Dispute {number}. {question}" for number, question in enumerate(questions, 1)]
    text = "\n\n".join([*filter(None, descriptions.values()), *numbered])
    messages = (Message("system", instruction), Message("user", text))
    return Request(tuple(descriptions), messages, 0.0, _REPLY_TOKENS, disputes=len(questions))


def read_verdicts(reply: Reply, count: int) -> dict[int, Verdict]:
    """By number. Where a reply thinks aloud and then answers, its last word counts."""
    verdicts: dict[int, Verdict] = {}
    for number, wrong, reason in _VERDICT.findall(reply.text.rpartition("</think>")[2].replace("\r", "")):
        if 1 <= int(number) <= count:
            reason = reason.strip(" *_\t")[:_REASON_CHARACTERS]
            verdicts[int(number)] = ("code" if wrong.lower() == "code" else "test", reason)
    return verdicts


def _has_verdicts(count: int) -> Callable[[Reply], bool]:
    return lambda reply: len(read_verdicts(reply, count)) == count


def _request(disputes: Sequence[Dispute], describe: Callable[[str], str]) -> Request:
    names = dict.fromkeys(dispute.target for dispute in disputes)
    return request_for_verdicts(
        _INSTRUCTION, {name: describe(name) for name in names}, [_question(each) for each in disputes]
    )


def _question(dispute: Dispute) -> str:
    test = dispute.reproduction.strip()[-_TEST_CHARACTERS:]
    return (
        f"About `{dispute.target}`, in this test:\n```\n{test}\n```\n"
        f"What should `{dispute.subject}` be?\n"
        f"The test: {dispute.expected}\nThe code: {mask_secrets(dispute.got, test)}"
    )
