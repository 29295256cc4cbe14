"""Drop what a test no longer needs."""

import ast

from pytest_llmgen._python.prove.case import TestDef, test_of
from pytest_llmgen._python.source.syntax import (
    Definition,
    Import,
    bindings,
    bound_name,
    callee,
    drop_parameters,
    fixture_decorator,
    forward_references,
    is_pure,
    keyword,
    reads,
    root_name,
    stores,
    text_of,
    walk,
)

# Asking for one of these changes nothing until it is used.
PASSIVE_FIXTURES = frozenset(
    {
        "tmp_path",
        "tmp_path_factory",
        "tmpdir",
        "monkeypatch",
        "mocker",
        "capsys",
        "capfd",
        "caplog",
        "request",
    }
)


def prune(tree: ast.Module) -> None:
    """Drop, in place, the imports, helpers, passive fixtures and pure assignments that nothing uses."""
    test = test_of(tree)
    drop_dead_code(test)
    for node in tree.body:
        if isinstance(node, TestDef) and (node is test or fixture_decorator(node)):
            passive = PASSIVE_FIXTURES.intersection(requested_fixtures(node))
            drop_parameters(node, passive - reads(*node.body) if passive else ())
    helpers = [node for node in tree.body[:-1] if not isinstance(node, Import)]
    kept: list[ast.stmt] = [test]
    needed = needs(test)
    while found := [node for node in helpers if node not in kept and _is_wanted(node, needed)]:
        kept += found
        needed = needed.union(*map(needs, found))
    tree.body = [
        node
        for node in tree.body
        if (_trim(node, needed, kept) if isinstance(node, Import) else node in kept)
    ]


def needs(node: ast.stmt) -> set[str]:
    """The module-level names that a statement may use, fixtures included."""
    names = reads(node)
    if isinstance(node, ast.ClassDef):
        names |= forward_references(node)
    elif isinstance(node, TestDef) and (node.name.startswith("test") or fixture_decorator(node)):
        names.update(requested_fixtures(node))
    return names


def requested_fixtures(function: TestDef) -> list[str]:
    args = function.args
    names = [arg.arg for arg in args.args[: len(args.args) - len(args.defaults)]]
    injected = 0
    for decorator in function.decorator_list:
        name = callee(decorator)
        if not isinstance(decorator, ast.Call):
            continue
        if name.endswith("usefixtures"):
            names += filter(None, map(text_of, decorator.args))
        elif name.endswith(("patch", "patch.object")) and not keyword(decorator, "new"):
            injected += len(decorator.args) <= (2 if name.endswith("object") else 1)
        elif name.endswith("patch.multiple"):
            names = [name for name in names if not keyword(decorator, name)]
    return names[injected:]


def changed_names(node: ast.stmt) -> set[str]:
    """What a module-level statement binds, or alters as in `table["a"] = 1` and `items.append(1)`."""
    if isinstance(node, Definition):
        return {node.name}
    if isinstance(node, ast.Expr):
        is_method = isinstance(node.value, ast.Call) and "." in callee(node.value)
        return {callee(node.value).partition(".")[0]} if is_method else set()
    return {*bindings(node), *map(root_name, stores(walk(node)))}


def drop_dead_code(test: TestDef) -> None:
    while any(isinstance(node, (ast.Assign, ast.AnnAssign, Definition)) for node in test.body):
        used = reads(*test.body).union(
            *(forward_references(node) for node in test.body if isinstance(node, ast.ClassDef))
        )
        dead = [node for node in test.body if _is_dead(node, used)] + _overwritten(test.body)
        if not dead or "locals" in used:
            return
        test.body = [node for node in test.body if node not in dead] or [ast.Pass()]


def _is_dead(node: ast.stmt, used: set[str]) -> bool:
    if isinstance(node, Definition):
        # A decorator or a base class may register it, which can be the point of the test.
        is_plain = all(callee(item).endswith("dataclass") for item in node.decorator_list)
        return is_plain and not getattr(node, "bases", None) and node.name not in used
    return bool(name := _purely_assigned(node)) and name not in used


def _overwritten(body: list[ast.stmt]) -> list[ast.stmt]:
    if any(isinstance(node, Definition) for node in body):  # A closure may read it at any time.
        return []
    dead = []
    unread: dict[str, ast.stmt] = {}
    for node in body:
        if unread:
            for name in reads(node):
                unread.pop(name, None)
        if name := _purely_assigned(node):
            if name in unread:
                dead.append(unread[name])
            unread[name] = node
    return [] if dead and any(isinstance(node, ast.Lambda) for node in walk(*body)) else dead


def _purely_assigned(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
            return name if is_pure(value) else ""
    return ""


def _is_wanted(node: ast.stmt, needed: set[str]) -> bool:
    decorator = fixture_decorator(node)
    return bool(changed_names(node) & needed or (decorator and keyword(decorator, "autouse")))


def _trim(node: Import, needed: set[str], users: list[ast.stmt]) -> bool:
    """Remove an import's unused names, and say whether any is left."""
    if isinstance(node, ast.ImportFrom) and node.module == "__future__":
        return any(
            getattr(part, "annotation", None) or getattr(part, "returns", None) for part in walk(*users)
        )
    node.names = [alias for alias in node.names if alias.name == "*" or bound_name(alias) in needed]
    return bool(node.names)
