"""Model-written reference tests."""

from initials import initials


def test_takes_a_capital_from_each_word():
    assert initials("north sea  ferry") == "NSF"


def test_blank_name_gives_a_question_mark():
    assert initials("  ") == "?"
