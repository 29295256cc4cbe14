"""A check that does not run is empty, unless it waits for an error that should not come."""

import ast

import pytest

from pytest_llmgen._python.prove.checks import why_empty

START = "def test_it():\n    error = None\n    try:\n        work()\n    except SystemExit as caught:\n"


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("        assert caught.code == 2", "its check on line 6 never runs"),
        ("        error = caught\n    if error:\n        assert error.code == 0", None),
        ("        error = caught\n    if other:\n        assert error", "its check on line 8 never runs"),
    ],
)
def test_a_check_that_did_not_run(rest, why):
    assert why_empty(ast.parse(START + rest).body[0], {1, 2, 3, 4, 7}, None) == why
