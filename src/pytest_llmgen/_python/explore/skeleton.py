"""A working test without its checks, and the places in it where an input can change."""

import ast
import copy
import enum
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_llmgen._python.prove.case import (
    Case,
    TestDef,
    is_assert_call,
    is_check,
    is_expectation,
    statements,
    test_of,
)
from pytest_llmgen._python.prove.pins import is_pin
from pytest_llmgen._python.prove.steps import has_call, is_block, is_literal, steps, subject_of, substitute
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.syntax import FunctionNode, called_name, expression

SLOTS = "llmgen_slots"
Input = Mapping[int, object]
"""The slots that differ from the skeleton, by number."""

# What these are given names things; it is no input.
_NAMING_CALLS = {
    "patch",
    "object",
    "setattr",
    "delattr",
    "getattr",
    "NewType",
    "TypeVar",
    "namedtuple",
    "getLogger",
    "open",
}
_INSPECTING_CALLS = {"len", "str", "repr", "type", "bool", "isinstance", "hasattr", "readouterr", "approx"}


def skeleton_of(case: Case, callees: Mapping[str, FunctionNode]) -> Case | None:
    """`callees` are the functions that it calls, by the name called: their defaults become inputs too."""
    tree = case.tree()
    test = test_of(tree)
    test.body = _without_checks(test.body)
    if not test.body or any(map(is_check, statements(test))):
        return None
    for call, default in _defaults(tree, callees):
        if not _is_passed(call, default, callees[called_name(call)]):
            call.keywords.append(default)
    return Case.of(tree, "explored")


def drop_defaults(case: Case, callees: Mapping[str, FunctionNode]) -> Case:
    """Leave out keyword arguments that only repeat the default."""
    tree = case.tree()
    for call, default in _defaults(tree, callees):
        call.keywords = [keyword for keyword in call.keywords if ast.dump(keyword) != ast.dump(default)]
    prune(tree)
    return case.edited(tree)


def _without_checks(body: list[ast.stmt]) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    for step in body:
        if is_expectation(step):
            return kept + _without_checks(step.body)
        if isinstance(step, ast.With | ast.AsyncWith):
            step.body = _without_checks(step.body)
            kept += [step] if step.body else []
        elif isinstance(step, ast.Assert):
            if (call := _exercising_call(subject_of(step))) is not None:
                kept.append(ast.Expr(call))
        elif not is_assert_call(step) and not any(map(is_check, statements(step))):
            kept.append(step)
    return kept


def _exercising_call(subject: ast.expr | None) -> ast.expr | None:
    match subject:
        case ast.Attribute(value=inner) | ast.Subscript(value=inner):
            return _exercising_call(inner)
        case ast.Call(args=arguments) if called_name(subject) in _INSPECTING_CALLS:
            return _exercising_call(arguments[0]) if arguments else None
    return subject if subject is not None and has_call(subject) else None


def _defaults(tree: ast.Module, callees: Mapping[str, FunctionNode]) -> list[tuple[ast.Call, ast.keyword]]:
    """Those that the test can spell."""
    imported = imported_names(tree.body)
    found = []
    for call in ast.walk(test_of(tree)):
        if isinstance(call, ast.Call) and (callee := callees.get(called_name(call))):
            found += [
                (call, ast.keyword(parameter.arg, expression(ast.unparse(default))))
                for parameter, default in defaults_of(callee)
                if is_literal(default) or class_named_by(default) in imported
            ]
    return found


def defaults_of(function: FunctionNode) -> list[tuple[ast.arg, ast.expr]]:
    """The public parameters that a keyword can set, with their defaults."""
    parameters = function.args
    pairs = [
        *[*zip(reversed(parameters.args), reversed(parameters.defaults), strict=False)][::-1],
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    ]
    return [(each, default) for each, default in pairs if default and not each.arg.startswith("_")]


def _is_passed(call: ast.Call, default: ast.keyword, callee: FunctionNode) -> bool:
    if any(keyword.arg in (default.arg, None) for keyword in call.keywords):
        return True
    starred = any(isinstance(argument, ast.Starred) for argument in call.args)
    return starred or default.arg in positional_names(callee)[: len(call.args)]


def positional_names(callee: FunctionNode) -> list[str]:
    names = [parameter.arg for parameter in (*callee.args.posonlyargs, *callee.args.args)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def slots_in(test: TestDef) -> list[ast.expr]:
    """Literals, and dotted names that may turn out to be enum members."""

    def below(node: ast.AST, *, passed: bool) -> Iterator[ast.expr]:
        if isinstance(node, ast.Lambda | ast.JoinedStr | ast.comprehension):
            return
        if passed and isinstance(node, ast.expr) and (is_literal(node) or class_named_by(node)):
            yield node
        elif isinstance(node, ast.Call):
            yield from below(node.func, passed=False)
            if called_name(node) not in _NAMING_CALLS:
                for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                    yield from below(argument, passed=True)
        elif isinstance(node, ast.Dict | ast.List | ast.Tuple):
            for item in node.values if isinstance(node, ast.Dict) else node.elts:
                yield from below(item, passed=passed)
        elif isinstance(node, ast.Attribute | ast.Subscript | ast.Await):
            yield from below(node.value, passed=False)

    subjects = (subject_of(step) for step in steps(test) if not is_block(step) and not is_pin(step))
    return [slot for subject in subjects if subject is not None for slot in below(subject, passed=True)]


def class_named_by(node: ast.expr) -> str | None:
    """`Unit` in `Unit.METRE`."""
    match node:
        case ast.Attribute(value=ast.Name(id=name)) if name[0].isupper():
            return name
    return None


class Slots:
    def __init__(self, test: TestDef) -> None:
        """Rewrites `test` so that each slot asks this object, its global SLOTS, for a value."""
        self.input: Input = {}
        self.originals: dict[int, Any] = {}
        self._literals: set[int] = set()
        for number, slot in enumerate(slots_in(test)):
            if is_literal(slot):
                self._literals.add(number)
            call = ast.Call(ast.Name(SLOTS, ast.Load()), [ast.Constant(number)], [])
            substitute(test, slot, call)
            call.args.append(slot)

    def __call__(self, number: int, original: object) -> object:
        if number in self.input:
            return copy.deepcopy(self.input[number])
        if number not in self.originals and (number in self._literals or isinstance(original, enum.Enum)):
            self.originals[number] = copy.deepcopy(original)
        return original
