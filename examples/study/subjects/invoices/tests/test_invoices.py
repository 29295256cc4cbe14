"""Model-written reference tests."""

import pytest
from invoices import invoice_total


def test_small_order_pays_shipping():
    assert invoice_total([{"cents": 1000}]) == 1395


def test_a_dozen_gets_a_tenth_off():
    assert invoice_total([{"cents": 500, "count": 12}]) == 5400


def test_welcome_coupon_on_a_download():
    assert invoice_total([{"cents": 2000, "kind": "download"}], "WELCOME") == 1500


def test_free_shipping_coupon():
    assert invoice_total([{"cents": 1000}], "FREESHIP") == 1000


def test_welcome_coupon_needs_a_larger_order():
    with pytest.raises(ValueError, match="does not apply"):
        invoice_total([{"cents": 1999}], "WELCOME")


def test_count_must_be_positive():
    with pytest.raises(ValueError, match="at least 1"):
        invoice_total([{"cents": 100, "count": 0}])
