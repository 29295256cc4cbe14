"""Find what a test replaces, however it does that."""

import ast
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from pytest_llmgen._python.rescue.project import MUTATORS
from pytest_llmgen._python.source.syntax import called_name, callee, dotted, keyword, stores, text_of


@dataclass(frozen=True)
class Patch:
    path: str
    """Dotted, with imported names spelled out. Its start is a local name, or empty, where the owner is."""
    undone: bool
    """The test's end restores it."""
    replaces: bool = True
    """False where only the contents of a container change."""
    value: ast.expr | None = None
    string: ast.Constant | None = None

    @property
    def attribute(self) -> str:
        return self.path.rpartition(".")[2]


def spelled_out(node: ast.AST, imported: Mapping[str, str]) -> str:
    head, dot, rest = dotted(node).partition(".")
    return imported.get(head, head) + dot + rest


def patches(nodes: list[ast.AST], imported: Mapping[str, str]) -> Iterator[Patch]:
    for target in stores(nodes):
        if isinstance(target, ast.Attribute):
            yield Patch(f"{spelled_out(target.value, imported)}.{target.attr}", undone=False)
        else:
            yield Patch(spelled_out(target.value, imported), undone=False, replaces=False)
    for node in nodes:
        if isinstance(node, ast.Call):
            yield from _by_call(node, imported)


def _by_call(call: ast.Call, imported: Mapping[str, str]) -> Iterator[Patch]:
    name, last = callee(call), called_name(call)
    if isinstance(call.func, ast.Attribute) and last in MUTATORS:
        yield Patch(spelled_out(call.func.value, imported), undone=False, replaces=False)
        return
    first = call.args[0] if call.args else keyword(call, "target")
    if first is None:
        return
    string = first if isinstance(first, ast.Constant) and isinstance(first.value, str) else None
    is_patch = name in ("patch", "mock.patch", "mocker.patch") or name.endswith(".mock.patch")
    if not (is_patch or last in ("setattr", "delattr", "setitem", "delitem") or "patch." in name):
        return
    owner = text_of(string) or spelled_out(first, imported)
    undone = name not in ("setattr", "delattr")
    if name.endswith(("patch.dict", ".setitem", ".delitem")):
        yield Patch(owner, undone, replaces=False, string=string)
    elif name.endswith("patch.multiple"):
        for item in call.keywords:
            yield Patch(f"{owner}.{item.arg}", undone, value=item.value, string=string)
    elif string and (is_patch or last in ("setattr", "delattr")):
        yield Patch(
            owner, undone, value=call.args[1] if call.args[1:] else keyword(call, "new"), string=string
        )
    elif call.args[1:] and (attribute := text_of(call.args[1])) and last in ("object", "setattr", "delattr"):
        yield Patch(
            f"{owner}.{attribute}", undone, value=call.args[2] if call.args[2:] else keyword(call, "new")
        )


def mend_patch(node: ast.stmt, imported: Set[str]) -> list[ast.stmt]:
    """Correct `monkeypatch.setattr("module", "name", value)`, and drop a patch of a name with itself."""
    match node:
        case ast.Expr(ast.Call(func, args) as call) if dotted(func) == "monkeypatch.setattr" and args[1:]:
            if len(args) == 3 and text_of(args[0]) and text_of(args[1]):
                call.args = [ast.Constant(f"{text_of(args[0])}.{text_of(args[1])}"), args[2]]
            value = dotted(call.args[-1])
            if value in imported and (text_of(call.args[-2]) or "").rpartition(".")[2] == value:
                return []
    return [node]
