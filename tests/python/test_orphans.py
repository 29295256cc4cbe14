import pytest
from support.sources import write_files

from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.orphans import is_gone

FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        from shop.base import Base
        from shop.sums import total

        class Cart(Base):
            def add(self): ...
    """,
    "shop/base.py": "class Base:\n  def clear(self): ...",
    "shop/sums.py": "def total(): ...",
    "shop/unselected.py": "def other(): ...",
}


@pytest.mark.parametrize(
    ("name", "gone"),
    [
        ("shop.cart:Cart.add", False),
        ("shop.cart:total", False),  # moved, and still importable
        ("shop.cart:Cart.clear", False),  # moved to a base class
        ("shop.unselected:other", False),
        ("json:dumps", False),
        ("shop.cart:Cart.remove", True),
        ("shop.cart:discount", True),
        ("shop.deleted:anything", True),
        ("deleted_package:anything", True),
    ],
)
def test_only_a_function_that_no_longer_exists_is_gone(tmp_path, name, gone):
    write_files(tmp_path, FILES)
    index = SourceIndex(tmp_path, [tmp_path / f"shop/{module}.py" for module in ("cart", "base", "sums")])
    assert is_gone(index, name) is gone
