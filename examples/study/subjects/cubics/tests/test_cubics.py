"""Model-written reference tests."""

import pytest
from cubics import real_roots


@pytest.mark.parametrize(
    ("coefficients", "roots"),
    [
        ((1, -7, 14, -8), [1, 2, 4]),
        ((2, -8, 10, -4), [1, 2]),
        ((1, -3, 3, -1), [1]),
        ((1, 0, 1, -10), [2]),
    ],
)
def test_cubic(coefficients, roots):
    assert real_roots(*coefficients) == pytest.approx(roots)


def test_quadratic():
    assert real_roots(0, 2, -10, 12) == [2, 3]


def test_quadratic_without_real_roots():
    assert real_roots(0, 1, 0, 1) == []


def test_linear():
    assert real_roots(0, 0, 2, -3) == [1.5]


def test_constant_is_refused():
    with pytest.raises(ValueError, match="no unknown"):
        real_roots(0, 0, 0, 1)
