"""Split a test into parts that share no object, each with just the set-up that it needs."""

import ast
from collections import Counter
from collections.abc import Set

from pytest_llmgen._python.prove.case import TestDef, is_check
from pytest_llmgen._python.source.syntax import (
    Definition,
    bindings,
    clone,
    fingerprint,
    is_constant,
    is_pure,
    mentions,
    parameters,
    reads,
    root_name,
    stores,
    walk,
    walk_scope,
)

# A test that names one of these changes something that its variables don't show.
_AMBIENT = frozenset({"start", "seed", "environ", "chdir", "setattr", "open", "simplefilter", "cache_info"})
_JUMPS = (ast.Return, ast.Global, ast.Nonlocal, ast.Delete, ast.Import, ast.ImportFrom)


def split(test: TestDef, *, subjects: Set[str], shared: Set[str], stateful: Set[str]) -> list[TestDef]:
    """Returns the test itself unless splitting is certainly harmless.

    `subjects` are the names of the code under test, `shared` are module-level objects that may change,
    and `stateful` are the project's functions that change its globals.
    """
    body = test.body
    if len(body) < 2 or mentions(*body) & (_AMBIENT | stateful) or reads(*body) & set(parameters(test)):
        return [test]
    slices = _slices(body, shared)
    if slices is None:
        return [test]
    parts: dict[str, list[ast.stmt]] = {}
    for positions in slices:
        nodes = [body[at] for at in positions]
        has_check = any(is_check(node) for node in walk_scope(*nodes) if isinstance(node, ast.stmt))
        if has_check or mentions(*nodes) & subjects:
            parts.setdefault(fingerprint(*nodes), nodes)
        elif not all(isinstance(node, ast.Assign) and is_pure(node.value) for node in nodes):
            return [test]  # It is there for its effect on the others.
    if len(slices) < 2 or not parts:
        return [test]
    shell = clone(test)
    shell.body = []
    tests = []
    for nodes in parts.values():
        tests.append(clone(shell))
        tests[-1].body = [clone(node) for node in nodes]
    return tests


def _slices(body: list[ast.stmt], shared: Set[str]) -> list[list[int]] | None:
    """Statements that touch the same object are one group. Constants and definitions are copied."""
    local = Counter(bindings(*body))
    group = list(range(len(body)))
    copied: dict[int, set[int]] = {}
    sources: list[set[int]] = []
    binder: dict[str, int] = {}

    def leader(at: int) -> int:
        while group[at] != at:
            group[at] = group[group[at]]
            at = group[at]
        return at

    for at, node in enumerate(body):
        nodes = walk(node)
        if any(isinstance(part, _JUMPS) for part in (nodes if not isinstance(node, Definition) else ())):
            return None
        used = reads(node)
        bound = set(bindings(node))
        if any(isinstance(part, ast.Lambda | Definition) for part in nodes) and any(
            local[name] > 1 or name not in binder for name in used.intersection(local) - bound
        ):
            return None  # A closure sees later bindings too.
        if not isinstance(node, Definition):
            for name in map(root_name, stores(nodes)):
                if name not in bound and (name not in binder or binder[name] in copied):
                    return None
        if not isinstance(node, (ast.Assign, ast.AnnAssign, ast.With, Definition)):
            used |= bound  # It may leave the earlier value in place.
        for name in used & shared:
            binder.setdefault(name, at)
        direct = {binder[name] for name in used if name in binder}
        sources.append(direct.union(*(copied.get(source, ()) for source in direct)))
        if _is_copyable(node) and direct <= copied.keys():
            copied[at] = sources[at]
        for source in direct - copied.keys():
            group[leader(source)] = leader(at)
        binder.update(dict.fromkeys(bound, at))
    groups: dict[int, set[int]] = {}
    for at in range(len(body)):
        if at not in copied:
            groups.setdefault(leader(at), set()).update({at}, sources[at])
    needed = set().union(*groups.values())
    if any(isinstance(body[at], Definition) for at in copied.keys() - needed):
        return None  # Defining it may register it.
    return [sorted(positions) for positions in groups.values()]


def _is_copyable(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name()], value):
            return is_constant(value)
        case ast.FunctionDef(decorator_list=[]):
            return not any(isinstance(part, ast.Nonlocal | ast.Global) for part in walk(node))
        case ast.ClassDef(name, body=members):
            holds_state = any(
                isinstance(member, ast.Assign) and not is_constant(member.value) for member in members
            )
            return not holds_state and not {name, "cls"} & set(map(root_name, stores(walk(node))))
    return False
