"""Calls in documents as seeds: what is cut out of a text, and what a run without a model makes of it."""

import ast
import json
import zlib

import pytest

from pytest_llmgen._core.records import Source
from pytest_llmgen._python.explore.seeds.excerpts import excerpts
from pytest_llmgen._python.source.syntax import called_name

CALL = "size = 3; pack(size, 'a')"
LAYOUTS = {
    "fences": "Like so:\n```python\nsize = 3  # mine\nother = 4\nprint(pack(size, 'a'))\n```",
    "prompts": "  >>> size = 3\n  >>> pack(size,\n  ...      'a')\n  pack(0)\n\nDone.",
    "ipython": "In [1]: size = 3\n\nIn [2]: pack(size, 'a')\nOut[2]: 7",
    "rest": ".. note::\n\n   So::\n\n      size = 3\n      box = pack(\n          size, 'a'\n      )",
    "sentence": "```\nsize = 3\n```\nThen `pack(size, 'a')` fails.",
    "broken code": "```\nsize = 3\nprint 'old'\n...\nx = (1,\n```\n```\npack(size, 'a')\n```",
    "function": "def f(x):\n    size = 3\n    try:\n        pack(size, 'a')\n    except E:\n        pass",
    "loop": "for size in [3, 4]:\n    if size:\n        pack(size, 'a')",
}
REFUSED = [
    "import os\npack(os.system('x'))",
    "pack(os.environ)",
    "from subprocess import run as r\npack(r('x'))",
    "import shop\npack(shop.os.getcwd())",
    "from shop.util import shutil\npack(shutil.which('x'))",
    "pack(__import__('os'))",
    "pack(open('secret').read())",
    "pack(getattr(1, 'real'))",
    "pack(().__class__)",
    "pack(1 if flag else 2)",
    "pack(...)",
    "def hook():\n    return 1\npack(hook)",
    "with thing() as size:\n    pack(size)",
    "[pack(size) for size in sizes]",
    "pack(0x" + "f" * 5000 + ")",
    "pack(" + "-" * 400 + "1)",
]
# Only those who know the code can reach the first branch: the source holds just its hash.
SHOP = f"""
    import warnings
    import zlib


    class Basket:
        def __init__(self, *prices):
            self.prices = list(prices)

        def add(self, price):
            self.prices.append(price)


    def basket_of(count):
        return Basket(*range(100, 100 + count))


    def old_basket():
        warnings.warn("use basket_of", DeprecationWarning)
        return basket_of(2)


    def pay(cart, code, note="", gift=False):
        if zlib.crc32(code.encode()) == {zlib.crc32(b"SPRING-1999")} and cart.prices:
            if gift:
                return 0
            return sum(cart.prices) // 2
        raise ValueError("unknown code")


    def dearest(cart):
        return max(cart.prices) + 1
"""
NOTE = "My grandmother always said that a basket of apples is worth two in the orchard, and she knew best."
ISSUE = f"""It should be 1, says my boss.

```python
import shop
cart = shop.Basket()  # my own basket
cart.add(800)
cart.add(20)
cart.add(30)
assert shop.pay(cart, "SPRING-1999", "{NOTE}") == 1
```

So does `shop.pay(shop.old_basket(), "SPRING-1999")`.
"""
TARGET = "--llmgen-target=shop:pay"


def calls_in(text, lead=""):
    def is_use(node):
        return isinstance(node, ast.Call) and called_name(node) == "pack"

    uses = excerpts(Source("", None, None, text, lead), is_use).uses
    return ["; ".join(ast.unparse(step.node) for step in steps) for steps in uses]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_call_is_cut_out_with_only_what_it_needs(layout):
    assert calls_in(LAYOUTS[layout]) == [CALL]


def test_names_may_come_from_earlier_on_the_page():
    assert calls_in("pack(size, 'a')", lead="size = 2\nsize = 3\npack(0)") == [CALL]


def test_what_changes_an_object_comes_along_and_what_only_shows_it_does_not():
    text = ">>> box = Box()\n>>> box.fill(1)\n>>> box.count()\n1\n>>> box.lid = 2\n>>> pack(box)"

    assert calls_in(text) == ["box = Box(); box.fill(1); box.lid = 2; pack(box)"]


@pytest.mark.parametrize("code", REFUSED, ids=range(len(REFUSED)))
def test_only_plain_data_and_calls_pass(code):
    assert calls_in(f"```\n{code}\npack(1)\n```") == ["pack(1)"]


@pytest.fixture
def shop(llmgen):
    issue = {"title": "Wrong price", "body": ISSUE, "url": "https://github.example/acme/shop/issues/1"}
    llmgen.project.write({"src/shop.py": SHOP, "issues.json": json.dumps([issue])})
    return llmgen


def test_without_a_model_an_issues_call_becomes_a_test_and_is_explored(shop):
    shop("index", "issues", "issues.json", "--licence=MIT")
    flags = [TARGET, "--llmgen-model=none"]

    # Where trials may use the network, a stranger's inputs are not tried.
    opened = shop.project.llmgen(*flags, "--llmgen-allow=network", "--llmgen-out=tests/other")
    run = shop.project.llmgen(*flags)

    assert opened.report["documents"] == []
    assert opened.report["coverage"]["after"] < 100
    assert (run.code, run.report["coverage"]["after"]) == (0, 100)
    code = shop.project.generated()["test_shop_generated.py"].decode()
    assert 'pay(cart, "SPRING-1999", "My grandmother always said") == 400' in code
    assert "gift=True" in code
    for theirs in ("my own", "orchard", "add(30)", "old_basket", "== 1\n"):
        assert theirs not in code
    assert run.report["documents"] == [
        {
            "target": "shop:pay",
            "title": "Wrong price",
            "link": "https://github.example/acme/shop/issues/1",
            "licence": "MIT",
            "use": "inputs",
        }
    ]
    assert shop.rows("select count(*) from vectors") == [(0,)]


def test_an_examples_object_serves_a_function_that_no_document_calls(shop):
    script = "import shop\n\ncart = shop.basket_of(3)\nprint(cart.prices)"
    shop.project.write({"examples/baskets.py": script, "pyproject.toml": '[project]\nlicense = "0BSD"'})
    shop("index", "docs", "examples")

    run = shop.project.llmgen("--llmgen-target=shop:dearest", "--llmgen-model=none")

    assert "assert dearest(cart) == 103" in shop.project.generated()["test_shop_generated.py"].decode()
    assert [(each["link"], each["licence"]) for each in run.report["documents"]] == [
        ("examples/baskets.py", "0BSD")
    ]
