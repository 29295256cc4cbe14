"""The names that we give to tests."""

import ast

import pytest
from support.sources import index_of

from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.write.naming import names_for

SOURCE = """
    def pack(items): ...

    @area.register(Circle)
    def _(shape): ...

    class _:
        def __init__(self): ...
"""


@pytest.mark.parametrize(
    ("function", "given", "check", "name"),
    [
        ("pack", "test_", "assert pack(1) == 2", "pack"),
        ("pack", "test__2", "assert pack(1) == 2", "pack"),
        ("pack", "test_2", "assert pack(1) == 2", "pack"),
        ("_", "test_", "assert area(Circle(1)) == 3", "area_with_circle"),
        ("_.__init__", "test_", "assert _() == 3", "crates"),
        ("pack", "test_pack", "assert box.size == 2; assert box.lid is None", "pack_size"),
        ("pack", "test_pack", "assert box.lid is None", "pack_has_no_lid"),
        ("pack", "test_pack", "assert ship.call_count == 0", "pack_does_not_call_ship"),
        ("pack", "test_pack", "assert ship.call_count == 2", "pack_calls_ship"),
    ],
)
def test_a_name_is_never_empty_and_says_only_what_is_checked(tmp_path, function, given, check, name):
    index = index_of(tmp_path, {"shop/crates.py": SOURCE})
    case = Case.of(ast.parse(f"def {given}():\n    {check}"), "model", named=True)
    home = index.functions[f"shop.crates:{function}"]

    names = names_for(case, home, frozenset(), frozenset(), Scope(index, [], mutate=False))

    assert names[0] == name
    assert all(each[:1].isalpha() for each in names)
