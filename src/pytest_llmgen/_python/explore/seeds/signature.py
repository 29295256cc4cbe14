"""Calls made up from a function's signature."""

import ast
import itertools
import re
from collections.abc import Callable, Iterable

from pytest_llmgen._python.explore.seeds.values import FILE, MAX_CALLS, Maker, Row, call_of
from pytest_llmgen._python.explore.skeleton import defaults_of, positional_names
from pytest_llmgen._python.prove.case import statements
from pytest_llmgen._python.prove.steps import is_literal
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, expression
from pytest_llmgen._python.write.naming import snake_case

Body = list[str]

_REPEATED = 3
_LONGEST_ARGUMENT = 36
_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "matmul": "@",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and": "&",
    "or": "|",
    "xor": "^",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BUILTINS = ("len", "str", "repr", "bool", "int", "float", "abs", "round", "next")
# How Python spells a call of a special method, with the numbered arguments.
# A comparison is assigned, or mending would take it for a prediction that lacks its `assert`.
_SPELLINGS = {
    "getitem": "{it}[{0}]",
    "setitem": "{it}[{0}] = {1}",
    "delitem": "del {it}[{0}]",
    "contains": "result = {0} in {it}",
    "iter": "list({it})",
    "reversed": "list(reversed({it}))",
    "neg": "-{it}",
    "invert": "~{it}",
    "hash": "result = hash({it}) == hash({twin})",
    **{name: name + "({it})" for name in _BUILTINS},
    **{name: f"result = {{it}} {sign} {{0}}" for name, sign in _COMPARISONS.items()},
    **{name: f"{{it}} {sign} {{0}}" for name, sign in _ARITHMETIC.items()},
    **{f"r{name}": f"{{0}} {sign} {{it}}" for name, sign in _ARITHMETIC.items()},
    **{f"i{name}": f"{{it}} {sign}= {{0}}" for name, sign in _ARITHMETIC.items()},
}
# Methods that put something into a container.
_FILLERS = ("__setitem__", "add", "append", "push", "put", "insert", "enqueue")
_ADDS_TO_A_FIELD = re.compile(
    r"\bself\.(\w+)(?:\[.*\] \+?= | \+= |\.(?:append|add|extend|insert|setdefault)\()"
)


def calls_by_signature(
    index: SourceIndex, function: Function, works: Callable[[str], bool], *, switched: bool = False
) -> str:
    """Test functions without imports or assertions, in the form of a model's reply.

    `works` says whether an object can be built as guessed. With `switched`, each call turns one of the
    function's switches from its default.
    """
    node = index.node(function)
    maker = Maker(index, function.module, caught=_caught_in(node))
    owner, _, name = function.qualname.rpartition(".")
    rows = maker.arguments(node, method=bool(owner) and function.kind != "staticmethod")
    if switched and not (rows := [(*row, switch) for row in rows[:1] for switch in _switches(node)]):
        return ""
    if not owner or function.kind in ("classmethod", "staticmethod"):
        calls = [call_of(function.qualname, row) for row in rows[:MAX_CALLS]]
        bodies = _as_a_decorator(function.qualname, node, calls) or [
            _spelt_out(function.qualname, node, row) for row in rows[:MAX_CALLS]
        ]
    elif name in CONSTRUCTORS:
        bodies = [[f"{_receiver(owner)} = {each}"] for each in maker.instances(owner, 0)]
    else:
        bodies = _on_an_instance(maker, function, list(filter(works, maker.instances(owner, 0))), node, rows)
    return as_reply(bodies + [_with_existing_file(body, node) for body in bodies[:1] if FILE in body[-1]])


def as_reply(bodies: list[Body]) -> str:
    tests = (f"def test_{n}(tmp_path):\n    " + "\n    ".join(body) for n, body in enumerate(bodies))
    return "```python\n" + "\n\n".join(tests) + "\n```" if bodies else ""


def _spelt_out(callee: str, node: FunctionNode, row: Row) -> Body:
    """The call, after a line for each object that is too long to read inside it."""
    lines, arguments = [], list(row)
    for at, (name, value) in enumerate(zip(positional_names(node), row, strict=False)):
        is_keyword = re.match(r"\w+=", value)
        if len(value) > _LONGEST_ARGUMENT and name != callee and not (is_keyword or FILE in value):
            if not is_literal(expression(value)):
                lines.append(f"{name} = {value}")
                arguments[at] = name
    return [*lines, call_of(callee, tuple(arguments))]


def _receiver(owner: str) -> str:
    return snake_case(owner.rpartition(".")[2]) or "instance"


def _on_an_instance(
    maker: Maker, function: Function, instances: list[str], node: FunctionNode, rows: list[Row]
) -> list[Body]:
    owner = function.qualname.rpartition(".")[0]
    it = _receiver(owner)
    bodies: list[Body] = []
    if instances and _takes_a_peer(node):
        # Exploring then makes the two differ.
        use = _use(function.kind, node.name, it, ("other",))
        bodies += [[f"{it} = {instances[0]}", f"other = {instances[0]}", use]]
    for made, row in zip(itertools.cycle(instances), rows * (len(instances) if rows == [()] else 1)):
        bodies.append([f"{it} = {made}", _use(function.kind, node.name, it, row, twin=made)])
    bodies = [body for body in bodies if body[-1]][:MAX_CALLS]
    filled = []
    if bodies and (fill := _filling(maker, owner, node, rows[0] if rows else ())):
        construction, *rest = bodies[0]
        filled = [[construction, fill, *rest]]
    if function.kind == "method" and _branches_on_its_own_changes(node):
        bodies += [body + body[-1:] * more for more in (1, 2) for body in bodies[:_REPEATED]]
    return filled + bodies


def _filling(maker: Maker, owner: str, node: FunctionNode, row: Row) -> str:
    """A call that gives the method something to work on. Without it, `take_back` could only refuse."""
    read = set(re.findall(r"\bself\.(\w+)", ast.unparse(node)))
    methods = list(maker.methods(owner))
    fillers = [each for each in methods if each.name in _FILLERS]
    for each in methods:
        is_plain = not (each.name.startswith("_") or each.decorator_list or each.name == node.name)
        if is_plain and read.intersection(_ADDS_TO_A_FIELD.findall(ast.unparse(each))):
            fillers.append(each)
    # Under a name that both take, both get the same value.
    shared = dict(zip(positional_names(node), row, strict=False))
    for filler in fillers:
        for own in maker.arguments(filler, method=True)[:1]:
            pairs = itertools.zip_longest(positional_names(filler)[: len(own)], own, fillvalue="")
            values = tuple(shared.get(name, value) for name, value in pairs)
            return _use("method", filler.name, _receiver(owner), values)
    return ""


def _takes_a_peer(node: FunctionNode) -> bool:
    match [*node.args.posonlyargs, *node.args.args]:
        case [_, ast.arg(arg="other" | "rhs" | "that", annotation=hint)]:
            return hint is None or ast.unparse(hint) not in ("int", "float", "str", "bytes")
    return False


def _use(kind: str, name: str, it: str, row: Row, twin: str = "") -> str:
    """Empty for a special method that has no spelling here."""
    if kind == "property":
        return f"{it}.{name}"
    if kind == "setter":
        return f"{it}.{name} = {row[0]}" if row else f"del {it}.{name}"
    if name == "__call__" or not name.startswith("__"):
        return call_of(f"{it}.{name}".removesuffix(".__call__"), row)
    spelling = _SPELLINGS.get(name.strip("_"), "")
    return spelling.format(*row, it=it, twin=twin) if len(re.findall(r"\d", spelling)) == len(row) else ""


def _as_a_decorator(name: str, node: FunctionNode, calls: list[str]) -> list[Body]:
    """`calls` make the decorator, unless the function is one itself."""
    decorators = [name] if _wraps(node) else calls if any(map(_wraps, _inner_functions(node))) else []
    definition = ["def double(number):", "    return 2 * number"]
    return [[f"@{each}", *definition, *["double(3)"] * times] for each in decorators for times in (1, 2)]


def _inner_functions(node: FunctionNode) -> list[ast.FunctionDef]:
    return [each for each in statements(node) if isinstance(each, ast.FunctionDef)]


def _wraps(node: FunctionNode) -> bool:
    """It takes a function first, and defines another that hands its own arguments on to that."""
    forwarding = [f"{first.arg}(*" for first in [*node.args.posonlyargs, *node.args.args][:1]]
    return any(call in ast.unparse(inner) for call in forwarding for inner in _inner_functions(node))


def _switches(node: FunctionNode) -> list[str]:
    return [
        f"{parameter.arg}={not default.value}"
        for parameter, default in defaults_of(node)
        if isinstance(default, ast.Constant) and isinstance(default.value, bool)
    ]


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


def _with_existing_file(body: Body, node: FunctionNode) -> Body:
    content = '{"abc": 1}' if "json" in ast.unparse(node) else "Hello world\n"
    return [f"path = {FILE}", f"path.write_text({content!r})", *(s.replace(FILE, "path") for s in body)]
