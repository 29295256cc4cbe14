"""Code outside any function. It runs on import or as a script, so no test is generated for it."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeGuard

from pytest_llmgen._python.source.syntax import FunctionNode

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_SCRIPT_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
_DECLARATIONS = ast.Import | ast.ImportFrom | FunctionNode | ast.ClassDef | ast.Pass | ast.Global


@dataclass(frozen=True)
class Statement:
    line: int
    identity: tuple[str, ...]
    """Its code, and that of the statements around it, without blocks, comments and layout."""
    in_script: bool
    """It is below `if __name__ == "__main__":`."""


def statements(tree: ast.Module, path: str) -> list[Statement]:
    """Those that do something, other than start a function where the file is run as a script."""
    functions = {node.name for node in tree.body if isinstance(node, FunctionNode)}
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    functions |= {alias.asname or alias.name for node in imports for alias in node.names}
    if path.rpartition("/")[2] == "__main__.py" and _only_starts(tree.body, functions):
        return []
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
    return [node for node in tree.body if _is_script_block(node)]


def _is_script_block(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and ast.unparse(node.test) in _SCRIPT_TESTS


def _walk(
    block: Iterable[ast.AST], around: tuple[str, ...], functions: Collection[str], *, in_script: bool
) -> Iterator[Statement]:
    for node in block:
        if isinstance(node, FunctionNode):
            continue
        if _is_script_block(node) and _only_starts([*node.body, *node.orelse], functions):
            continue
        identity = (*around, _head(node))
        if isinstance(node, ast.stmt) and not _does_nothing(node):
            yield Statement(node.lineno, identity, in_script)
        for name in _BLOCKS:
            is_below = in_script or (name == "body" and _is_script_block(node))
            yield from _walk(getattr(node, name, ()), (*identity, name), functions, in_script=is_below)


def _only_starts(block: Iterable[ast.stmt], functions: Collection[str]) -> bool:
    """As `sys.exit(main())` does. The function is judged, not the way into it."""
    work = [node for node in block if not _does_nothing(node)]
    if len(work) != 1 or not isinstance(work[0], ast.Expr | ast.Raise):
        return False
    called = (node.func for node in ast.walk(work[0]) if isinstance(node, ast.Call))
    return any(isinstance(each, ast.Name) and each.id in functions for each in called)


def _does_nothing(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, _DECLARATIONS)


def _head(node: ast.AST) -> str:
    fields = (value for name, value in ast.iter_fields(node) if name not in _BLOCKS)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    texts = (ast.dump(part) if isinstance(part, ast.AST) else repr(part) for part in parts)
    return " ".join([type(node).__name__, *texts])
