"""Which guesses suit a parameter without a type hint, going by what the code does with it."""

import ast
import re
from collections.abc import Iterator

from pytest_llmgen._python.source.syntax import FunctionNode

_AS_A_CONTAINER = {"len", "enumerate", "sorted", "sum", "zip", "list", "set", "tuple", "min", "max"}


def fitting(guesses: list[str], needs: set[str]) -> list[str]:
    """None where it must be an object of another kind. Only the first where the code gives no clue."""
    values = {guess: ast.literal_eval(guess) for guess in guesses}
    if not needs and len(set(map(type, values.values()))) > 1:
        return guesses[:1]
    return [guess for guess, value in values.items() if all(hasattr(value, need) for need in needs)]


def needs_of(name: str, function: FunctionNode, owner: ast.ClassDef | None) -> set[str]:
    """The attributes that the parameter must have, there and in the class that stores it."""
    fields = {
        ast.unparse(node.targets[0])
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and ast.unparse(node.value) == name
    }
    needs = {*_needs(function, {name}), *(_needs(owner, fields) if owner else ())}
    # A weak clue, since `int` takes text too.
    if not needs and re.search(rf"\b(int|float|range|abs)\({name}\)", ast.unparse(function)):
        return {"real"}
    return needs


def documented_type(name: str, *documented: FunctionNode | ast.ClassDef | None) -> ast.expr | None:
    """The built-in type that a docstring gives the parameter, in Sphinx's, Google's or NumPy's style."""
    docs = "\n".join(ast.get_docstring(each) or "" for each in documented if each)
    kind = r"(str|int|float|bool|bytes|list|dict|tuple|set)\b"
    styles = rf":type {name}: *{kind}|:param {kind} {name}:|^ *{name} (?:\(|: ){kind}"
    found = re.search(styles, docs, re.MULTILINE)
    return ast.Name(found[found.lastindex or 0]) if found else None


def tested_types(name: str, function: FunctionNode) -> list[ast.expr]:
    """The types that `isinstance` compares it with."""
    kinds: list[ast.expr] = []
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Name(id="isinstance"), args=[ast.Name(id=tested), kind]) if tested == name:
                kinds += kind.elts if isinstance(kind, ast.Tuple) else [kind]
    return kinds


def _needs(scope: ast.AST, names: set[str]) -> Iterator[str]:
    """The attributes that a value under one of these names must have."""
    for node in ast.walk(scope):
        match node:
            case ast.Attribute(value=value, attr=need):
                pass
            case ast.Call(func=ast.Name(id=builtin), args=[value]) if builtin in _AS_A_CONTAINER:
                need = "__iter__"
            case ast.Call(func=value):
                need = "__call__"
            case ast.Subscript(value=value, ctx=ast.Store()):
                need = "__setitem__"
            case ast.Subscript(value=value, slice=key):
                need = "keys" if isinstance(getattr(key, "value", None), str) else "__getitem__"
            case ast.For(iter=value) | ast.comprehension(iter=value):
                need = "__iter__"
            case ast.BinOp(left=value, op=ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow()):
                need = "real"
            case (
                ast.BinOp(left=value, right=number, op=ast.Mod() | ast.Add())
                | ast.Compare(left=value, comparators=[ast.Tuple(elts=[number, *_])])
                | ast.Compare(left=value, comparators=[number])
            ) if isinstance(getattr(number, "value", None), int | float):
                need = "real"
            case _:
                continue
        if isinstance(value, ast.Name | ast.Attribute) and ast.unparse(value) in names:
            yield need
