"""Cuts each call of a function out of a document's code, with the few statements that it depends on.

Strangers wrote that code, and what is left of it may end up in the user's suite. So only plain data and calls
pass: no definition, branch or loop, no private name, and none of the standard library that reaches outside.
This keeps tests plain. What protects the machine is the confinement of their trials.
"""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pytest_llmgen._core.records import Source
from pytest_llmgen._python.explore.seeds.loose_code import statements_in
from pytest_llmgen._python.rescue.imports import single_imports
from pytest_llmgen._python.source.syntax import (
    Definition,
    FunctionNode,
    Import,
    assignment,
    bindings,
    bound_name,
    called_name,
    children,
    parameters,
    reads,
    root_name,
    walk,
)

_PLAIN_SYNTAX = (
    *(ast.Assign, ast.AugAssign, ast.Expr, ast.Call, ast.keyword, ast.Starred, ast.Name, ast.Attribute),
    *(ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Subscript, ast.Slice),
    *(ast.UnaryOp, ast.BinOp, ast.Compare, ast.unaryop, ast.operator, ast.cmpop),
    *(ast.Lambda, ast.arguments, ast.arg, ast.ListComp, ast.DictComp, ast.comprehension),
)
_PLAIN_BUILTINS = frozenset(
    """abs all any bool bytearray bytes chr complex dict enumerate filter float frozenset int iter len list
    map max min next object ord range repr reversed round set slice sorted str sum tuple zip""".split()  # noqa: SIM905
)
_PLAIN_MODULES = frozenset(
    """array calendar collections copy datetime decimal enum fractions functools ipaddress itertools json math
    random re statistics string textwrap uuid zoneinfo""".split()  # noqa: SIM905
)
_PLAIN_IMPORTS = ("io.BytesIO", "io.StringIO")
_TOOLS = frozenset({"pytest", "_pytest", "pip", "setuptools"})
# Any module may have these as attributes, by importing them.
_WAYS_OUT = frozenset(
    {"os", "sys", "subprocess", "shutil", "socket", "builtins", "importlib", "ctypes", "pickle", "pathlib"}
    | {"eval", "exec", "getattr", "system", "popen"}
)
# A function of such a name is taken to change its first argument.
_CHANGES = re.compile(r"(add|set|update|remove|register|insert|append|extend)(_|$)")
_LARGEST_BITS = 128
_MOST_STEPS = 24


@dataclass(frozen=True)
class Step:
    number: int
    node: ast.stmt
    optional: bool = False
    """It changes an object that the call uses, so the call may work without it."""


_Steps = frozenset[Step]
_Scope = dict[str, _Steps | None]
"""For each name, the steps that give it its value. None where no plain ones do."""


@dataclass(frozen=True)
class Excerpts:
    """Names that the document never defines are left open."""

    uses: list[list[Step]]
    """The last step of each is the use."""
    objects: dict[str, frozenset[Step]]
    """How its variables are made, as they stand at its end."""


def excerpts(source: Source, is_use: Callable[[ast.AST], bool]) -> Excerpts:
    reader = _Reader()
    scope: _Scope = {}
    reader.read_text(source.lead, scope)
    inherited, reader.is_use = dict(scope), is_use
    reader.read_text(source.text, scope)
    own = {name: steps for name, steps in scope.items() if steps and steps != inherited.get(name)}
    return Excerpts(reader.found, {name: steps for name, steps in own.items() if _is_an_object(name, scope)})


def in_order(steps: Iterable[Step]) -> list[Step]:
    return sorted(steps, key=lambda step: step.number)


class _Reader:
    def __init__(self) -> None:
        self.is_use: Callable[[ast.AST], bool] | None = None
        self._count = 0
        self.found: list[list[Step]] = []

    def read_text(self, text: str, scope: _Scope) -> None:
        for statement in statements_in(text):
            self.read(statement.node, scope, for_effect=not statement.shows_output)

    def read(self, node: ast.stmt, scope: _Scope, *, for_effect: bool = True) -> None:
        if isinstance(node, Import):
            for single in single_imports(node):
                steps = frozenset([self._step(single)]) if is_plain_import(single) else None
                scope[bound_name(single.names[0])] = steps
            return
        for part in children(node):
            if not isinstance(part, ast.stmt | ast.ExceptHandler | ast.match_case):
                self._find_uses(part, scope)
        match node:
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(ast.Assign([target], value, lineno=0), scope)
            case ast.Assign(targets=[ast.Attribute() | ast.Subscript() as target]) | ast.AugAssign(target):
                self._change(root_name(target), node, scope)
            case ast.Assign():
                self._assign(node, scope)
            case ast.Expr(ast.Call() as call) if for_effect:
                self._change(_changed_by(call, scope), node, scope)
            case ast.For(ast.Name(name), ast.List([first, *_]) | ast.Tuple([first, *_])):
                self._assign(assignment(name, first), scope)
                self._read_block(node.body, scope)
            case _:
                self._read_compound(node, scope)

    def _read_compound(self, node: ast.stmt, scope: _Scope) -> None:
        body = getattr(node, "body", [])
        if isinstance(node, Definition):
            scope[node.name] = None
            hidden = parameters(node) if isinstance(node, FunctionNode) else []
            self._read_block(body, scope | dict.fromkeys(hidden))
        else:
            header = [part for part in children(node) if not isinstance(part, ast.stmt)]
            scope.update(dict.fromkeys(bindings(*header)))
            self._read_block(body, scope)

    def _read_block(self, body: list[ast.stmt], scope: _Scope) -> None:
        for node in body:
            self.read(node, scope)

    def _find_uses(self, part: ast.AST, scope: _Scope) -> None:
        nodes = walk(part) if self.is_use else []
        # Such a name has a value only inside its comprehension or lambda.
        inner = [each.arg for each in nodes if isinstance(each, ast.arg)]
        inner += bindings(*(each.target for each in nodes if isinstance(each, ast.comprehension)))
        for use in filter(self.is_use, nodes):
            assert isinstance(use, ast.expr)
            if steps := self._with_needs(ast.Expr(use), scope | dict.fromkeys(inner)):
                self.found.append(in_order(steps))

    def _assign(self, node: ast.stmt, scope: _Scope) -> None:
        scope.update(dict.fromkeys(bindings(node), self._with_needs(node, scope)))

    def _change(self, name: str, node: ast.stmt, scope: _Scope) -> None:
        if _is_an_object(name, scope) and (steps := self._with_needs(node, scope)):
            last = max(steps, key=lambda step: step.number)
            scope[name] = steps - {last} | {replace(last, optional=True)}

    def _with_needs(self, node: ast.stmt, scope: _Scope) -> _Steps | None:
        if not _is_plain(node, scope):
            return None
        steps = {self._step(node)}
        for name in reads(node):
            # A name that is never defined may come from `import *`.
            needs = scope.get(name, scope.get("*") or frozenset())
            if needs is None:
                return None
            steps |= needs
        if len(steps) > _MOST_STEPS:
            steps = {step for step in steps if not step.optional}
        return frozenset(steps) if len(steps) <= _MOST_STEPS else None

    def _step(self, node: ast.stmt) -> Step:
        self._count += 1
        return Step(self._count, node)


def _changed_by(call: ast.Call, scope: _Scope) -> str:
    if isinstance(call.func, ast.Attribute) and _is_an_object(owner := root_name(call.func), scope):
        return owner
    return root_name(call.args[0]) if call.args and _CHANGES.match(called_name(call)) else ""


def _is_an_object(name: str, scope: _Scope) -> bool:
    """One that the document has made, and not a module."""
    return not all(isinstance(step.node, Import) for step in scope.get(name) or ())


def _is_plain(node: ast.stmt, scope: _Scope) -> bool:
    for part in walk(node):
        value = getattr(part, "value", None)
        if not isinstance(part, _PLAIN_SYNTAX) or value is Ellipsis:
            return False
        if isinstance(value, int) and value.bit_length() > _LARGEST_BITS:
            return False
        if isinstance(part, ast.Attribute) and not _is_plain_word(part.attr):
            return False
    return all(map(_may_be_left_open, reads(node) - scope.keys()))


def _may_be_left_open(name: str) -> bool:
    """The mender would supply it."""
    return name in _PLAIN_BUILTINS if hasattr(builtins, name) else _is_plain_module(name)


def is_plain_import(node: Import) -> bool:
    module = getattr(node, "module", None)
    name = f"{module}.{node.names[0].name}" if module else node.names[0].name
    if getattr(node, "level", 0) or not all(map(_is_plain_word, name.split("."))):
        return False
    return name in _PLAIN_IMPORTS or _is_plain_module(name.partition(".")[0])


def _is_plain_module(name: str) -> bool:
    return name in _PLAIN_MODULES or (name not in sys.stdlib_module_names and name not in _TOOLS)


def _is_plain_word(word: str) -> bool:
    return not word.startswith("_") and word not in _WAYS_OUT
