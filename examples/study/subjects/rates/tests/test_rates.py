"""Model-written reference tests."""

import io
from unittest import mock

import pytest
from rates import exchange_rate


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "rates.json"


@pytest.fixture
def urlopen():
    with mock.patch("rates.urlopen", autospec=True) as fake:
        yield fake


def test_euro_needs_no_lookup(cache):
    assert exchange_rate("EUR", cache) == 1


def test_lower_case_is_refused(cache):
    with pytest.raises(ValueError, match="three capitals"):
        exchange_rate("usd", cache)


def test_fetched_rate_is_cached(cache, urlopen):
    urlopen.return_value = io.BytesIO(b'{"rate": 0.9}')
    assert exchange_rate("USD", cache) == 0.9
    assert exchange_rate("USD", cache, offline=True) == 0.9


def test_damaged_cache_is_removed(cache):
    cache.write_text("{")
    with pytest.raises(LookupError, match="no rate for USD"):
        exchange_rate("USD", cache, offline=True)
    assert not cache.exists()


def test_unreachable_service(cache, urlopen):
    urlopen.side_effect = OSError
    with pytest.raises(LookupError, match="cannot be reached"):
        exchange_rate("USD", cache)


def test_rate_of_zero_is_refused(cache, urlopen):
    urlopen.return_value = io.BytesIO(b'{"rate": 0}')
    with pytest.raises(LookupError, match="nonsense"):
        exchange_rate("USD", cache)
