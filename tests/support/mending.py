"""Replies for the tests of mending."""

import ast

ONE = "def test_cost():\n    assert cost(1) == 5\n"


def bodies(mended):
    return ["\n".join(map(ast.unparse, case.tree().body[-1].body)) for case in mended.cases]


def in_test(body, args=""):
    return f"def test_it({args}):\n" + "".join(f"    {line}\n" for line in body.splitlines())
