"""Rewrites a function so that a `Stage` answers its questions and sees its comparisons."""

import ast
import copy
from typing import TypeVar

STAGE = "llmgen_stage"
"""The built-in name under which rewired code finds it."""
SYS_PLACES = ("prefix", "exec_prefix", "base_prefix")
SYS_FACTS = ("version_info", "version", "hexversion", "platform", *SYS_PLACES)

Node = TypeVar("Node", bound=ast.AST)


def rewired(node: Node, path: str) -> Node:
    """A copy in which every line keeps its number."""
    result: Node = _Rewirer(path).visit(copy.deepcopy(node))
    return ast.fix_missing_locations(result)


class _Rewirer(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self._path = path

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.pattern | ast.arg):  # no call may stand in a pattern, and hints may be text
            return node
        hints = {name: getattr(node, name) for name in ("annotation", "returns") if hasattr(node, name)}
        vars(node).update(dict.fromkeys(hints))
        super().generic_visit(node)
        vars(node).update(hints)
        match node:
            case ast.Call():
                node.func = _through("callee", node.func)
            case ast.For() | ast.comprehension():
                node.iter = _through("ordered", node.iter)
            case (
                ast.Starred(ctx=ast.Load()) | ast.YieldFrom() | ast.Assign(targets=[ast.Tuple() | ast.List()])
            ):
                node.value = _through("ordered", node.value)
            case ast.FormattedValue():
                node.value = _through("printed", node.value)
            case ast.Attribute(attr=name, ctx=ast.Load()) | ast.Name(id=name, ctx=ast.Load()) if (
                name in SYS_FACTS
            ):
                return _through("fact", node, name)
            case ast.ExceptHandler(name=str(name)):
                report = _through("caught", ast.copy_location(ast.Name(name, ast.Load()), node.body[0]))
                node.body.insert(0, ast.copy_location(ast.Expr(report), node.body[0]))
            case ast.Compare() if not isinstance(node.ops[0], ast.Is | ast.IsNot):
                site = f"{self._path}:{node.lineno}:{node.col_offset}"
                orders = all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
                operands = enumerate([node.left, *node.comparators])
                node.left, *node.comparators = (
                    _through("operand", each, site, orders, n) for n, each in operands
                )
        return node


def _through(method: str, value: ast.expr, *constants: str | int) -> ast.expr:
    function = ast.Attribute(ast.Name(STAGE, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [value, *map(ast.Constant, constants)], []), value)
