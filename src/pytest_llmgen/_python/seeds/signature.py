"""Calls made up from a function's type hints, defaults and parameter names."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_llmgen._python.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.mutants import FunctionNode
from pytest_llmgen._python.seeds.usage import fitting
from pytest_llmgen._python.source import Function
from pytest_llmgen._python.steps import assigned_name

_MAX_CALLS = 5
_REPEATED = 3
_MAX_DEPTH = 2
_FILE = "tmp_path / 'notes.txt'"
_TEXTS = (
    ("email", "ada@example.com"),
    ("url|uri|link", "https://example.com/docs"),
    ("host|domain", "example.com"),
    ("date", "2024-01-31"),
    ("version", "1.2.3"),
    ("currency", "USD"),
    ("country", "NL"),
    ("lang|locale", "en"),
    ("encoding", "utf-8"),
    ("sep|delim", ","),
    ("file|path", "notes.txt"),
    ("name|user|author|owner", "Ada"),
    ("key|id|code|sku|tag|label", "abc"),
)
_NUMERIC_NAME = re.compile(
    r"^[nijkxy]$|count|size|length|index|num|width|height|limit|amount|start|stop|step"
    r"|offset|idx|depth|level|^pos"
)
_PLURAL_NAME = re.compile(r"items|values|iterable|seq|list|rows|args|numbers")
_VALUES = {
    "int": ["3", "10", "0"],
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
    "Path": [_FILE, "tmp_path"],
    "Callable": ["lambda *args: 1"],
}
_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Collection", "MutableSequence"}
_SETS = {"set", "Set", "frozenset", "FrozenSet", "AbstractSet"}
_MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}
# The parameter, once the receiver is made: how Python spells a call of this special method.
_OPERATORS = {
    "__call__": "{0}({1})",
    "__getitem__": "{0}[{1}]",
    "__contains__": "{1} in {0}",
    "__iter__": "list({0})",
    "__add__": "{0} + {1}",
    "__sub__": "{0} - {1}",
    "__mul__": "{0} * {1}",
    "__eq__": "{0} == {0}",
    "__lt__": "{0} < {0}",
    **{f"__{name}__": name + "({0})" for name in ("len", "str", "repr", "bool", "int", "float", "abs")},
}


def calls_by_signature(index: SourceIndex, function: Function) -> str:
    """Test functions without imports or assertions, in the form of a model's reply."""
    node = index.node(function)
    maker = _Maker(index, function.module, caught=_caught_in(node))
    *owners, name = function.qualname.split(".")
    arguments = maker.arguments(node, method=bool(owners) and function.kind != "staticmethod")
    bodies: list[list[str]] = []
    if not owners or function.kind in ("classmethod", "staticmethod"):
        bodies = [[f"{function.qualname}({each})"] for each in arguments]
    elif name in CONSTRUCTORS:
        bodies = [[f"{snake_case(owners[-1])} = {each}"] for each in maker.instances(".".join(owners), 0)]
    elif instances := maker.instances(".".join(owners), 0):
        receiver = snake_case(owners[-1])
        forms = {"property": f"{{0}}.{name}", "setter": f"{{0}}.{name} = {{1}}"}
        form = forms.get(function.kind) or _OPERATORS.get(name) or f"{{0}}.{name}({{1}})"
        if not name.startswith("__") or name in _OPERATORS:
            pairs = zip(itertools.cycle(instances), arguments * (len(instances) if arguments == [""] else 1))
            bodies = [[f"{receiver} = {made}", form.format(receiver, each)] for made, each in pairs]
    bodies = bodies[:_MAX_CALLS]
    if function.kind == "method" and name not in CONSTRUCTORS and _branches_on_its_own_changes(node):
        bodies += [body + body[-1:] * more for more in (1, 2) for body in bodies[:_REPEATED]]
    bodies += [_with_existing_file(body, node) for body in bodies[:1] if _FILE in body[-1]]
    tests = (f"def test_{n}(tmp_path):\n    " + "\n    ".join(body) for n, body in enumerate(bodies))
    return "```python\n" + "\n\n".join(tests) + "\n```" if bodies else ""


def _caught_in(node: FunctionNode) -> list[str]:
    kinds = (each.type for each in ast.walk(node) if isinstance(each, ast.ExceptHandler) and each.type)
    names = (ast.unparse(kind.elts[0] if isinstance(kind, ast.Tuple) else kind) for kind in kinds)
    return ["RuntimeError" if name.endswith("Exception") else name for name in dict.fromkeys(names)]


def _branches_on_its_own_changes(node: FunctionNode) -> bool:
    """Then a second call may go another way than the first."""

    def fields(nodes: Iterable[ast.AST]) -> set[str]:
        return {name for each in nodes for name in re.findall(r"\bself\.(\w+)", ast.unparse(each))}

    nodes = list(ast.walk(node))
    changed = [each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store | ast.Del)]
    changed += [e.value.func for e in nodes if isinstance(e, ast.Expr) and isinstance(e.value, ast.Call)]
    return bool(fields(changed) & fields(each.test for each in nodes if isinstance(each, ast.If | ast.While)))


def _with_existing_file(body: list[str], node: FunctionNode) -> list[str]:
    content = '{"abc": 1}' if "json" in ast.unparse(node) else "Hello world\n"
    return [f"path = {_FILE}", f"path.write_text({content!r})", *(s.replace(_FILE, "path") for s in body)]


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).strip("_").lower()


class _Maker:
    def __init__(
        self, index: SourceIndex, module: str, caught: Sequence[str] = (), aliases: Sequence[str] = ()
    ) -> None:
        """`caught` are the exceptions that the function handles, which a callback may raise.

        `aliases` are the type aliases that led here, since one may refer to itself.
        """
        self._index, self._module, self._caught, self._aliases = index, module, caught, aliases

    def arguments(
        self, node: FunctionNode, *, method: bool, depth: int = 0, owner: ast.ClassDef | None = None
    ) -> list[str]:
        """Argument lists with the required parameters only. Exploring varies the others."""
        positional = [*node.args.posonlyargs, *node.args.args]
        required = positional[int(method) : len(positional) - len(node.args.defaults)]
        keywords = [
            a for a, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True) if not default
        ]

        def values(parameter: ast.arg) -> list[str]:
            found = self._values(parameter.arg, parameter.annotation, depth)
            return found if parameter.annotation else fitting(found, parameter.arg, node, owner)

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
        return _Maker(self._index, module)._construct(name, node, depth)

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
            return _Maker(self._index, module, aliases=(*self._aliases, kind))._values(name, alias, depth)
        return _guesses(name)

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
                return [f"{name}({row})" for row in rows]
        fields = [each for each in node.body if isinstance(each, ast.AnnAssign) and each.value is None]
        if fields and (node.decorator_list or bases):
            named = [(ast.unparse(field.target), field.annotation) for field in fields]
            columns = [
                [f"{key}={value}" for value in self._values(key, hint, depth + 1)] for key, hint in named
            ]
            return [f"{name}({row})" for row in _rows(columns)]
        # A base in another module may have the same name, as in `class matrix(numpy.matrix)`.
        own = [
            ast.unparse(base) for base in node.bases if isinstance(base, ast.Name) and base.id != node.name
        ]
        own += [ast.unparse(base.value) for base in node.bases if isinstance(base, ast.Subscript)]
        inherited = (
            made for base in own for made in self.instances(base, depth) if made.startswith(f"{base}(")
        )
        return [f"{name}({made.partition('(')[2]}" for made in inherited] or [f"{name}()"]

    def _values(self, name: str, hint: ast.expr | None, depth: int) -> list[str]:
        match hint:
            case None:
                return _guesses(name)
            case ast.Constant(value=str(text)):
                try:
                    return self._values(name, ast.parse(text, mode="eval").body, depth)
                except SyntaxError:
                    return _guesses(name)
            case ast.BinOp(left=left, right=right):
                return self._any_of(name, [left, right], depth)
            case ast.Subscript(value=generic, slice=inside):
                parts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return self._generic(name, ast.unparse(generic).rpartition(".")[2], parts, depth)
        kind = ast.unparse(hint).rpartition(".")[2]
        if kind == "str":
            return _texts(name)[: 1 if depth else None]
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
            return [
                f"({row},)" for row in ([items] if ast.unparse(parts[-1]) == "..." else _rows(fixed)) if row
            ]
        if kind in _SETS and first:
            return [f"{{{items}}}", "set()"]
        if kind == "Iterator":
            return [f"iter([{items}])"]
        return [f"[{items}]", "[]"] if kind in _SEQUENCES else first if kind == "Annotated" else []


def _defined_by(statement: ast.stmt) -> str | None:
    name = getattr(statement, "name", None)
    # That of a `type` statement is a node.
    return getattr(name, "id", name) or assigned_name(statement)


def _rows(columns: list[list[str]]) -> list[str]:
    """Each value is used once. Neighbours start at different values, so that `f(a, b)` is not `f(3, 3)`."""
    if not all(columns):
        return []
    height = min(max(map(len, columns), default=1), _MAX_CALLS)

    def row(number: int) -> Iterator[str]:
        for at, column in enumerate(columns):
            shift = at % 2 if at and column == columns[at - 1] else 0
            yield column[(number + shift) % len(column)]

    return list(dict.fromkeys(", ".join(row(number)) for number in range(height)))


def _texts(name: str) -> list[str]:
    for pattern, text in _TEXTS:
        if re.search(rf"(^|_)({pattern})", name):
            return [repr(text)]
    return ["'Hello world'", "'abc'", "'42'"]


def _guesses(name: str) -> list[str]:
    if _NUMERIC_NAME.search(name):
        return _VALUES["int"]
    if _PLURAL_NAME.search(name):
        return ["[3, 1, 2]", "['a', 'b']"]
    return [_texts(name)[0], "3", "[3, 1, 2]", "{'a': 1}"]
