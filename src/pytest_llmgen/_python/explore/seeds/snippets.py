"""Tries the calls of a function that retrieved documents show. They run only in trials.

A document gives inputs, and nothing else. What it says that a call returns is not read, since an issue often
shows a wrong result. Each call is cut down for as long as it runs the same lines of the function.
"""

import ast
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from pytest_llmgen._core.records import Goal, Source
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.explore.seeds.borrowing import Borrower
from pytest_llmgen._python.explore.seeds.excerpts import Step, excerpts, is_plain_import
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.mutants import is_mutant
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import add_imports
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.imports import single_imports
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import Import, bindings, called_name, clone, expression, reads, walk

# For one function: the calls that are read, those that are run, and the runs that go into shortening one.
_MOST_READ, _MOST_SHOWN, _MOST_BORROWED, _MOST_CUTS = 60, 12, 8, 10
# More than this would be a copy of someone's example, and no longer a call.
_MOST_STATEMENTS, _MOST_CHARACTERS = 6, 400
_LONGEST_TEXT, _WORDS_KEPT = 80, 4
_ITEMS_KEPT = 3
# Such as `nx` and `pp`, which guides use without showing the import.
_LONGEST_ALIAS = 3
_STRICT = [
    f"pytest.mark.filterwarnings('error::{kind}Warning')"
    for kind in ("Deprecation", "PendingDeprecation", "Future")
]

_Call = tuple[Source, list[Step]]


@dataclass(frozen=True)
class _Run:
    steps: list[Step]
    case: Case
    reach: frozenset[Goal]
    """Within the function."""
    raises: bool


class Snippets:
    def __init__(self, scope: Scope, trials: Trials, mender: Mender, examiner: Examiner) -> None:
        self._scope, self._trials, self._mender, self._examiner = scope, trials, mender, examiner

    def try_calls(self, function: Function, sources: Sequence[Source]) -> Iterator[Results]:
        missing = {goal for goal in self._scope.wanted_in(function.name) if not is_mutant(goal)}
        reached: set[Goal] = set()
        for source, steps in self._calls(function, sources):
            run = self._run(steps, function)
            if run is None or run.reach <= reached:
                continue
            run = self._shortest(run, function)
            if not _is_only_a_call(run.steps):
                continue
            results = self._examiner.examine(run.case)
            has_served = results.tests or results.starting_points or results.findings
            # A snippet that fails is no news to anyone.
            yield replace(results, rejected=(), sources=(source,) if has_served else ())
            if results.tests:
                reached |= run.reach
            if missing and missing <= reached:
                return

    def _calls(self, function: Function, sources: Sequence[Source]) -> Iterator[_Call]:
        """Those that can be made into a test: first the documents' own, then ours on their objects."""
        is_use, borrower = _uses_of(function), Borrower(self._scope.index, function)
        read = [(source, excerpts(source, is_use)) for source in sources]
        shown = [(source, steps) for source, found in read for steps in found.uses]
        borrowed = [(source, steps) for source, found in read for steps in borrower.calls(found.objects)]
        for calls, most in (shown, _MOST_SHOWN), (borrowed, _MOST_BORROWED):
            usable = (call for call in _varied(calls)[:_MOST_READ] if self._case(call[1], function))
            yield from islice(usable, most)

    def _run(self, steps: list[Step], function: Function) -> _Run | None:
        if (case := self._case(steps, function)) is None:
            return None
        # Documents outlive the spellings that they show.
        tree = case.tree()
        test_of(tree).decorator_list += map(expression, _STRICT)
        add_imports(tree, {"import pytest"})
        _, seen = self._trials.settle(case.edited(tree))
        reach = self._scope.by_function(seen.reached).get(function.name)
        raised = [step.raised for step in seen.steps.values() if step.raised]
        if seen.rejected or not reach or any("Warning" in each.bases for each in raised):
            return None
        return _Run(steps, case, reach, raises=bool(raised))

    def _shortest(self, run: _Run, function: Function) -> _Run:
        tried: set[str] = set()
        while len(tried) < _MOST_CUTS:
            steps = next((each for each in _shorter(run.steps) if _code(each) not in tried), None)
            if steps is None:
                break
            tried.add(_code(steps))
            shorter = self._run(steps, function)
            if shorter and (shorter.reach, shorter.raises) == (run.reach, run.raises):
                run = shorter
        return run

    def _case(self, steps: list[Step], function: Function) -> Case | None:
        nodes = [step.node for step in steps]
        imports = [ast.unparse(node) for node in nodes if isinstance(node, Import)]
        body = _code(_without_imports(steps))
        if mask_secrets(body) != body or "```" in body:
            return None
        lines = [*self._aliases(nodes, function), *imports, "def test_call():", textwrap.indent(body, "    ")]
        # Like a test of the user's own, it holds an input that a person chose.
        cases = self._mender.mend("\n".join(["```python", *lines, "```"]), function, origin="suite").cases
        # A name such as `request` or `monkeypatch` would be taken for a fixture.
        if not cases or test_of(cases[-1].tree()).args.args:
            return None
        supplied = [node for node in walk(cases[-1].tree()) if isinstance(node, Import)]
        is_plain = all(is_plain_import(single) for node in supplied for single in single_imports(node))
        return replace(cases[-1], named=False) if is_plain else None

    def _aliases(self, nodes: list[ast.stmt], function: Function) -> list[str]:
        """Imports of the function's package, under the short names that the document takes for granted."""
        package = function.module.partition(".")[0]
        undefined = reads(*nodes).difference(bindings(*nodes))
        imports = set()
        for node in walk(*nodes):
            match node:
                case ast.Attribute(ast.Name(name), word) if name in undefined and len(name) <= _LONGEST_ALIAS:
                    if self._scope.index.origin(package, word):
                        imports.add(f"import {package} as {name}")
        return sorted(imports)


def used_as(function: Function) -> str:
    """The word by which a caller names it."""
    *owners, word = function.qualname.split(".")
    return owners[-1] if owners and word in CONSTRUCTORS else word


def signs_of(index: SourceIndex, function: Function) -> list[str]:
    """Texts by which to find documents for it. The first is that of a call."""
    call = f".{used_as(function)}" if function.kind == "property" else f"{used_as(function)}("
    return [call, *Borrower(index, function).signs]


def _uses_of(function: Function) -> Callable[[ast.AST], bool]:
    word = used_as(function)
    if function.kind == "property":
        return lambda node: (
            isinstance(node, ast.Attribute) and node.attr == word and isinstance(node.ctx, ast.Load)
        )
    return lambda node: isinstance(node, ast.Call) and called_name(node) == word


def _code(steps: Sequence[Step]) -> str:
    return "\n".join(ast.unparse(step.node) for step in steps)


def _varied(calls: list[_Call]) -> list[_Call]:
    """The shortest of each shape comes before any second one."""
    forms = [(source, form) for source, steps in reversed(calls) for form in _forms(steps)]
    by_code = {_code(steps): (source, steps) for source, steps in forms}
    shapes, ranks = Counter[frozenset[str]](), {}
    for code in sorted(by_code, key=lambda code: (len(code), code)):
        shape = _shape(by_code[code][1])
        ranks[code] = shapes[shape]
        shapes[shape] += 1
    return [by_code[code] for code in sorted(ranks, key=ranks.__getitem__)]


def _shape(steps: list[Step]) -> frozenset[str]:
    """Calls that pass the same kinds of values to the same parameters tend to take the same path."""
    parts = {"changed"} if any(step.optional for step in steps) else set()
    for node in walk(*(step.node for step in _without_imports(steps) if not step.optional)):
        kind = (
            called_name(node) if isinstance(node, ast.Call) else type(getattr(node, "value", node)).__name__
        )
        parts.add(f"{getattr(node, 'arg', '')} {kind}")
    return frozenset(parts)


def _forms(steps: list[Step]) -> list[list[Step]]:
    """Without and with what only changes its objects. None if even the first cannot be made short."""
    bare = _needed([step for step in steps if not step.optional])
    cut = [replace(step, node=clone(step.node)) for step in bare]
    for node in filter(_is_long, walk(*(step.node for step in cut))):
        _cut(node)
    return [bare, steps] if _is_only_a_call(cut) else []


def _without_imports(steps: list[Step]) -> list[Step]:
    return [step for step in steps if not isinstance(step.node, Import)]


def _needed(steps: list[Step]) -> list[Step]:
    """Without the assignments that nothing reads any more."""
    kept, wanted = list[Step](), set[str]()
    for step in reversed(steps):
        if not kept or step.optional or isinstance(step.node, Import) or wanted & set(bindings(step.node)):
            kept.append(step)
            wanted |= reads(step.node)
    return kept[::-1]


def _shorter(steps: list[Step]) -> Iterator[list[Step]]:
    optional = [step for step in steps if step.optional]
    halves = [optional[len(optional) // 2 :], optional[: len(optional) // 2]] if len(optional) > 3 else []
    for dropped in (*halves, *([step] for step in reversed(optional))):
        yield _needed([step for step in steps if step not in dropped])
    for step in steps:
        for position, part in enumerate(walk(step.node)):
            if _is_long(part):
                node = clone(step.node)
                _cut(walk(node)[position])
                yield [replace(step, node=node) if each is step else each for each in steps]


def _is_long(node: ast.AST) -> bool:
    if isinstance(node, ast.List | ast.Set | ast.Dict):
        return len(getattr(node, "elts", None) or getattr(node, "keys", ())) > 2 * _ITEMS_KEPT
    return _is_long_text(node)


def _is_long_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and len(str(node.value)) > _LONGEST_TEXT


def _cut(node: ast.AST) -> None:
    for name in ("elts", "keys", "values"):
        del getattr(node, name, [])[_ITEMS_KEPT:]
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        first_line = node.value.strip().partition("\n")[0].strip()
        fits = len(first_line) <= _LONGEST_TEXT
        node.value = first_line if fits else " ".join(first_line.split()[:_WORDS_KEPT])


def _is_only_a_call(steps: list[Step]) -> bool:
    own = _without_imports(steps)
    if any(map(_is_long_text, walk(*(step.node for step in own)))):
        return False
    return len(own) <= _MOST_STATEMENTS and len(_code(own)) <= _MOST_CHARACTERS
