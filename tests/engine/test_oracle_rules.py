"""The rules on expected values that Python and Java share."""

import pytest

from pytest_llmgen._core import oracle

DOCS = (
    "Rounds up to the next even number. Gives {@code 0} for n < 0.\n@throws IllegalStateException if closed"
)


@pytest.mark.parametrize(
    ("comment", "quote"),
    [
        ('docs: "Rounds up to the next"', "Rounds up to the next"),
        ("docs: rounds UP, to the next", "rounds UP, to the next"),
        ("as it says, “the next even number”", "the next even number"),
        ('"made up by me" and "gives 0 for n < 0"', "gives 0 for n < 0"),
        ('docs: "gives 0 for n > 0"', None),
        ('docs: "even number"', None),
        ('docs: "ounds up to the"', None),
        ("Rounds up to the next even number", None),
    ],
)
def test_a_quote_counts_only_if_it_is_marked_and_in_the_docs(comment, quote):
    assert oracle.quoted_from(comment, DOCS) == quote


@pytest.mark.parametrize(
    ("expected", "got", "is_rounding"),
    [
        ("0.3", "0.30000000000000004", True),
        ("-0.3d", "-0.30000000000000004", True),
        ("1", "0.9999999999999999", True),
        ("0.0", "5.551115123125783E-17", True),
        ("0.3", "0.31", False),
        ("3.0", "3", False),
        ("0.3", '"0.3"', False),
        ("limit", "0.3", False),
    ],
)
def test_rounding_contradicts_nobody(expected, got, is_rounding):
    assert oracle.is_rounding(expected, got) is is_rounding


@pytest.mark.parametrize(
    ("error", "deliberate", "is_recorded"),
    [
        ("ValueError", True, True),
        ("IllegalStateException", False, True),
        ("StateException", False, False),
        ("NullPointerException", False, False),
        ("Exception", True, False),
        ("Throwable", True, False),
    ],
)
def test_an_unexpected_error_is_recorded_only_with_support(error, deliberate, is_recorded):
    assert oracle.may_record_error(error, DOCS, deliberate=deliberate) is is_recorded


def test_only_a_wrong_result_casts_suspicion_on_what_else_ran():
    ran = ["m:total", "m:tax", "m:price"]
    assert oracle.suspects("statement", "m:total", ran) == ("m:price", "m:tax")
    assert oracle.suspects("crash", "m:total", ran) == ()


def test_the_id_of_a_finding_is_that_of_earlier_releases():
    assert oracle.finding_id("shop:Till.even", "example", "Till.even(3)") == "dcc1c578"
