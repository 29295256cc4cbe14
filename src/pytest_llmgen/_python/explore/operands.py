"""Watches a function's comparisons, to learn which value would have taken the other branch.

Blind edits never hit on `"premium"` or on a text that fits a pattern, but the code holds those values and
compares the input with them. So a copy of the function reports both sides of each comparison, and each report
becomes a replacement: what the code saw, and what it would have liked. We don't know where the first came
from. `variations.guided` looks for it in the input, and a wrong guess costs one run.

A text is built only of what the code compares with, of the input's own words and of the project's texts.
No filler of ours suits every format, and one that suits a single format is a bias towards it.
"""

import ast
import builtins
import copy
import enum
import itertools
import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

from pytest_llmgen._python.explore.patterns import passages_matching, samples_matching

T = TypeVar("T")
Replacement = tuple[object, object]
"""A value that the code saw, and one that it was compared with."""

NUMBERS = (int, float, Decimal)
_WATCHER = "llmgen_operands"
_AFFIXES = {"startswith", "endswith"}
_SPLITS = {"split", "rsplit", "partition", "rpartition"}
_SEARCHES = {"match", "search", "fullmatch", "findall", "finditer"}
_DIGIT_TESTS = {"isdigit", "isdecimal", "isnumeric"}
_CASE_TESTS = {"isupper": str.upper, "islower": str.lower, "istitle": str.title}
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
# Once a text holds one alternative of a pattern, the others are swapped in. So only a few are put in afresh.
_INSERTED_SAMPLES = 3
SITES_PER_FUNCTION = 100_000


class Operands:
    def __init__(self, texts: tuple[str, ...] = (), word: str = "abc") -> None:
        """`texts` are the project's. `word` fills the places where any word will do."""
        self._texts, self._word = texts, word
        self.replacements: list[Replacement] = []
        self.nearby: list[Replacement] = []
        """Those of the other watched functions, whose sites are numbered from SITES_PER_FUNCTION on."""
        self.features: set[Hashable] = set()
        """How each comparison came out, finely enough to tell a boundary from its neighbours."""
        self._left: dict[int, Any] = {}
        self._visits: dict[int, int] = {}
        self._suggests = True

    def __enter__(self) -> "Operands":
        setattr(builtins, _WATCHER, self)
        return self

    def __exit__(self, *_: object) -> None:
        delattr(builtins, _WATCHER)

    def reset(self, *, suggests: bool = True) -> None:
        """Without `suggests`, only features are noted, which is much quicker."""
        self._suggests = suggests
        self.replacements, self.nearby, self.features, self._visits = [], [], set(), {}

    def left(self, site: int, value: T) -> T:
        self._left[site] = value
        return value

    def right(self, site: int, kind: str, value: T) -> T:
        self._visits[site] = visits = self._visits.get(site, 0) + 1
        if visits > _VISITS_PER_SITE:
            return value
        left = self._left.get(site)
        is_own = site < SITES_PER_FUNCTION
        if self._suggests:
            (self.replacements if is_own else self.nearby).extend(self._replacements(kind, left, value))
        if is_own and type(left) in NUMBERS and type(value) in NUMBERS:
            gap = float(left) - float(value)  # type: ignore[arg-type]
            is_close = abs(gap) <= 1 and gap.is_integer()
            self.features.add((site, gap if is_close else "far", gap > 0))
        return value

    def truth(self, site: int, value: T) -> T:
        if site < SITES_PER_FUNCTION and type(value) in (
            bool,
            int,
            str,
            list,
            dict,
            tuple,
            type(None),
            re.Match,
        ):
            self.features.add((site, bool(value)))
        return value

    def _replacements(self, kind: str, left: Any, right: Any) -> Iterator[Replacement]:
        if kind == "compare":
            if _is_plain(left) and _is_plain(right):
                yield from ((left, right), (right, left))
        elif kind == "in":
            yield from self._for_membership(left, right)
        elif kind == "isinstance":
            classes = right if type(right) is tuple else getattr(right, "__args__", (right,))
            for cls in classes:
                if isinstance(cls, type) and cls in _TYPE_SAMPLES:
                    yield left, _TYPE_SAMPLES[cls]
        elif kind in _AFFIXES and type(left) is str:
            for affix in right if type(right) is tuple else (right,):
                if type(affix) is str:
                    yield left, affix + left if kind == "startswith" else left + affix
        elif type(right) is str:
            yield from self._for_text(kind, left, right)

    def _for_membership(self, item: Any, holder: Any) -> Iterator[Replacement]:
        if type(item) is str and type(holder) is str:
            for text in (holder + item, holder + item + self._word, holder.replace(item, "")):
                yield holder, text
            yield item, holder[:1]
        elif _is_plain(item) and isinstance(holder, list | tuple | set | frozenset | dict):
            # Sorted, since the order of a set differs from process to process.
            members = sorted(filter(_is_plain, itertools.islice(holder, 200)), key=repr)
            yield from ((item, member) for member in members[:_MEMBERS])

    def _for_text(self, kind: str, left: Any, right: str) -> Iterator[Replacement]:
        if kind in _DIGIT_TESTS:
            yield right, self._word if right.isdigit() else "42"
        elif kind in _CASE_TESTS:
            yield right, _CASE_TESTS[kind](right)
        elif kind == "split" and type(left) is str and right not in left:
            yield from ((left, text) for text in _separated(left, right, self._word))
        elif kind.startswith("search"):
            flags = re.MULTILINE.value if kind == "search lines" else 0
            pattern, flags = (left.pattern, left.flags) if isinstance(left, re.Pattern) else (left, flags)
            if type(pattern) is str:
                yield from ((right, text) for text in self._texts_for(pattern, flags, right))

    def _texts_for(self, pattern: str, flags: int, text: str) -> Iterator[str]:
        """Texts near this one that match the pattern, or that match it in another way."""
        samples = samples_matching(pattern, flags, self._word)
        passages = passages_matching(pattern, flags, self._texts)
        if len(samples) > 1 and (match := re.search(pattern, text, flags)):
            yield from (text[: match.start()] + sample + text[match.end() :] for sample in samples)
            # What follows the match may be what is missing.
            samples = (match[0],)
        if flags & re.MULTILINE:
            yield from (f"{text}\n{passage}".lstrip() for passage in passages)
            for sample in samples[:_INSERTED_SAMPLES]:
                yield from _with_a_line(text, sample, self._word)
        else:
            yield from passages
            for sample in samples[:_MEMBERS]:
                yield from (sample, text + sample, f"{text} {sample}")


def _separated(text: str, separator: str, word: str) -> Iterator[str]:
    """With the separator between two of the text's words, or before one more."""
    first, space, rest = text.strip().partition(" ")
    if space:
        yield text.replace(f"{first} {rest}", f"{first}{separator} {rest}", 1)
    yield text + separator + word


def _with_a_line(text: str, line: str, word: str) -> Iterator[str]:
    """A line may stand alone, go on, or head what is below it. The text's first line serves as content."""
    content = text.strip().partition("\n")[0]
    if not content or content in line:
        content = word
    start = text if text.endswith(line) else f"{text}\n{line}".lstrip()
    for ending in ("", content, f"\n{content}", f"\n    {content}"):
        yield start + ending


def _is_plain(value: object) -> bool:
    return value is None or type(value) in (*NUMBERS, str, bytes, bool) or isinstance(value, enum.Enum)


def watch_comparisons(definition: ast.stmt, first_site: int = 0) -> ast.stmt:
    """A copy that reports to Operands. Every line keeps its number."""
    watched: ast.stmt = _Watcher(first_site).visit(copy.deepcopy(definition))
    return ast.fix_missing_locations(watched)


class _Watcher(ast.NodeTransformer):
    def __init__(self, first_site: int) -> None:
        self._sites = itertools.count(first_site)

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
                kind = name if name in _AFFIXES else "search"
                method.value, node.args[0] = self._pair(kind, method.value, first)
            case ast.Attribute(attr=name) as method, [] if name in _DIGIT_TESTS or name in _CASE_TESTS:
                method.value = _report("right", method.value, next(self._sites), name)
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
