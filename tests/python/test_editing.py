"""A file of the user's keeps its bytes when tests are added to it, and when they are taken out again."""

import ast
import random

import pytest

from pytest_llmgen._python.write import files
from pytest_llmgen._python.write.formatter import with_tidy_imports

THEIRS = """\
{cookie}'''Caf\xe9 tests.'''
import sys,   os
from shop.cart import total
def test_total( ):
\tassert total([]) == 0  # their way, caf\xe9
# a closing remark
{ending}"""
OURS = 'def test_tax():\n    assert tax("\u20ac") == pytest.approx(0.2)'
IMPORTS = ["import pytest", "from shop.cart import tax"]


def saved(seed):
    choose = random.Random(seed).choice
    encoding = choose(["utf-8", "utf-8-sig", "latin-1"])
    text = THEIRS.format(
        cookie="# coding: latin-1\n" * (encoding == "latin-1"),
        ending=choose(["", 'if __name__ == "__main__":\n    test_total()\n    sys.exit()\n']),
    )
    ends = choose([["\n"], ["\r\n"], ["\n", "\r\n"]])
    return "".join(line + choose(ends) for line in text.splitlines()).encode(encoding)


@pytest.mark.parametrize("seed", range(12))
def test_adding_only_adds_and_removing_undoes_it(tmp_path, seed):
    path, original = tmp_path / "test_cart.py", saved(seed)
    path.write_bytes(original)

    path.write_bytes(files.extended(path, tmp_path, "shop.cart", IMPORTS, [OURS], runnable=False))

    lines = iter(path.read_bytes().splitlines(keepends=True))
    assert all(line in lines for line in original.splitlines(keepends=True))
    assert list(files.tests_in(path)) == ["test_total", "test_tax"]
    tree = ast.parse(path.read_bytes())
    assert "\u20ac" in ast.unparse(tree)
    assert {ast.unparse(node) for node in tree.body} >= {*IMPORTS}
    assert isinstance(tree.body[-1], ast.If) == (b"__main__" in original)

    restored = files.without(path, tmp_path, ["test_tax"])
    assert [line for line in restored.splitlines(keepends=True) if line.strip()] == original.splitlines(True)


def test_an_import_takes_its_sorted_place_where_that_moves_no_other(tmp_path):
    path = tmp_path / "test_cart.py"
    path.write_text("import json\nimport sys\n\n\ndef test_it():\n    assert json and sys")

    joined = files.extended(path, tmp_path, "cart", ["import re"], ["def test_re():\n    re"], runnable=False)

    assert joined.startswith(b"import json\nimport re\nimport sys\n")
    assert joined.endswith(b"json and sys\n\n\ndef test_re():\n    re\n")


def test_a_file_of_the_users_is_never_deleted(tmp_path):
    path = tmp_path / "test_cart.py"
    path.write_text("HELPFUL = 1\n\n\ndef test_ours():\n    assert HELPFUL\n")

    assert files.without(path, tmp_path, ["test_ours"]) == b"HELPFUL = 1\n"


def test_xdists_copy_of_pytest_is_not_sorted_as_the_projects_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    for folder in ("pytest", "_pytest", "shop", "alembic"):
        (tmp_path / folder).mkdir()
    (tmp_path / "ruff.toml").write_text('[lint.isort]\nknown-third-party = ["alembic"]\n')

    tidy = with_tidy_imports("import shop\nimport pytest\nimport alembic\n", tmp_path / "test_a.py", tmp_path)

    assert tidy == "import alembic\nimport pytest\n\nimport shop\n"
