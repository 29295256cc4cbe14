"""Model-written reference tests."""

from passwords import weaknesses


def test_good_password_has_none():
    assert weaknesses("Tangerine7") == []


def test_weak_password_lists_each_fault():
    assert weaknesses("tangerine") == ["short", "no digit", "no capital"]


def test_space_at_the_end_is_a_fault():
    assert weaknesses("Tangerine7 ") == ["outer space"]
