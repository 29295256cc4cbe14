"""Model-written reference tests."""

import pytest
from temperature import to_fahrenheit


@pytest.mark.parametrize(
    ("celsius", "expected"), [(0, 32), (100, 212), (-40, -40), (36.66, 98.0), (21.3, 70.3)]
)
def test_converts_and_rounds(celsius, expected):
    assert to_fahrenheit(celsius) == expected
