"""Model-written reference tests."""

import pytest
from postage import postage


@pytest.mark.parametrize(("grams", "cents"), [(1, 110), (20, 110), (21, 330), (350, 330), (351, 495)])
def test_price_follows_weight(grams, cents):
    assert postage(grams) == cents


def test_abroad_costs_double():
    assert postage(20, abroad=True) == 220


def test_weightless_letter_is_refused():
    with pytest.raises(ValueError, match="must weigh"):
        postage(0)
