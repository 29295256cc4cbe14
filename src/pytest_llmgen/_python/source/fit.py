"""Whether recorded lines and arcs can have come from a source file as it is now.

The record may be of any version of Python and any core of coverage.py. They differ in which parts of a
statement count as lines and in how an exception travels, so only what none of them can record is a misfit.
"""

import ast
from collections.abc import Collection, Iterator

from coverage.python import PythonFileReporter

from pytest_llmgen._python.source.rewritten import Arc, Flow, has_every_step
from pytest_llmgen._python.source.syntax import FunctionNode

_Scope = FunctionNode | ast.ClassDef
_Handling = ast.Try | ast.TryStar | ast.With | ast.AsyncWith
_ALWAYS_COMPILED = ast.Assign | ast.AugAssign | ast.For | ast.Import | ast.ImportFrom


def misfit(
    reporter: PythonFileReporter, tree: ast.Module, lines: Collection[int], arcs: Collection[Arc]
) -> str | None:
    """The first thing in the record that the source does not allow."""
    source = _Source(reporter, tree)
    ran = reporter.translate_lines(line for line in lines if line > 0)
    arcs = {(source.first_line(start), source.first_line(end)) for start, end in arcs}
    is_rewritten = source.flow.is_rewritten(arcs)
    may_be_rewritten = is_rewritten or (not arcs and _is_annotated(tree))
    # A module without statements runs its line 1, or 0.
    for line in sorted(ran - source.scopes.keys() - {1}):
        if not (may_be_rewritten and source.flow.wrapped_lenders(line)):
            return f"line {line} ran, but holds no code"
    for line in sorted({-line for arc in arcs for line in arc if line < -1} - source.starts):
        return f"a function started on line {line}, but none is there"
    if is_rewritten:
        return None
    # A branch that the sysmon core records can end some lines too late.
    may_skip = not has_every_step(arcs)
    for start, end in sorted(arcs):
        if not source.allows(start, end, may_skip=may_skip):
            return f"line {abs(start)} led to line {abs(end)}, but cannot"
    for line, needed in source.prerequisites(tree.body, is_checked=False):
        if line in ran and needed not in ran:
            return f"line {line} ran, but not line {needed}, which comes before it"
    return None


class _Source:
    def __init__(self, reporter: PythonFileReporter, tree: ast.Module) -> None:
        self.flow = Flow(reporter, tree)
        self.first_line = reporter.parser.first_line
        self.scopes: dict[int, set[int]] = {}
        """For each line with code: where the functions or classes start that run it. The module's is 1."""
        self.starts: set[int] = set()
        self._handling: set[int] = set()
        """The lines within `try` and `with`, from where an exception can take the code anywhere."""
        self._possible = reporter.arcs()
        self._after: dict[int, set[int]] = {}
        for start, end in self._possible:
            self._after.setdefault(start, set()).add(end)
        self._silent: set[int] = set()
        """The lines that some version of Python compiles to nothing."""
        self._read(tree.body, 1, is_handling=False)

    def _read(self, block: list[ast.stmt], scope: int, *, is_handling: bool) -> None:
        for node in block:
            heads = self._heads(node)
            # Annotations, lambdas and comprehensions are functions too, in one version or another.
            self.starts |= heads if isinstance(node, _Scope) or _may_hold_a_function(node) else set()
            for line in heads:
                self.scopes.setdefault(line, set()).add(scope)
            inner = min(heads) if isinstance(node, _Scope) else scope
            is_inside = isinstance(node, _Handling) or (is_handling and not isinstance(node, _Scope))
            if is_handling or is_inside:
                self._handling |= heads
            if _may_be_silent(node):
                self._silent |= heads
            for child in _blocks(node):
                self._read(child, inner, is_handling=is_inside)

    def _heads(self, node: ast.stmt) -> set[int]:
        parts: list[ast.stmt | ast.expr | ast.ExceptHandler | ast.pattern] = [node]
        parts += getattr(node, "decorator_list", ())
        parts += getattr(node, "handlers", ())
        parts += (case.pattern for case in getattr(node, "cases", ()))
        return {self.first_line(part.lineno) for part in parts}

    def allows(self, start: int, end: int, *, may_skip: bool) -> bool:
        if start == end or (start, end) in self._possible or start == 0 or end == 0:
            return True
        if start < 0 or end < 0:
            line, scope = max(start, end), -min(start, end)
            return line < 0 or self._may_run_in(line, scope)
        if self._is_header(start, end):
            return True
        if may_skip or start in self._handling or end in self._handling:
            return not self.scopes.get(start, set()).isdisjoint(self.scopes.get(end, ()))
        return self._leads_silently(start, end)

    def _may_run_in(self, line: int, scope: int) -> bool:
        if scope in self.scopes.get(line, {1}) or line == scope:
            return True
        # An annotation's own function starts anywhere in its statement or class.
        return scope in self.starts and not self.scopes[scope].isdisjoint(self.scopes.get(line, ()))

    def _is_header(self, start: int, end: int) -> bool:
        """The code of a class, and that for annotations and type parameters, comes back to such a line."""
        return any(
            one in self.starts and (one in self.scopes.get(other, ()) or other in self.starts)
            for one, other in ((start, end), (end, start))
        )

    def _leads_silently(self, start: int, end: int) -> bool:
        pending, seen = [start], {start}
        while pending:
            after = self._after.get(pending.pop(), set())
            if end in after:
                return True
            pending += (after & self._silent) - seen
            seen |= after
        return start in self._silent or end in self._silent

    def prerequisites(self, block: list[ast.stmt], *, is_checked: bool) -> Iterator[tuple[int, int]]:
        """Each line, with one that must have run before it."""
        needed = None
        for node in block:
            line = self.first_line(node.lineno)
            # In lines alone, nothing shows which of them a type checker's code has borrowed.
            may_be_borrowed = is_checked or isinstance(node, _Scope)
            if needed is not None and not may_be_borrowed:
                yield line, needed
            if isinstance(node, _ALWAYS_COMPILED) or (isinstance(node, ast.If) and not _may_be_silent(node)):
                needed = line
            for child in _blocks(node):
                checked = _is_annotated(node) if isinstance(node, FunctionNode) else is_checked
                yield from self.prerequisites(child, is_checked=checked)


def _blocks(node: ast.stmt) -> Iterator[list[ast.stmt]]:
    for name in ("body", "orelse", "finalbody"):
        yield getattr(node, name, [])
    for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield part.body


def _expressions(node: ast.stmt) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.match_case):
            yield from ast.walk(child.guard or child.pattern)
        elif isinstance(child, ast.ExceptHandler):
            yield from ast.walk(child.type or ast.Pass())
        elif not isinstance(child, ast.stmt):
            yield from ast.walk(child)


def _may_hold_a_function(node: ast.stmt) -> bool:
    is_lazy = isinstance(node, ast.AnnAssign) or type(node).__name__ == "TypeAlias"
    return is_lazy or any(isinstance(each, ast.Lambda | ast.comprehension) for each in _expressions(node))


def _may_be_silent(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
            return True
        case ast.If(test=test) | ast.While(test=test):
            names = {each.id for each in ast.walk(test) if isinstance(each, ast.Name)}
            return names <= {"__debug__"} or any(isinstance(each, ast.Constant) for each in _operands(test))
    return isinstance(node, ast.Pass | ast.Global | ast.Nonlocal | ast.Assert | ast.Break | ast.Continue)


def _operands(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) else []


def _is_annotated(tree: ast.AST) -> bool:
    return any(getattr(node, "annotation", None) or getattr(node, "returns", None) for node in ast.walk(tree))
