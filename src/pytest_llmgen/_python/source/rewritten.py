"""What ran in a file whose functions were recompiled with added code, as typeguard's are.

The added code has no lines of its own, so it borrows some. It takes the function's header, and the line of
the first statement that needed the same addition. Here `fee(1)` is traced as 2, 3, 1, 4:

    1  def fee(weight: int) -> int:
    2      if weight > 10:
    3          return 9
    4      return 4

Line 3 seems to run, and the jump from 2 to 4 is never seen. So we follow each such detour to its end, and
drop the lines that were only passed on one. Where two runs leave the same arcs, both count as made: a gap
can be missed then, but code that ran is never taken for one.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from types import UnionType

from coverage.python import PythonFileReporter

from pytest_llmgen._python.source.syntax import FunctionNode

Arc = tuple[int, int]

# Besides `return`, these hand over a value that a type checker looks at.
_CHECKED = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr | ast.Yield


class Flow:
    """The lines and jumps that a file's source allows."""

    def __init__(self, reporter: PythonFileReporter, tree: ast.Module) -> None:
        self._reporter, self._tree = reporter, tree
        self.first_lines: dict[int, int] = {}
        """For the lines of each function's decorators and `def`: the first of them."""
        self.owners: dict[int, int] = {}
        """For each line of a function's body: the first line of the innermost such function."""
        for function in _statements(tree.body):
            if isinstance(function, FunctionNode):
                header = [node.lineno for node in (*function.decorator_list, function)]
                self.first_lines |= dict.fromkeys(header, header[0])
                start = max(function.body[0].lineno, function.lineno + 1)
                self.owners |= dict.fromkeys(range(start, (function.end_lineno or 0) + 1), header[0])

    def ran(self, traced: Iterable[Arc]) -> tuple[set[int], set[Arc]]:
        """The lines and arcs of the source, as coverage.py names them, that a tracer's arcs stand for."""
        traced = set(traced)
        lines = self._reporter.translate_lines(line for arc in traced for line in arc if line > 0)
        arcs = self._reporter.translate_arcs(traced)
        if not self.is_rewritten(arcs):
            return lines, arcs
        # Without its decorator, a recompiled function starts at its `def`, and its exit is named after that.
        arcs = {(start, -self.first_lines.get(-end, -end)) for start, end in arcs}
        if not has_every_step(arcs):
            arcs |= set(self._unwrapped(arcs - self._reporter.arcs()))
        detours = _Detours(self, arcs, self._reporter.arcs())
        lines -= {line for line in lines if detours.was_only_borrowed(line)}
        return lines, {
            (start, end)
            for start, end in self._reporter.arcs()
            if start in lines and (end < 0 or end in lines) and detours.lead(start, end)
        }

    def _unwrapped(self, arcs: Iterable[Arc]) -> Iterator[Arc]:
        """The arcs that those between two functions may stand for."""
        for start, end in arcs:
            is_within_one = start in self.owners and self.owners[start] == self.owners.get(end)
            if min(start, end) > 0 and not (is_within_one or self.is_rewritten([(start, end)])):
                yield from ((line, end) for line in self.wrapped_lenders(start))
                yield from ((start, line) for line in self.wrapped_lenders(end))

    def wrapped_lenders(self, line: int) -> list[int]:
        """On Python 3.14, sysmon adds a multiple of 256 to a line above its function's start."""
        lower = range(line - 256, 0, -256)
        return [each for each in lower if each in self.first_lines or self.has(each, _CHECKED | ast.Return)]

    def is_rewritten(self, arcs: Iterable[Arc]) -> bool:
        """No ordinary function goes from its header to its body, or back."""
        return any(self.is_header_of(start, end) or self.is_header_of(end, start) for start, end in arcs)

    def is_header_of(self, header: int, line: int) -> bool:
        return header in self.first_lines and self.first_lines[header] == self.owners.get(line)

    def has(self, line: int, kind: type | UnionType) -> bool:
        """Whether the statement is of this kind, or has such an expression outside its blocks."""
        statement = self.statements.get(line)
        if statement is None:
            return False
        expressions = (child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr))
        nodes = (statement, *(node for child in expressions for node in ast.walk(child)))
        return any(isinstance(node, kind) for node in nodes)

    @cached_property
    def statements(self) -> dict[int, ast.AST]:
        """With the `except` clauses, by first line."""
        return {node.lineno: node for node in _statements(self._tree.body)}

    @cached_property
    def catching(self) -> set[int]:
        """The lines that an exception can lead to."""
        lines = set()
        for node in self.statements.values():
            if isinstance(node, ast.ExceptHandler | ast.With | ast.AsyncWith):
                lines.add(node.lineno)
            elif isinstance(node, ast.Try | ast.TryStar) and node.finalbody:
                lines.add(node.finalbody[0].lineno)
        return lines


class _Detours:
    def __init__(self, flow: Flow, seen: set[Arc], possible: set[Arc]) -> None:
        self._flow, self._seen = flow, seen
        self._has_every_step = has_every_step(seen)
        self._after = _by_start(seen)
        self._stray = _by_start(arc for arc in seen - possible if arc[1] > 0 and arc[0] != arc[1])
        self._possible = _by_start(possible)
        self._after_header = {end for start, end in seen if flow.is_header_of(start, end)}

    def was_only_borrowed(self, line: int) -> bool:
        """A statement that really runs comes back from its checks, raises, or gets to what follows it."""
        if not self._stray[line] or line in self._flow.first_lines or line in self._after_header:
            return False
        if not (self._has_every_step or self._flow.has(line, ast.Return)):
            return False
        if any(end < 0 or end in self._flow.catching for end in self._after[line]):
            return False
        if not self._flow.has(line, _CHECKED | ast.Return) and self._stray[line].isdisjoint(
            self._flow.first_lines
        ):
            return False
        owners = self._flow.owners
        ends = {end for end in self._flow.catching if owners.get(end) == owners.get(line)}
        if not self._flow.has(line, ast.Return):
            ends |= self._possible[line]
        return not any(self.lead(line, end) for end in ends)

    def lead(self, start: int, end: int) -> bool:
        """Whether the arcs lead from one statement to the next, at once or over borrowed lines."""
        if (start, end) in self._seen:
            return True
        if end < 0:
            return self._lead_out(start, end)
        stops = {line for line in self._after[start] if self._can_lend(line, end)}
        if self._flow.has(end, ast.Yield):  # what is yielded and what is sent have a check each
            stops |= {line for stop in stops for line in self._stray[stop] if self._can_lend(line, end)}
        reached = self._after[start].union(*(self._stray[stop] for stop in stops))
        stops |= {line for line in reached if self._flow.is_header_of(line, end)}
        if any(end in self._stray[stop] for stop in stops):
            return True
        # A line that is borrowed by the statement after it leaves no stray arc.
        has_checks = end in self._after_header or self._flow.has(end, ast.AnnAssign | ast.Yield)
        lenders = (stop for stop in stops if self._flow.has(stop, _CHECKED) and end in self._after[stop])
        return has_checks and self._flow.has(end, _CHECKED) and any(lenders)

    def _lead_out(self, start: int, exit: int) -> bool:
        """The `return` that is added at a function's end borrows the line of its last statement too."""
        reached = self._after[start].union(*(self._stray[line] for line in self._after[start]))
        return any(
            (last, exit) in self._seen and not self._flow.has(last, ast.Return)
            for header in reached
            if self._flow.is_header_of(header, start)
            for last in self._after[header]
        )

    def _can_lend(self, line: int, borrower: int) -> bool:
        if line == -1:  # the sysmon core's number for a line that Python could not tell it
            return not self._has_every_step
        if line in self._flow.first_lines or line < 0:
            return False
        if self._flow.has(borrower, ast.Yield | ast.NamedExpr) or not self._flow.has(borrower, ast.Return):
            return not self._flow.has(line, ast.Return) or self._flow.has(borrower, ast.Return)
        # An added `return` has the line of a statement of any kind, in an earlier function.
        return self._flow.has(line, ast.Return) or self._flow.owners.get(line) != self._flow.owners.get(
            borrower
        )


def has_every_step(arcs: Collection[Arc]) -> bool:
    """coverage's sysmon core records no arc into a function, and only some of the others."""
    first = min((end for _, end in arcs if end > 0), default=0)
    return (-1, first) in arcs or any(start < -1 for start, _ in arcs)


def _by_start(arcs: Iterable[Arc]) -> defaultdict[int, set[int]]:
    ends = defaultdict(set)
    for start, end in arcs:
        ends[start].add(end)
    return ends


def _statements(block: Iterable[ast.AST]) -> Iterator[ast.stmt | ast.ExceptHandler]:
    """Each before those in it."""
    for node in block:
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            yield node
        for name in ("body", "handlers", "cases", "orelse", "finalbody"):
            yield from _statements(getattr(node, name, ()))
