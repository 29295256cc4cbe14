import ast
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.sources import gaps_without_tests, index_of, write_files

from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._python.context import ContextBuilder, ExistingTest
from pytest_llmgen._python.source.records import Fixture, Suite

PROJECT = {
    "shop/__init__.py": "from ._cart import Cart, slugify",
    "shop/items.py": '''
        import enum
        from dataclasses import dataclass

        class Size(enum.Enum):
            SMALL = 1

            def bigger(self):
                return None

        @dataclass
        class Item:
            code: str
            size: Size = Size.SMALL

        class Stock:
            def reserve(self, code: str) -> bool:
                """Set one aside. More text."""
                return code != "stock body"

            def unrelated(self):
                return 0

        def slugify(text):
            return text
    ''',
    "shop/_cart.py": '''
        import re
        import postlib
        from .items import Item, Stock

        CODE = re.compile(r"\\d{3}")
        API_KEY = "Zx9Qw8Er7Ty6Ui5Op4"

        class Cart:
            def __init__(self, stock: Stock, limit: int = 3):
                self.stock = stock

            def add(self, item: "Item"):
                """Refuses an unknown code."""
                if not CODE.match(item.code):
                    raise ValueError(item.code)
                if self.stock.reserve(item.code):
                    self._ship(len(item.code))

            def _ship(self, weight):
                return postlib.quote(weight, API_KEY)

            @classmethod
            def empty(cls):
                return cls(Stock())

        def slugify(text):
            return text.lower()
    ''',
    "tests/conftest.py": """
        @pytest.fixture
        def cart():
            return Cart(Stock())

        @pytest.fixture
        def clock():
            return 0
    """,
    "tests/test_cart.py": """
        import os
        from shop import Cart
        from shop.items import slugify

        def test_slug():
            assert slugify("a") == "a"

        class TestCart:
            def test_add(self):
                assert Cart(None).add(None) is None
    """,
}


class Shop:
    def __init__(self, root):
        self.root = root
        self.index = index_of(root, PROJECT)
        conftest = root / "tests/conftest.py"
        fixtures = (Fixture("cart", conftest, 1), Fixture("clock", conftest, 6))
        self.suite = Suite(test_files=(root / "tests/test_cart.py",), fixtures=fixtures)

    def builder(self, mode="analysis"):
        return ContextBuilder(self.index, self.suite, mode)

    def build(self, name, *places, mode="analysis", budget=900, **options):
        function = self.index.functions[name if ":" in name else f"shop._cart:{name}"]
        goals = [f"{function.path}:{place}" for place in places]
        return self.builder(mode).build(function, goals, budget, **options)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    library = {
        "postlib/__init__.py": "from postlib.rates import *\nraise SystemExit",
        "postlib/rates.py": "def quote(grams: int, key: str) -> float:\n    return 1.5",
    }
    write_files(tmp_path / "site", library)
    monkeypatch.syspath_prepend(tmp_path / "site")
    return Shop(tmp_path / "project")


def test_a_method_comes_with_what_a_test_of_it_needs(shop):
    context = shop.build("Cart.add", 15, "14>15", "16>-12")
    for expected in (
        '"""Refuses an unknown code."""\n        if not CODE.match(item.code):\n',
        "raise ValueError(item.code)  # MISSING\n",
        "reserve(item.code):  # MISSING: the case where this is false\n",
        "`from shop import Cart`",
        "def __init__(self, stock: Stock, limit: int=3): ...",
        "self.stock: Stock",
        'CODE = re.compile(r"\\d{3}")',
        "@dataclass\nclass Item:\n    code: str\n    size: Size = Size.SMALL",
        "class Size(enum.Enum):\n    SMALL = 1",
        "def reserve(self, code: str) -> bool: ...  # Set one aside\n",
        "def cart():\n    return Cart(Stock())\n# also: clock",
        "from shop import Cart\nclass TestCart:\n    def test_add(self):",
    ):
        assert expected in context.text
    for unwanted in ("stock body", "def unrelated", "def len", "import os", str(shop.root)):
        assert unwanted not in context.text


def test_a_private_method_is_reached_through_a_public_one(shop):
    context = shop.build("Cart._ship", 20)
    assert context.entry.qualname == "Cart.add"
    assert "self._ship(len(item.code))" in context.text
    assert "No test runs any of it" in context.text
    assert "MISSING" not in context.text
    assert "def quote(grams: int, key: str) -> float: ..." in context.text
    assert 'API_KEY = "<masked>"' in context.text


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("slugify", "slugify("),
        ("Cart.__init__", "Cart("),
        ("Cart._ship", "Cart("),
        ("Cart.empty", "Cart.empty("),
        ("shop.items:Size.bigger", "Size."),
    ],
)
def test_call_opening(shop, name, opening):
    assert shop.build(name).call_opening == opening


def test_the_baselines(shop):
    whole, bare = (shop.build("Cart.add", 15, mode=mode).text for mode in ("file", "none"))
    assert "def slugify" in whole
    assert "raise ValueError(item.code)  # MISSING" in whole
    assert "Zx9" not in whole
    assert "def add(self, item: 'Item'): ...\n```\nImport: `from shop import Cart`" in bare


@pytest.mark.parametrize("mode", ["analysis", "file"])
def test_a_hidden_body(shop, mode):
    text = shop.build("Cart.add", 15, mode=mode, hide_body=True).text
    assert "Refuses an unknown code." in text
    assert "ValueError" not in text


def test_existing_tests(shop):
    def closest(name):
        return shop.builder().existing_tests(shop.index.functions[name], 3)

    path = shop.root / "tests/test_cart.py"
    assert closest("shop._cart:Cart._ship") == [ExistingTest(path, "TestCart.test_add")]
    assert closest("shop.items:slugify") == [ExistingTest(path, "test_slug")]
    assert closest("shop._cart:slugify") == []


def test_threads_get_the_same_text(shop):
    functions = list(shop.index.functions.values())
    shared = shop.builder()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda function: shared.build(function, (), 900), functions))
    assert together == [shop.builder().build(function, (), 900) for function in functions]


def test_an_estimate_is_near_the_truth(shop):
    estimate = shop.builder().estimate(shop.index.functions["shop._cart:Cart.add"], 900)
    assert 0.5 < estimate / count_tokens(shop.build("Cart.add", 15).text) < 2


@pytest.mark.parametrize("budget", [150, 300, 900])
def test_a_long_function_is_trimmed_around_its_gap(tmp_path, budget):
    docstring = "".join(f"    Statement {number} of the docs.\n" for number in range(200))
    cases = "".join(
        f"    try:\n        if x == {number}:\n            x += 1\n        else:\n            x -= {number}\n"
        "    except KeyError:\n        pass\n"
        for number in range(100)
    )
    code = f'def f(x):\n    """\n{docstring}    """\n{cases}'
    index = index_of(tmp_path, {"m.py": code})
    gap = code.split("\n").index("            x -= 70") + 1
    text = (
        ContextBuilder(index, Suite(), "analysis").build(index.functions["m:f"], [f"m.py:{gap}"], budget).text
    )
    assert count_tokens(text) <= budget
    assert "Statement 0 of" in text
    assert re.search(r"if x == 70:\n.*\n +else:\n +x -= 70  # MISSING", text)
    ast.parse(re.search(r"```python\n(.*?)\n```", text, re.DOTALL)[1])


def test_cycles_and_fences_in_the_source(tmp_path):
    code = '''
        from b import *
        class A(A2): pass
        class A2(A):
            def f(self, other: "not a type", y: X):
                """```python"""
                self.x = self.x.y
                return unknown + X.z
        X = Y
        Y = X
    '''
    index = index_of(tmp_path, {"a.py": code, "b.py": "from a import *"})
    [target] = gaps_without_tests(index).targets()
    text = (
        ContextBuilder(index, Suite(), "analysis").build(index.functions[target.name], target.goals, 900).text
    )
    assert "````python\nclass A2(A):" in text


def test_a_huge_signature_stays_within_the_budget(tmp_path):
    options = "".join(f"@option('--flag-{number}')\n" for number in range(200))
    index = index_of(tmp_path, {"m.py": f"{options}def main(**flags):\n    return flags"})
    text = ContextBuilder(index, Suite(), "analysis").build(index.functions["m:main"], (), 200).text
    assert "def main(**flags):\n    return flags" in text
    assert count_tokens(text) <= 200
