"""Model-written reference tests."""

import pytest
from durations import parse_duration


def test_adds_up_the_units():
    assert parse_duration("1h 30m 5s") == 5405


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3d", "unknown unit"),
        ("h", "no number"),
        ("1m 1m", "out of order"),
        ("1h 30", "no unit"),
        ("", "no duration"),
    ],
)
def test_malformed_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_duration(text)
