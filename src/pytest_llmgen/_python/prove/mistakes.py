"""The mistakes that matter in an application: a guard left off, a value left raw, a query too wide.

Each is made only where the source suggests that the changed code still runs. A mutant that crashes on every
call is killed by any test, so it shows nothing about a test's checks, and it costs a run all the same.
We have no types here, so the evidence is names, hints and how a result is used.
"""

import ast
import builtins
import copy
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from pytest_llmgen._python.prove.sql import changed_queries, is_sql

_Node = TypeVar("_Node", bound=ast.AST)

# Decorators that declare, register or cache a function, or that give it arguments that it cannot do without.
_NOT_A_GUARD = re.compile(
    r"(\w*_)?(property|cache|cached|memoize|command|group|route|handler|callback|task|hook|hookimpl|fixture)"
    r"|(static|class|abstract)method|[gs]etter|deleter|overload|override|final|wraps|deprecated|no_type_check"
    r"|(async)?contextmanager|singledispatch\w*|register\w*|n?jit|typechecked|beartype"
    r"|get|post|put|patch|delete|head|options|websocket|middleware|errorhandler|api_view|action|receiver"
    r"|(before|after|teardown|pre|post|on|pass|template)_\w+|on|connect|listens_for|context_processor"
    r"|(\w+_)?(option|validator|serializer|loader|tag)|argument|filter|display|validates\w*|computed_field"
)
# Words for a function whose result can stand where its argument stood.
_TRANSFORMS = re.compile(
    r"^(round|abs|sorted|min|max|copy|deepcopy|normpath|realpath|abspath|dedent)$|\whash|hash\w"
    r"|(^|_)(b?crypt|encrypt|escape|quote|saniti[sz]e|clean|normali[sz]e|slugify|secure|redact|mask"
    r"|truncate|clamp)(_|$)"
)
# With an argument, these are mostly functions of a module: `copy.copy(a)`.
_TIDYING_METHODS = {"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "copy", "distinct"}
# Words for a function whose result is another kind of thing than its argument.
_DERIVES = re.compile(r"_*(get|find|fetch|load|read|parse|is|has|can|create|build|make|to|count|render)(_|$)")

_QUERY_METHODS = {"filter", "filter_by", "exclude", "where", "having"}
_SINGLE_ROW_QUERIES = {"get", "get_object_or_404", "get_list_or_404"}
_LOOKUP_BOUNDARIES = {"lt": "lte", "lte": "lt", "gt": "gte", "gte": "gt"}

# These keywords have a default wherever they are used.
CONSTRAINTS = {"max_length", "min_length", "max_value", "min_value", "minimum", "maximum", "max_digits"}
CONSTRAINTS |= {"gt", "ge", "lt", "le", "choices", "validators", "regex", "methods", "algorithms"}
_OPTIONS = {"default", "reverse", "flags", "maxsplit", "rounding", "tz", "tzinfo", "status", "status_code"}
_OPTIONS |= {"audience", "issuer", "max_age", "samesite", "headers", "params", "auth"}
_TAKES_A_SORT_KEY = {"min", "max", "groupby"}
# By name: how many arguments a call has when its last one is optional.
_OPTIONAL_LAST = {"get": 2, "split": 2, "rsplit": 2, "round": 2, "enumerate": 2, "replace": 3}
_NEEDS_BOTH = re.compile(r"(re|np|numpy)\.split\(|.*\.get\(\w*section,")

_ALIKE = [
    {"start", "end", "stop"},
    {"old", "new"},
    {"src", "dst", "source", "target", "destination"},
    {"low", "high", "lo", "hi", "min", "max"},
    {"left", "right"},
    {"width", "height"},
    {"from", "to", "sender", "recipient", "receiver"},
    {"before", "after"},
]
_COMMUTATIVE = {"min", "max", "gcd", "lcm", "hypot", "isclose", "compare_digest", "print"}


def name_of(node: ast.expr) -> str:
    """The last name in `a.b`, `a.b()` or `b`."""
    match node:
        case ast.Call(func=func):
            return name_of(func)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def guards_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.expr]:
    """The decorators that may wrap the function in a check, outermost first."""
    return [each for each in function.decorator_list if not _NOT_A_GUARD.fullmatch(name_of(each))]


class Mistakes:
    """Those that can be made in one function. Each method gives replacements for a node."""

    def __init__(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._function = function

    def in_query(self, parent: ast.AST, node: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if not isinstance(parent, ast.Expr):  # a docstring
                yield from map(ast.Constant, changed_queries(node.value))
        elif isinstance(node, ast.Call):
            yield from _changed_filters(node)

    def call_skipped(self, parent: ast.AST, node: ast.AST) -> Iterator[ast.AST]:
        if not isinstance(node, ast.Call) or isinstance(parent, ast.Expr | ast.Await) or _is_structural(node):
            return
        name = name_of(node)
        if isinstance(node.func, ast.Attribute) and name in _TIDYING_METHODS and not node.args:
            yield copy.copy(node.func.value)
            return
        values = [each for each in node.args if not isinstance(each, ast.Constant | ast.Starred)]
        if not values or _is_a_question(parent, node):
            return
        if name in ("min", "max") and len(node.args) != 2:  # of a collection, so no limit on a value
            return
        is_transform = _TRANSFORMS.search(name) and not name.startswith("__")
        if is_transform or self._keeps_its_kind(parent, node):
            yield copy.copy(values[0])

    def _keeps_its_kind(self, parent: ast.AST, call: ast.Call) -> bool:
        """The call has one argument, and its result takes that one's place or is only handed on."""
        name = name_of(call)
        if len(call.args) != 1 or call.keywords or hasattr(builtins, name) or not name.islower():
            return False
        if _DERIVES.match(name) and "password" not in name:
            return False
        is_ours = isinstance(call.func, ast.Name) or ast.unparse(call.func) == f"self.{name}"
        if not is_ours or name == "cls":
            return False
        match parent:
            case ast.Assign(targets=[target]):
                return isinstance(target, ast.Attribute) or ast.unparse(target) == ast.unparse(call.args[0])
        return isinstance(parent, ast.keyword | ast.Tuple | ast.Dict)

    def argument_dropped(self, _parent: ast.AST, node: ast.AST) -> Iterator[ast.AST]:
        if not isinstance(node, ast.Call):
            return
        for keyword in node.keywords:
            # A flag that is spelt out has a mutant already, which flips it.
            is_flag = isinstance(keyword.value, ast.Constant) and isinstance(keyword.value.value, bool | None)
            if not is_flag and self._is_optional(node, keyword) and not _is_structural(keyword):
                yield _without(node, keyword)
        is_spelt_out = not any(isinstance(each, ast.Starred) for each in node.args)
        if is_spelt_out and len(node.args) == _OPTIONAL_LAST.get(name_of(node)):
            last = node.args[-1]
            is_like_none = isinstance(last, ast.Constant) and not last.value
            if not (is_like_none or _is_structural(last) or _NEEDS_BOTH.match(ast.unparse(node))):
                yield _without(node, last)

    def _is_optional(self, call: ast.Call, keyword: ast.keyword) -> bool:
        name = name_of(call)
        if name in _QUERY_METHODS or name == "format":  # `in_query` drops the first; the second needs all
            return False
        if keyword.arg in CONSTRAINTS or (keyword.arg == "key" and name in _TAKES_A_SORT_KEY):
            return True
        # A record needs every field, and a private helper seldom has defaults.
        if not name.islower() or name == "cls" or name.startswith("_"):
            return False
        is_passed_on = keyword.arg in self._with_defaults and name_of(keyword.value) == keyword.arg
        return is_passed_on or keyword.arg in _OPTIONS

    def arguments_swapped(self, _parent: ast.AST, node: ast.AST) -> Iterator[ast.AST]:
        if not isinstance(node, ast.Call) or name_of(node) in _COMMUTATIVE:
            return
        match node.args:
            case [ast.Constant(value=str(text)) as query, ast.Tuple(elts=[a, b, *rest]) as values] if is_sql(
                text
            ):
                yield changed(node, args=[query, changed(values, elts=[b, a, *rest])])
                return
        for at, (first, second) in enumerate(itertools.pairwise(node.args)):
            if self._are_alike(first, second):
                yield changed(node, args=[*node.args[:at], second, first, *node.args[at + 2 :]])
                return

    def _are_alike(self, first: ast.expr, second: ast.expr) -> bool:
        if not all(isinstance(each, ast.Name | ast.Attribute) for each in (first, second)):
            return False
        names = ast.unparse(first), ast.unparse(second)
        if names[0] == names[1]:
            return False
        hints = [self._hints[name] for name in names if name in self._hints]
        # Two texts may be as unlike as a message and the name of its encoding.
        if len(hints) == 2 and hints != ["str", "str"]:
            return hints[0] == hints[1]
        words, other_words = (set(name_of(each).split("_")) for each in (first, second))
        return any((words - other_words) & group and (other_words - words) & group for group in _ALIKE)

    @cached_property
    def _hints(self) -> dict[str, str]:
        spec = self._function.args
        parameters = (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)
        return {each.arg: ast.unparse(each.annotation) for each in parameters if each.annotation}

    @cached_property
    def _with_defaults(self) -> set[str]:
        spec = self._function.args
        positional = [*spec.posonlyargs, *spec.args]
        names = {each.arg for each in positional[len(positional) - len(spec.defaults) :]}
        keywords = zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        return names | {each.arg for each, default in keywords if default}


def _changed_filters(call: ast.Call) -> Iterator[ast.Call]:
    """For an ORM: each condition dropped, each boundary moved, and a descending order reversed."""
    name = name_of(call)
    is_method = isinstance(call.func, ast.Attribute)
    lookups = [keyword for keyword in call.keywords if keyword.arg]
    if is_method and name in _QUERY_METHODS:
        tests = [each for each in call.args if isinstance(each, ast.Compare | ast.Call | ast.BinOp)]
        # numpy's `where` has a condition too, and then two values.
        conditions: list[ast.AST] = [*tests, *lookups] if len(tests) == len(call.args) else []
    elif name in _SINGLE_ROW_QUERIES and (name != "get" or not call.args) and len(lookups) > 1:
        conditions = [*lookups]
    else:
        conditions = []
    for condition in conditions:
        if not _is_structural(condition):
            yield _without(call, condition)
    for keyword in lookups:
        field, _, lookup = str(keyword.arg).rpartition("__")
        if field and lookup in _LOOKUP_BOUNDARIES:
            moved = changed(keyword, arg=f"{field}__{_LOOKUP_BOUNDARIES[lookup]}")
            yield changed(call, keywords=[moved if each is keyword else each for each in call.keywords])
    match call.args:
        case [ast.Constant(value=str(field)), *rest] if name == "order_by" and field.startswith("-"):
            yield changed(call, args=[ast.Constant(field[1:]), *rest])


def _is_a_question(parent: ast.AST, call: ast.Call) -> bool:
    """As `check_password_hash(...)` is, whatever else its name has in it."""
    is_tested = isinstance(parent, ast.UnaryOp) or getattr(parent, "test", None) is call
    return is_tested or bool(re.match(r"_*(check|verify|is|has)(_|$)", name_of(call)))


def _is_structural(node: ast.AST) -> bool:
    """Without it, the function would have other variables or be of another kind, and could not be swapped."""
    return any(
        isinstance(each, ast.Yield | ast.YieldFrom | ast.NamedExpr) or getattr(each, "id", "") == "super"
        for each in ast.walk(node)
    )


def _without(call: ast.Call, argument: ast.AST) -> ast.Call:
    args = [each for each in call.args if each is not argument]
    return changed(call, args=args, keywords=[each for each in call.keywords if each is not argument])


def changed(node: _Node, **fields: object) -> _Node:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin
