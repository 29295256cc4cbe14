"""Gives a made-up call the rows that it needs in the test database."""

import ast
import re
from collections.abc import Sequence

from pytest_llmgen._python.explore.seeds.guesses import guesses_for
from pytest_llmgen._python.frameworks.protocol import Table
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, expression, statement
from pytest_llmgen._python.write.naming import snake_case


def tables_named(tables: Sequence[Table], text: str) -> list[Table]:
    """In the order in which the code first names them, their abstract classes or their managers."""
    by_name: dict[str, Table] = {}
    for table in tables:
        by_name[table.name] = table
        for name in (*table.bases, *dict(table.managers)):
            if name not in ("Manager", "QuerySet"):
                by_name.setdefault(name, table)
    return list(dict.fromkeys(by_name[word] for word in re.findall(r"\w+", text) if word in by_name))


def tables_for(tables: Sequence[Table], qualname: str, node: FunctionNode) -> list[Table]:
    """Those that a function belongs to, takes or names."""
    parameters = [each.arg for each in node.args.args]
    taken = [table.name for table in tables if snake_case(table.name) in parameters]
    return tables_named(tables, " ".join([qualname, *taken, ast.unparse(node)]))


def plain_call(function: Function, node: FunctionNode) -> list[str]:
    """For where no plain value suits a parameter, as one that is a row does not."""
    owner = function.qualname.rpartition(".")[0]
    names = [each.arg for each in node.args.args[: len(node.args.args) - len(node.args.defaults)]]
    arguments = ", ".join(
        next(iter(guesses_for(name)), "None") for name in names if name not in ("self", "cls")
    )
    if function.kind != "method":
        return [f"{function.qualname}({arguments})"]
    return [f"{snake_case(owner)} = {owner}()", f"{snake_case(owner)}.{node.name}({arguments})"]


def with_rows(code: str, node: FunctionNode, tables: Sequence[Table]) -> str:
    """`code` holds tests that call `node` with plain objects. Each gets the mark, and stored rows."""
    module = ast.parse(code)
    marks = dict.fromkeys(mark for table in tables for mark in table.marks)
    for test in module.body:
        if isinstance(test, ast.FunctionDef):
            test.decorator_list += [expression(f"pytest.mark.{mark}") for mark in marks]
            _Rows(node, tables).visit(test)
            _inline_manager(test)
            made = ast.unparse(test)
            # A query says more when there is something to find.
            test.body[:0] = [statement(table.create) for table in tables[:1] if table.create not in made]
    imports = dict.fromkeys(["import pytest", *(line for table in tables for line in table.imports)])
    return "\n".join([*imports, ast.unparse(ast.fix_missing_locations(module))])


def _inline_manager(test: ast.FunctionDef) -> None:
    """No one gives `Item.objects` a name of its own."""
    match test.body:
        case [ast.Assign([ast.Name(name)], ast.Attribute() as manager), *rest] if rest:
            code = re.sub(rf"\b{name}\b", ast.unparse(manager), "\n".join(map(ast.unparse, rest)))
            test.body = ast.parse(code).body


class _Rows(ast.NodeTransformer):
    def __init__(self, node: FunctionNode, tables: Sequence[Table]) -> None:
        self._name = node.name
        self._parameters = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
        self._by_parameter = {snake_case(table.name): table.create for table in tables}
        self._by_class = {name: table.create for table in tables for name in (*table.bases, table.name)}
        self._by_class |= {name: spelling for table in tables for name, spelling in table.managers}

    def visit_Call(self, call: ast.Call) -> ast.expr:
        callee = ast.unparse(call.func).rpartition(".")[2]
        if callee in self._by_class:
            return expression(self._by_class[callee])
        self.generic_visit(call)
        for position, name in enumerate(self._parameters[: len(call.args)] if callee == self._name else ()):
            if name in self._by_parameter:
                call.args[position] = expression(self._by_parameter[name])
        return call
