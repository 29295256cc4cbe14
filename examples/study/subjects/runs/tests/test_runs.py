"""Model-written reference tests."""

from runs import compress


def test_runs_are_counted():
    assert compress("aaabcc") == "3ab2c"


def test_text_without_runs_is_unchanged():
    assert compress("abc") == "abc"


def test_empty_text_stays_empty():
    assert compress("") == ""
