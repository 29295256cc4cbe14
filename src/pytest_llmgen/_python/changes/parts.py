"""One version of a file, as the parts that are compared: its functions, and the statements outside them."""

import ast
import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_llmgen._python.source.syntax import FunctionNode

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(frozen=True, eq=False)
class Statement:
    """Without the blocks below it."""

    node: ast.stmt | ast.ExceptHandler | ast.match_case
    place: tuple[str, ...]
    """The blocks around it, so that a statement that is only indented differs too."""

    @cached_property
    def head(self) -> list[object]:
        fields = (value for name, value in ast.iter_fields(self.node) if name not in _BLOCKS)
        return [part for value in fields for part in (value if isinstance(value, list) else [value])]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for part in self.head if isinstance(part, ast.AST) for node in ast.walk(part)]

    @cached_property
    def code(self) -> str:
        """The same whatever its comments, quotes and layout."""
        parts = (ast.dump(part) if isinstance(part, ast.AST) else repr(part) for part in self.head)
        return " ".join([*self.place, type(self.node).__name__, *parts])

    @property
    def lines(self) -> range:
        first = self.node.pattern.lineno if isinstance(self.node, ast.match_case) else self.node.lineno
        return range(first, max([first, *(getattr(node, "end_lineno", 0) for node in self.nodes)]) + 1)

    @cached_property
    def names(self) -> set[str]:
        return {node.id for node in self.nodes if isinstance(node, ast.Name)}

    @cached_property
    def attributes(self) -> set[str]:
        """With the names that it imports, which are another module's attributes."""
        imported = {node.name for node in self.nodes if isinstance(node, ast.alias)}
        return imported | {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    @property
    def binds(self) -> set[str]:
        """The names that it assigns, or whose value it may change, as `TABLE.update(...)` does."""
        match self.node:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                return {each.asname or each.name.partition(".")[0] for each in aliases}
            case ast.ClassDef(name=name):
                return {name}
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                changed: Sequence[ast.expr] = targets
            case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                changed = [target]
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=receiver))):
                changed = [receiver]
            case _:
                changed = []
        return {node.id for each in changed for node in ast.walk(each) if isinstance(node, ast.Name)}


@dataclass(frozen=True, eq=False)
class Routine:
    """A function or a method. Functions that are nested in it count as its statements."""

    path: str
    qualname: str
    node: FunctionNode

    @cached_property
    def header(self) -> Statement:
        return Statement(self.node, ())

    @cached_property
    def body(self) -> list[Statement]:
        return list(_statements(self.node.body, (), into_functions=True))

    @property
    def signature(self) -> str:
        """Without type hints."""
        parameters = ast.parse(f"def f({ast.unparse(self.node.args)}): ...").body[0].args  # type: ignore[attr-defined]
        for node in ast.walk(parameters):
            if isinstance(node, ast.arg):
                node.annotation = None
        return f"({ast.unparse(parameters)})"

    @property
    def interface(self) -> tuple[object, ...]:
        """What decides how it is called. A decorator may read the type hints."""
        decorators = [ast.dump(each) for each in self.node.decorator_list]
        parameters = ast.dump(self.node.args) if decorators else self.signature
        return type(self.node), parameters, decorators


class Parts:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.routines: dict[tuple[str, int], Routine] = {}
        """By qualified name, and how many of that name come before it."""
        self.outside: list[tuple[str, Statement]] = []
        """Each with the qualified name of its class, if it is in one."""
        self._path, self._seen = path, Counter[str]()
        self._read(tree.body, "")

    def _read(self, block: list[ast.stmt], owner: str) -> None:
        for statement in _statements(block, (), into_functions=False):
            node = statement.node
            qualname = f"{owner}.{getattr(node, 'name', '')}".lstrip(".")
            if isinstance(node, FunctionNode):
                self.routines[qualname, self._seen[qualname]] = Routine(self._path, qualname, node)
                self._seen[qualname] += 1
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self.outside += [(owner, Statement(each, statement.place)) for each in _one_name_each(node)]
            else:
                self.outside.append((owner, statement))
                if isinstance(node, ast.ClassDef):
                    self._read(node.body, qualname)

    def bindings(self) -> dict[tuple[str, str], list[Statement]]:
        """By class and name, the statements that give a name its value."""
        found: dict[tuple[str, str], list[Statement]] = {}
        for owner, statement in self.outside:
            for name in statement.binds:
                found.setdefault((owner, name), []).append(statement)
        return found


def differing(old: Sequence[Statement], new: Sequence[Statement]) -> tuple[list[Statement], list[Statement]]:
    """The statements of each version that the other lacks."""
    matcher = difflib.SequenceMatcher(None, codes(old), codes(new), autojunk=False)
    hunks = [hunk for hunk in matcher.get_opcodes() if hunk[0] != "equal"]
    return (
        [each for _, start, end, _, _ in hunks for each in old[start:end]],
        [each for _, _, _, start, end in hunks for each in new[start:end]],
    )


def codes(statements: Iterable[Statement]) -> list[str]:
    return [each.code for each in statements]


def _statements(
    block: Iterable[ast.AST], place: tuple[str, ...], *, into_functions: bool
) -> Iterator[Statement]:
    for node in block:
        assert isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case)
        if _never_runs(node, in_function=into_functions):
            continue
        statement = Statement(node, place)
        yield statement
        if into_functions or not isinstance(node, FunctionNode | ast.ClassDef):
            # Outside a function nothing is traced, so a condition counts as part of what it guards.
            around = place if into_functions else (statement.code,)
            for name in _BLOCKS:
                yield from _statements(
                    getattr(node, name, ()), (*around, name), into_functions=into_functions
                )


def _never_runs(node: ast.AST, *, in_function: bool) -> bool:
    if isinstance(node, ast.AnnAssign):
        return in_function and node.value is None
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass | ast.Global | ast.Nonlocal)


def _one_name_each(node: ast.Import | ast.ImportFrom) -> Iterator[ast.stmt]:
    for alias in node.names:
        single = (
            ast.Import([alias])
            if isinstance(node, ast.Import)
            else ast.ImportFrom(node.module, [alias], node.level)
        )
        yield ast.copy_location(single, node)
