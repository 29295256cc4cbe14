"""Which recorded checks are too weak to make a test."""

import ast

import pytest

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._python.prove.case import Mark, checks, set_mark
from pytest_llmgen._python.prove.strength import why_weak

TOKEN = "token = signer.sign(); assert isinstance(token, str); assert signer.count == 1"


@pytest.mark.parametrize(
    ("body", "required", "noticing", "is_weak"),
    [
        (TOKEN, 1, {0, 1}, True),
        (TOKEN, 1, {2}, False),
        ("buffer.flush(); assert buffer.sink is None", 0, {0}, True),
        ("buffer.close(); assert buffer.sink is None", 0, {1}, False),
        ("cart.discard('tea'); assert cart.items == ['jam']", 0, {0}, False),
    ],
)
def test_only_checks_that_will_stay_count(body, required, noticing, is_weak):
    test = ast.parse(f"def test(): {body}").body[0]
    for number, check in enumerate(checks(test)):
        set_mark(check, Mark(Oracle.OBSERVED, optional=number >= required))
    assert bool(why_weak(test, noticing)) is is_weak
