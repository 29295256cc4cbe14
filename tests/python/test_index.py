import codecs
import warnings

import pytest
from support.sources import gaps_without_tests, index_of

from pytest_llmgen._python.source.parsing import MAX_FILE_BYTES

CART = '''
    from typing import overload

    class Cart:
        def __init__(self):
            self._items = []

        @property
        def total(self):
            """The sum."""
            return self.__sum()

        @total.setter
        def total(self, value): ...

        def __sum(self):
            def price(item):
                return item.price
            return sum(map(price, self._items))
            # a closing remark

        @classmethod
        async def load(cls): return cls()

    @overload
    def parse(text: str): ...
    def parse(text):
        return Cart()
'''


def test_functions(tmp_path):
    index = index_of(tmp_path, {"cart.py": CART})
    assert [
        (one.name, one.kind, one.private, one.first_line, one.last_line) for one in index.in_file("cart.py")
    ] == [
        ("cart:Cart.__init__", "method", False, 4, 5),
        ("cart:Cart.total", "property", False, 7, 10),
        ("cart:Cart.total.setter", "setter", False, 12, 13),
        ("cart:Cart.__sum", "method", True, 15, 18),
        ("cart:Cart.__sum.price", "nested", True, 16, 17),
        ("cart:Cart.load", "classmethod", False, 21, 22),
        ("cart:parse#2", "function", False, 24, 25),
        ("cart:parse", "function", False, 26, 27),
    ]
    assert [one.qualname for one in index.functions.values() if one.is_async] == ["Cart.load"]
    assert all(index.node(one).end_lineno == one.last_line for one in index.functions.values())
    assert index.docstring(index.functions["cart:Cart.total"]) == "The sum."


def test_a_line_belongs_to_the_innermost_body(tmp_path):
    index = index_of(tmp_path, {"cart.py": CART})
    owners = [getattr(index.at("cart.py", line), "qualname", None) for line in (-1, 15, 16, 17, 18, 99)]
    assert owners == [None, None, "Cart.__sum", "Cart.__sum.price", "Cart.__sum", None]


@pytest.mark.parametrize(
    ("callee", "caller"),
    [("Cart.__sum", "Cart.total"), ("Cart.__init__", "parse"), ("Cart.__sum.price", "Cart.__sum")],
)
def test_callers(tmp_path, callee, caller):
    index = index_of(tmp_path, {"cart.py": CART})
    assert [one.qualname for one in index.callers(index.functions[f"cart:{callee}"])] == [caller]


def test_re_exports_make_a_function_public(tmp_path):
    index = index_of(
        tmp_path,
        {
            "shop/__init__.py": "from ._a import *\nfrom shop._b import _cost as cost",
            "shop/_a.py": "from . import cost\n__all__ = ['buy']\ndef buy(): pass\ndef hidden(): pass",
            "shop/_b.py": "def _cost(): pass",
        },
    )
    assert [(index.public_import(one), one.private) for one in index.functions.values()] == [
        (("shop", "buy"), False),
        (("shop._a", "hidden"), True),
        (("shop", "cost"), False),
    ]


def test_tests_migrations_and_omitted_files_are_not_source(tmp_path):
    names = ["__init__", "test_a", "tests", "conftest", "tests/util", "migrations/0001", "vendor/x", "a_pb2"]
    files = {f"shop/{name}.py": "" for name in [*names, "test/client"]}
    index = index_of(tmp_path, files, omit=["shop/vendor/*", "*_pb2.py"])
    assert index.files == ("shop/__init__.py", "shop/test/client.py")


CLEAN = (
    'def größe(a, b):\n    """Tell é."""\n    if a:\n        b = f(a, "#é")\n        g()\n    return a + b\n'
)


def fingerprint_of(root, content):
    [function] = index_of(root, {"m.py": content}).functions.values()
    return function.fingerprint


@pytest.mark.parametrize(
    "variant",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("    ", "\t").encode(),
        f"# coding: latin-1\n\f\n{CLEAN}".encode("latin-1"),
        CLEAN.replace('"', "'").rstrip(),
        CLEAN.replace("if a:", "# it's so\n    if (a):  # why") + "    # the end\n",
        CLEAN.replace('f(a, "#é")', 'f(\n  a,  # one\n  "#é",\n)').replace("a + b", "(\na+b\n)"),
        CLEAN.replace('"""Tell é."""', '"""\n    Tell é.\n    """'),
    ],
)
def test_a_fingerprint_ignores_how_a_file_is_saved_and_formatted(tmp_path, variant):
    assert fingerprint_of(tmp_path, variant) == fingerprint_of(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new"),
    [("        g()", "    g()"), ("#é", "# é"), ("a + b", "a - b"), ("Tell", "Ask"), ("f(a,", "f((a,),")],
)
def test_a_fingerprint_follows_meaning(tmp_path, old, new):
    assert fingerprint_of(tmp_path, CLEAN.replace(old, new)) != fingerprint_of(tmp_path, CLEAN)


BAD_FILES = {
    "syntax": (b"x = 1\ndef f(:\n", "syntax error on line 2"),
    "only tree-sitter accepts it": (b"def f():\n    print 'a'\n", "syntax error on line 2"),
    "encoding": (b"def f():\n    pass\n\nx = '\xe9'\n", "cannot be decoded"),
    "coding line": (b"# coding: klingon\n", "cannot be decoded"),
    "null": (b"x = 1\0\n", "null bytes"),
    "size": (b"#" * (MAX_FILE_BYTES + 1), "the limit is 2,000,000"),
    "blocks": (
        b"".join(b" " * n + b"if x:\n" for n in range(70)) + b" " * 70 + b"f()",
        "nested more than 60",
    ),
    "expression": (b"def f():\n    return " + b"-" * 100_000 + b"1", "nested too deeply"),
}


@pytest.mark.parametrize("large_project", [False, True])
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_reported_and_costs_no_other(tmp_path, monkeypatch, kind, large_project):
    if large_project:
        monkeypatch.setattr("pytest_llmgen._python.source.index._COMPILED_AT_ONCE", 0)
    content, message = BAD_FILES[kind]
    index = index_of(tmp_path, {"bad.py": content, "good.py": "def f():\n    return 1"})
    assert [target.name for target in gaps_without_tests(index).targets()] == ["good:f"]
    [problem] = index.problems
    assert problem.path == "bad.py"
    assert message in problem.message
    assert str(tmp_path) not in problem.message


def test_newer_syntax_is_indexed_or_reported(tmp_path):
    index = index_of(tmp_path, {"m.py": "def first[T](items: list[T]) -> T:\n    return items[0]"})
    assert len(index.functions) + len(index.problems) == 1


def test_warnings_about_the_source_are_not_errors(tmp_path):
    with warnings.catch_warnings(action="error"):
        index = index_of(tmp_path, {"m.py": b"def f(x):\n    return x is 1, '\\d'"})
        assert len(gaps_without_tests(index).targets()) == 1
