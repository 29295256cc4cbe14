"""Arguments and objects, made up from type hints."""

import ast
import itertools
from collections.abc import Iterator, Sequence

from pytest_llmgen._python.explore.seeds.guesses import NUMBERS, guesses_for, texts_for
from pytest_llmgen._python.explore.seeds.usage import fitting, tested_types
from pytest_llmgen._python.prove.steps import assigned_name
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import FunctionNode

Row = tuple[str, ...]
"""The arguments of one call."""

MAX_CALLS = 5
FILE = "tmp_path / 'notes.txt'"

_MAX_DEPTH = 2
_VALUES = {
    "int": NUMBERS,
    "SupportsInt": NUMBERS,
    "SupportsIndex": NUMBERS,
    "float": ["2.5", "10.0", "0.0"],
    "complex": ["1 + 2j"],
    "bool": ["True", "False"],
    "bytes": ["b'data'"],
    "None": ["None"],
    "Decimal": ["Decimal('10.50')"],
    "Fraction": ["Fraction(1, 3)"],
    "date": ["date(2024, 1, 31)"],
    "datetime": ["datetime(2024, 1, 31, 12, 30)"],
    "timedelta": ["timedelta(minutes=90)"],
    "UUID": ["UUID(int=1)"],
    "Path": [FILE, "tmp_path"],
    "Callable": ["lambda *args: 1"],
}
_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Collection", "MutableSequence"}
_SETS = {"set", "Set", "frozenset", "FrozenSet", "AbstractSet"}
_MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}


class Maker:
    def __init__(
        self, index: SourceIndex, module: str, caught: Sequence[str] = (), aliases: Sequence[str] = ()
    ) -> None:
        """`caught` are the exceptions that the function handles, which a callback may raise.

        `aliases` are the type aliases that led here, since one may refer to itself.
        """
        self._index, self._module, self._caught, self._aliases = index, module, caught, aliases

    def arguments(
        self, node: FunctionNode, *, method: bool, depth: int = 0, owner: ast.ClassDef | None = None
    ) -> list[Row]:
        """For the required parameters only. Exploring varies the others."""
        positional = [*node.args.posonlyargs, *node.args.args]
        required = positional[int(method) : len(positional) - len(node.args.defaults)]
        keywords = [
            a for a, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True) if not default
        ]

        def values(parameter: ast.arg) -> list[str]:
            found = self._values(parameter.arg, parameter.annotation, depth)
            if parameter.annotation:
                return found
            tested = self._any_of(parameter.arg, tested_types(parameter.arg, node), depth)
            return [
                *(each for each in tested if each not in found),
                *fitting(found, parameter.arg, node, owner),
            ]

        columns = [values(each) for each in required]
        columns += [[f"{each.arg}={value}" for value in values(each)] for each in keywords]
        if node.args.vararg and not columns:
            spread = self._values(node.args.vararg.arg, node.args.vararg.annotation, depth)
            columns = [spread, spread] if node.args.vararg.annotation else [spread[:1]]
        return _rows(columns)

    def instances(self, name: str, depth: int) -> list[str]:
        module, node = self._definition(name)
        if not isinstance(node, ast.ClassDef) or depth > _MAX_DEPTH:
            return []
        return Maker(self._index, module)._construct(name, node, depth)

    def methods(self, name: str, depth: int = 0) -> Iterator[ast.FunctionDef]:
        """Those of a class, then those of its bases in the project."""
        module, node = self._definition(name)
        if isinstance(node, ast.ClassDef) and depth <= _MAX_DEPTH:
            yield from (each for each in node.body if isinstance(each, ast.FunctionDef))
            for base in _bases_of(node):
                yield from Maker(self._index, module).methods(base, depth + 1)

    def _definition(self, name: str) -> tuple[str, ast.AST | None]:
        """The class or assignment behind a name of the project, and the module that it is in."""
        top, *inner = name.split(".")
        # The index knows the homes of classes, but not those of type aliases.
        origin = self._index.origin(self._module, top) or (self._module, top)
        if origin[0] not in self._index.modules:
            return self._module, None
        node: ast.AST | None = self._index.tree(self._index.modules[origin[0]])
        for part in (origin[1], *inner):
            node = next((each for each in getattr(node, "body", ()) if _defined_by(each) == part), None)
        return origin[0], node

    def _of_named_type(self, name: str, kind: str, depth: int) -> list[str]:
        module, node = self._definition(kind)
        if isinstance(node, ast.ClassDef):
            # Where none can be made, a guess would be a value of the wrong type.
            return self.instances(kind, depth + 1)
        alias = getattr(node, "value", None)
        if isinstance(alias, ast.Subscript | ast.BinOp | ast.Name) and kind not in self._aliases:
            return Maker(self._index, module, aliases=(*self._aliases, kind))._values(name, alias, depth)
        return guesses_for(name)

    def _construct(self, name: str, node: ast.ClassDef, depth: int) -> list[str]:
        bases = [ast.unparse(base).rpartition(".")[2].partition("[")[0] for base in node.bases]
        if any(base.endswith(("Enum", "Flag")) for base in bases):
            members = [each.targets[0] for each in node.body if isinstance(each, ast.Assign)]
            return [f"{name}.{ast.unparse(member)}" for member in members[:3]]
        if depth and {"Protocol", "ABC"} & set(bases):
            return [f"create_autospec({name}, instance=True)"]
        for each in node.body:
            if isinstance(each, ast.FunctionDef) and each.name == "__init__":
                rows = self.arguments(each, method=True, depth=depth + 1, owner=node)
                return [call_of(name, row) for row in rows]
        fields = [each for each in node.body if isinstance(each, ast.AnnAssign) and each.value is None]
        if fields and (node.decorator_list or bases):
            named = [(ast.unparse(field.target), field.annotation) for field in fields]
            columns = [
                [f"{key}={value}" for value in self._values(key, hint, depth + 1)] for key, hint in named
            ]
            return [call_of(name, row) for row in _rows(columns)]
        inherited = (
            made
            for base in _bases_of(node)
            for made in self.instances(base, depth)
            if made.startswith(f"{base}(")
        )
        return [f"{name}({made.partition('(')[2]}" for made in inherited] or [f"{name}()"]

    def _values(self, name: str, hint: ast.expr | None, depth: int) -> list[str]:
        match hint:
            case None:
                return guesses_for(name)
            case ast.Constant(value=str(text)):
                try:
                    return self._values(name, ast.parse(text, mode="eval").body, depth)
                except SyntaxError:
                    return guesses_for(name)
            case ast.BinOp(left=left, right=right):
                return self._any_of(name, [left, right], depth)
            case ast.Subscript(value=generic, slice=inside):
                parts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return self._generic(name, ast.unparse(generic).rpartition(".")[2], parts, depth)
        kind = ast.unparse(hint).rpartition(".")[2]
        if kind == "str":
            return texts_for(name)[: 1 if depth else None]
        if kind in _SEQUENCES | _SETS | _MAPPINGS | {"tuple", "Tuple"}:
            return self._generic(name, kind, [ast.Name("int"), ast.Name("int")], depth)
        return _VALUES.get(kind) or self._of_named_type(name, kind, depth)

    def _any_of(self, name: str, hints: list[ast.expr], depth: int) -> list[str]:
        columns = [self._values(name, hint, depth) for hint in hints]
        return [value for row in itertools.zip_longest(*columns) for value in row if value]

    def _generic(self, name: str, kind: str, parts: list[ast.expr], depth: int) -> list[str]:
        if kind == "Literal":
            return [ast.unparse(part) for part in parts]
        if kind in ("Optional", "Union"):
            return self._any_of(name, [*parts, *([ast.Name("None")] if kind == "Optional" else [])], depth)
        if kind == "Callable" and len(parts) == 2:
            results = self._values("result", parts[1], depth + 1)[:1] or ["None"]
            taken = "" if ast.unparse(parts[0]) == "[]" else " *args"
            return [f"lambda{taken}: {results[0]}", *(f"Mock(side_effect={error})" for error in self._caught)]
        if kind in _VALUES or not parts:
            return _VALUES.get(kind, [])
        first = self._values(name, parts[0], depth)
        items = ", ".join(first[:2])
        if kind in _MAPPINGS:
            key = "'a'" if ast.unparse(parts[0]) == "str" else first[0] if first else "'a'"
            return [*(f"{{{key}: {value}}}" for value in self._values(name, parts[-1], depth)[:1]), "{}"]
        if kind in ("tuple", "Tuple"):
            fixed = [self._values(name, part, depth) for part in parts]
            rows = [tuple(first[:2])] if ast.unparse(parts[-1]) == "..." else _rows(fixed)
            return [f"({', '.join(row)},)" for row in rows if row]
        if kind in _SETS and first:
            return [f"{{{items}}}", "set()"]
        if kind == "Iterator":
            return [f"iter([{items}])"]
        return [f"[{items}]", "[]"] if kind in _SEQUENCES else first if kind == "Annotated" else []


def call_of(callee: str, row: Row) -> str:
    return f"{callee}({', '.join(row)})"


def _bases_of(node: ast.ClassDef) -> list[str]:
    # A base in another module may have the same name, as in `class matrix(numpy.matrix)`.
    plain = [base.id for base in node.bases if isinstance(base, ast.Name) and base.id != node.name]
    return plain + [ast.unparse(base.value) for base in node.bases if isinstance(base, ast.Subscript)]


def _defined_by(statement: ast.stmt) -> str | None:
    name = getattr(statement, "name", None)
    # That of a `type` statement is a node.
    return getattr(name, "id", name) or assigned_name(statement)


def _rows(columns: list[list[str]]) -> list[Row]:
    """Each value is used once. Neighbours start at different values, so that `f(a, b)` is not `f(3, 3)`."""
    if not all(columns):
        return []
    height = min(max(map(len, columns), default=1), MAX_CALLS)

    def row(number: int) -> Iterator[str]:
        for at, column in enumerate(columns):
            shift = at % 2 if at and column == columns[at - 1] else 0
            yield column[(number + shift) % len(column)]

    return list(dict.fromkeys(tuple(row(number)) for number in range(height)))
