"""Code outside any function. It runs on import or as a script, so no test is generated for it."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from pytest_llmgen._python.mutants import FunctionNode

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_SCRIPT_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
_DECLARATIONS = ast.Import | ast.ImportFrom | ast.ClassDef | ast.Pass | ast.Global


@dataclass(frozen=True)
class Statement:
    line: int
    identity: tuple[str, ...]
    """Its code, and that of the statements around it, without blocks, comments and layout."""
    in_script: bool
    """It is below `if __name__ == "__main__":`."""


def statements(tree: ast.Module) -> list[Statement]:
    """Those that do something. A script block that only calls a function of the file is left out."""
    functions = {node.name for node in tree.body if isinstance(node, FunctionNode)}
    return list(_walk(tree.body, (), functions, in_script=False))


def changed(now: Iterable[Statement], before: Iterable[Statement]) -> list[Statement]:
    known = Counter(statement.identity for statement in before)
    found = []
    for statement in now:
        known[statement.identity] -= 1
        if known[statement.identity] < 0:
            found.append(statement)
    return found


def script_blocks(tree: ast.Module) -> list[ast.If]:
    return [node for node in tree.body if isinstance(node, ast.If) and _is_script_block(node)]


def _is_script_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) in _SCRIPT_TESTS


def _walk(
    block: Iterable[ast.AST], around: tuple[str, ...], functions: Collection[str], *, in_script: bool
) -> Iterator[Statement]:
    for node in block:
        if isinstance(node, FunctionNode) or _only_starts(node, functions):
            continue
        identity = (*around, _head(node))
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and not (is_text or isinstance(node, _DECLARATIONS)):
            yield Statement(node.lineno, identity, in_script)
        for name in _BLOCKS:
            is_below = in_script or (name == "body" and _is_script_block(node))
            yield from _walk(getattr(node, name, ()), (*identity, name), functions, in_script=is_below)


def _only_starts(node: ast.AST, functions: Collection[str]) -> bool:
    """As `sys.exit(main())` does in a script block. The function is judged, not the way into it."""
    if not isinstance(node, ast.If) or not _is_script_block(node) or node.orelse:
        return False
    work = [each for each in node.body if not isinstance(each, ast.Import | ast.ImportFrom)]
    if len(work) != 1 or not isinstance(work[0], ast.Expr | ast.Raise):
        return False
    return any(isinstance(each, ast.Name) and each.id in functions for each in ast.walk(work[0]))


def _head(node: ast.AST) -> str:
    fields = (value for name, value in ast.iter_fields(node) if name not in _BLOCKS)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    texts = (ast.dump(part) if isinstance(part, ast.AST) else repr(part) for part in parts)
    return " ".join([type(node).__name__, *texts])
