"""How hard a subject is to test, estimated from its code. docs/studies.md states the rule."""

import ast
from bisect import bisect_left
from collections.abc import Iterable
from typing import Literal, get_args

Tier = Literal["very easy", "easy", "medium", "hard"]
TIERS: tuple[Tier, ...] = get_args(Tier)

# The most points of each tier but the last.
_LIMITS = (2, 6, 12)
_POINTS_FOR_A_NEED = 8
_DECISIONS = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)
_MATHEMATICS = {"cmath", "math", "numpy", "scipy", "statistics", "sympy", "torch"}
_OUTSIDE = {"http", "httpx", "os", "random", "requests", "shutil", "socket", "sqlite3", "subprocess"}
_OUTSIDE |= {"open", "pathlib", "time", "urllib"}


def estimate_tier(modules: Iterable[ast.Module]) -> Tier:
    """The tier of the hardest function."""
    points = [
        _points(node, _imported(module))
        for module in modules
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    return TIERS[bisect_left(_LIMITS, max(points, default=0))]


def _imported(module: ast.Module) -> dict[str, str]:
    """The package behind each name that stands for one, or for a part of one."""
    packages = {"open": "open"}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origin = getattr(node, "module", None) or alias.name
                packages[alias.asname or alias.name.partition(".")[0]] = origin.partition(".")[0]
    return packages


def _points(function: ast.FunctionDef | ast.AsyncFunctionDef, packages: dict[str, str]) -> int:
    nodes = list(ast.walk(function))
    decisions = sum(isinstance(node, _DECISIONS) for node in nodes)
    decisions += sum(len(node.values) - 1 for node in nodes if isinstance(node, ast.BoolOp))
    used = {packages.get(node.id) for node in nodes if isinstance(node, ast.Name)}
    changes_state = function.name not in ("__init__", "__post_init__") and any(map(_changes_state, nodes))
    needs = bool(used & _MATHEMATICS) + bool(used & _OUTSIDE) + changes_state
    return decisions + _POINTS_FOR_A_NEED * needs


def _changes_state(node: ast.AST) -> bool:
    return isinstance(node, ast.Global) or (
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
