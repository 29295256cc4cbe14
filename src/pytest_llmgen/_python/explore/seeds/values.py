"""Arguments and objects for a made-up call.

The best value is one that the project passes to this very parameter, then one that it passes under the same
name elsewhere. Only then do we guess: from the hint, or without one, from the docs, the name and the use.
"""

import ast
import itertools
from collections.abc import Iterator, Sequence

from pytest_llmgen._python.explore.samples import samples_for
from pytest_llmgen._python.explore.seeds.guesses import ANY_TEXT, NUMBERS, guesses_for, is_prose, texts_for
from pytest_llmgen._python.explore.seeds.usage import documented_type, fitting, needs_of, tested_types
from pytest_llmgen._python.prove.steps import assigned_name, is_literal
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import FunctionNode, expression

Row = tuple[str, ...]
"""The arguments of one call."""

MAX_CALLS = 5
FILE = "tmp_path / 'notes.txt'"

_MAX_DEPTH = 2
_SAMPLES = 2
# With more parameters than this of which nothing at all is known, a call would be nonsense.
_MAX_UNKNOWN = 2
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
        self._samples = samples_for(index, module)

    def arguments(
        self, node: FunctionNode, *, method: bool, depth: int = 0, owner: ast.ClassDef | None = None
    ) -> list[Row]:
        """For the required parameters only. Exploring varies the others."""
        positional = [*node.args.posonlyargs, *node.args.args]
        required = positional[int(method) : len(positional) - len(node.args.defaults)]
        keywords = [
            a for a, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True) if not default
        ]
        callee = owner.name if owner else node.name
        by_name: dict[str, list[str]] = {}
        unknown = 0
        for position, parameter in enumerate((*required, *keywords)):
            name = parameter.arg
            passed = self._samples.passed_to(callee, position, name)[:_SAMPLES]
            if hint := parameter.annotation or documented_type(name, node, owner):
                by_name[name] = _joined(passed, self._values(name, hint, depth))
                continue
            needs = needs_of(name, node, owner)
            guessed = self._without_a_hint(name, node, needs, depth)
            if passed:  # they show the type too
                guessed = [each for each in guessed if _type_of(each) in map(_type_of, passed)]
            by_name[name] = _joined(passed, guessed)
            unknown += by_name[name] == [ANY_TEXT] and not needs and not is_prose(name)
        if unknown > _MAX_UNKNOWN:
            return []
        by_name = _told_apart(by_name, is_field=owner is not None)
        columns = [by_name[each.arg] for each in required]
        columns += [[f"{each.arg}={value}" for value in by_name[each.arg]] for each in keywords]
        if node.args.vararg and not columns:
            spread = self._values(node.args.vararg.arg, node.args.vararg.annotation, depth)
            columns = [spread, spread] if node.args.vararg.annotation else [spread[:1]]
        return _rows(columns)

    def _without_a_hint(self, name: str, node: FunctionNode, needs: set[str], depth: int) -> list[str]:
        guesses = guesses_for(name)
        tested = [each for each in self._any_of(name, tested_types(name, node), depth) if each not in guesses]
        samples = self._samples.named(name)[:_SAMPLES]
        plain = fitting(_joined(samples, guesses), needs)
        # A parameter `loan` that nothing else explains is a `Loan`.
        if not tested and plain in ([], [ANY_TEXT]) and not is_prose(name):
            return self.instances(name.title().replace("_", ""), depth + 1) or plain
        return _joined(tested, plain)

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
            by_name = {}
            for position, field in enumerate(fields):
                key = ast.unparse(field.target)
                passed = self._samples.passed_to(node.name, position, key)[:_SAMPLES]
                by_name[key] = _joined(passed, self._values(key, field.annotation, depth + 1))
            by_name = _told_apart(by_name, is_field=True)
            columns = [[f"{key}={value}" for value in values] for key, values in by_name.items()]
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
            return (
                self._samples.items_named(name, str)[: _SAMPLES + 1]
                or texts_for(name)[: 1 if depth else None]
            )
        if kind in ("int", "float"):
            samples = self._samples.items_named(name, int if kind == "int" else float)
            return _joined(samples[:1], _VALUES[kind])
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


def _joined(best: list[str], others: list[str]) -> list[str]:
    return list(dict.fromkeys([*best, *others]))


def _type_of(source: str) -> type | None:
    return type(ast.literal_eval(source)) if is_literal(expression(source)) else None


def _told_apart(values: dict[str, list[str]], *, is_field: bool) -> dict[str, list[str]]:
    """A text that is one of several, or a field, is named after its parameter, so a reader can follow it."""
    vague = [name for name, column in values.items() if column[:1] == [ANY_TEXT]]
    if len(vague) == 1 and not is_field:
        return values
    prose = next(filter(is_prose, vague), None)
    named = {
        name: [repr(name.strip("_").replace("_", " ")), *values[name][1:]] for name in vague if name != prose
    }
    return values | named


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
