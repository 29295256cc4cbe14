import pytest
from trial_jobs import RunTests

from pytest_llmgen._core.records import Rejection

PROJECT = {
    "shop.py": """
        import enum, functools, json

        REGISTRY = {"sizes": [1]}
        DEBUG = False
        _price_cache = {}
        _table = None
        _current = None

        class Cart:
            count = 0
            _shared = None
            _chosen = None

            @classmethod
            def shared(cls):
                if cls._shared is None:
                    cls._shared = cls()
                return cls._shared

            @classmethod
            def choose(cls, cart):
                cls._chosen = cart

            @functools.cached_property
            def total(self):
                return 1

        class Style(enum.Flag):
            A = 1
            B = 2

        DEFAULT = Cart()

        @functools.lru_cache
        def price(n):
            return _price_cache.setdefault(n, n)

        def table():
            global _table
            if _table is None:
                _table = [1]
            return _table

        def use(cart):
            global _current
            _current = cart
    """,
    "late.py": "import shop\nshop.REGISTRY['late'] = 1\nSEEN = []",
    "conftest.py": """
        import os, pytest, shop

        @pytest.fixture(scope="session")
        def sloppy():
            os.environ["SLOPPY"] = "1"
            shop.DEBUG = True
    """,
}
IMPORTS = "import decimal, json, logging, os, sys, tempfile, threading, time, shop\nfrom unittest import mock"


def leak(shared, body, fixtures="", imports=IMPORTS):
    source = f"{imports}\ndef test_it({fixtures}):\n    {body}"
    seen, found = shared[0].run(RunTests((source,), imports=("shop", "unittest.mock"), leaks=True)).results
    assert (seen.error, seen.violation) == (None, None)
    return found


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("os.environ['MODE'] = 'x'", "changes the environment variable MODE"),
        ("os.chdir('..')", "changes the working folder"),
        ("sys.path.append('x')", "changes sys.path"),
        ("del sys.modules['shop']", "replaces sys.modules['shop']"),
        ("sys.modules['absent'] = mock.Mock()", "replaces sys.modules['absent']"),
        ("shop.DEBUG = True", "changes shop.DEBUG"),
        ("shop.REGISTRY['sizes'].append(2)", "changes shop.REGISTRY"),
        ("shop.Cart.count += 1", "changes shop.Cart.count"),
        ("shop.DEFAULT.owner = 'me'", "changes shop.DEFAULT.owner"),
        ("shop.use(shop.Cart())", "changes shop._current"),
        ("shop.Cart.choose(1)", "changes shop.Cart._chosen"),
        ("mock.patch('json.loads').start()", "changes json.loads"),
        ("logging.getLogger().setLevel(5)", "changes the root logger"),
        ("logging.basicConfig(force=True)", "changes the root logger"),
        ("decimal.getcontext().prec = 3", "changes the decimal context"),
        ("tempfile.mkdtemp()", "leaves a file in the temporary folder"),
        ("threading.Thread(target=time.sleep, args=[60]).start()", "leaves a thread running"),
    ],
)
def test_a_leak_is_named_and_reaches_no_later_job(shared, body, detail):
    found = leak(shared, body)
    assert (found.reason, found.detail) == (Rejection.LEAKS, detail)
    assert leak(shared, "assert not shop.DEBUG and shop.Cart.count == 0 and 'MODE' not in os.environ") is None


@pytest.mark.parametrize(
    ("body", "fixtures"),
    [
        ("shop.price(3), shop.table(), shop.DEFAULT.total, shop.Style.A | shop.Style.B", ""),
        ("monkeypatch.setattr(shop, 'DEBUG', 1); monkeypatch.setenv('A', 'b')", "monkeypatch"),
        ("monkeypatch.delitem(shop.REGISTRY, 'sizes'); monkeypatch.syspath_prepend('x')", "monkeypatch"),
        ("caplog.set_level(5); (tmp_path / 'f').touch()", "caplog, tmp_path"),
        ("shop.Cart.shared()", ""),
        ("import colorsys, xml.dom.minidom", ""),
        ("assert shop.DEBUG", "sloppy"),
    ],
)
def test_caches_undone_patches_and_the_projects_fixtures_are_innocent(shared, body, fixtures):
    assert leak(shared, body, fixtures) is None


def test_a_first_import_is_innocent_and_its_module_is_watched(shared):
    assert leak(shared, "late.SEEN.append(1)", imports="import late").detail == "changes late.SEEN"
    assert leak(shared, "pass", imports="import late") is None
