"""Watches a function's comparisons, to learn which value would have taken the other branch."""

import ast
import builtins
import copy
import enum
import itertools
import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

from pytest_llmgen._python.explore.patterns import samples_matching

T = TypeVar("T")
Replacement = tuple[object, object]
"""A value that the code saw, and one that it was compared with."""

NUMBERS = (int, float, Decimal)
_WATCHER = "llmgen_operands"
_AFFIXES = {"startswith", "endswith"}
_SPLITS = {"split", "rsplit", "partition", "rpartition"}
_SEARCHES = {"match", "search", "fullmatch", "findall", "finditer"}
_TYPE_SAMPLES: dict[object, object] = {
    str: "text",
    int: 3,
    float: 1.5,
    bool: True,
    bytes: b"data",
    list: [1, 2],
    tuple: (1, 2),
    set: {1, 2},
    dict: {"key": 1},
}
# Loops compare thousands of times; the first few at each site say enough.
_VISITS_PER_SITE = 8
_MEMBERS = 12


class Operands:
    def __init__(self) -> None:
        self.replacements: list[Replacement] = []
        self.features: set[Hashable] = set()
        """How each comparison came out, finely enough to tell a boundary from its neighbours."""
        self._left: dict[int, Any] = {}
        self._visits: dict[int, int] = {}

    def __enter__(self) -> "Operands":
        setattr(builtins, _WATCHER, self)
        return self

    def __exit__(self, *_: object) -> None:
        delattr(builtins, _WATCHER)

    def reset(self) -> None:
        self.replacements, self.features, self._visits = [], set(), {}

    def left(self, site: int, value: T) -> T:
        self._left[site] = value
        return value

    def right(self, site: int, kind: str, value: T) -> T:
        self._visits[site] = visits = self._visits.get(site, 0) + 1
        if visits <= _VISITS_PER_SITE:
            left = self._left.get(site)
            self.replacements += _replacements(kind, left, value)
            if type(left) in NUMBERS and type(value) in NUMBERS:
                gap = float(left) - float(value)  # type: ignore[arg-type]
                self.features.add((site, gap if abs(gap) <= 1 and gap.is_integer() else "far", gap > 0))
        return value

    def truth(self, site: int, value: T) -> T:
        if type(value) in (bool, int, str, list, dict, tuple, type(None), re.Match):
            self.features.add((site, bool(value)))
        return value


def _replacements(kind: str, left: Any, right: Any) -> Iterator[Replacement]:
    if kind == "compare" and _is_plain(left) and _is_plain(right):
        yield from ((left, right), (right, left))
    elif kind == "in" and type(left) is str and type(right) is str:
        yield from (
            (right, f"{right}{left}"),
            (right, f"{right}{left}more"),
            (right, right.replace(left, "")),
        )
        yield left, right[:1]
    elif kind == "in" and _is_plain(left) and isinstance(right, list | tuple | set | frozenset | dict):
        members = sorted(filter(_is_plain, itertools.islice(right, 200)), key=repr)
        yield from ((left, member) for member in members[:_MEMBERS])
    elif kind in _AFFIXES and type(left) is str:
        for affix in right if type(right) is tuple else (right,):
            if type(affix) is str:
                yield left, affix + left if kind == "startswith" else left + affix
    elif kind.startswith("search") and type(right) is str:
        given = re.MULTILINE if kind == "search lines" else re.NOFLAG
        pattern, flags = (left.pattern, left.flags) if isinstance(left, re.Pattern) else (left, int(given))
        for sample in samples_matching(pattern, flags) if type(pattern) is str else ():
            yield from ((right, text) for text in _holding(sample, right, pattern, flags))
    elif kind == "split" and type(left) is str and type(right) is str and right not in left:
        yield left, f"{left.rstrip('.')}{right}{' ' * (right in ':,;')}more"
    elif kind == "isinstance":
        for cls in right if type(right) is tuple else getattr(right, "__args__", (right,)):
            if isinstance(cls, type) and cls in _TYPE_SAMPLES:
                yield left, _TYPE_SAMPLES[cls]


def _holding(sample: str, text: str, pattern: str, flags: int) -> list[str]:
    """Texts with the sample in them. A pattern for the start of any line finds headings or fields."""
    if not (flags & re.MULTILINE and "^" in pattern):
        return [sample, f"{text.rstrip('.')}{sample}", f"{text} {sample}"]
    contents = ("\n    name: Some text.", "\n    Some text.") if "$" in pattern else ("key name: Some text.",)
    return [f"{text.rstrip()}\n\n{sample}{content}".lstrip() for content in (*contents, "")]


def _is_plain(value: object) -> bool:
    return value is None or type(value) in (*NUMBERS, str, bytes, bool) or isinstance(value, enum.Enum)


def watch_comparisons(definition: ast.stmt) -> ast.stmt:
    """A copy that reports to Operands. Every line keeps its number."""
    watched: ast.stmt = _Watcher().visit(copy.deepcopy(definition))
    return ast.fix_missing_locations(watched)


class _Watcher(ast.NodeTransformer):
    def __init__(self) -> None:
        self._sites = itertools.count()

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        for at, op in enumerate(node.ops):
            kind = "in" if isinstance(op, ast.In | ast.NotIn) else "compare"
            operands[at], operands[at + 1] = self._pair(kind, operands[at], operands[at + 1])
        node.left, *node.comparators = operands
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        node.values = [_report("truth", value, next(self._sites)) for value in node.values]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = _report("truth", node.test, next(self._sites))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            return node
        match node.func, node.args:
            case ast.Name(id="isinstance"), [value, classes]:
                node.args = [*self._pair("isinstance", value, classes)]
            case ast.Attribute(value=ast.Name(id="re"), attr=name), [pattern, text, *_] if name in _SEARCHES:
                node.args[:2] = self._pair("search lines" if _is_multiline(node) else "search", pattern, text)
            case ast.Attribute(attr=name) as method, [ast.Constant(str()) as first, *_] if name in _SPLITS:
                method.value, node.args[0] = self._pair("split", method.value, first)
            case ast.Attribute(attr=name) as method, [first, *_] if name in _SEARCHES | _AFFIXES:
                method.value, node.args[0] = self._pair(
                    name if name in _AFFIXES else "search", method.value, first
                )
        return node

    def _pair(self, kind: str, left: ast.expr, right: ast.expr) -> tuple[ast.expr, ast.expr]:
        site = next(self._sites)
        return _report("left", left, site), _report("right", right, site, kind)


def _is_multiline(call: ast.Call) -> bool:
    options = [*call.args[2:], *call.keywords]
    return any(re.search(r"\b(M|MULTILINE)\b", ast.unparse(option)) for option in options)


def _report(method: str, value: ast.expr, *constants: int | str) -> ast.expr:
    function = ast.Attribute(ast.Name(_WATCHER, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [*map(ast.Constant, constants), value], []), value)
