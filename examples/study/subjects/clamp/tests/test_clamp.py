"""Model-written reference tests."""

from clamp import clamp


def test_low_value_is_raised():
    assert clamp(-3, 0, 10) == 0


def test_high_value_is_lowered():
    assert clamp(11, 0, 10) == 10


def test_value_in_range_is_kept():
    assert clamp(4, 0, 10) == 4
