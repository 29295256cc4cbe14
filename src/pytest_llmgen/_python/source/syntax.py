"""Small questions about syntax trees, and edits to them."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pytest_llmgen._python.source.parsing import Unreadable, compiling

Node = TypeVar("Node", bound=ast.AST)
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Definition = FunctionNode | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_COMMENT = "llmgen_comment"
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CONSTANT_PARTS = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.operator, ast.unaryop)
_LITERAL_PARTS = (*_CONSTANT_PARTS, ast.List, ast.Set, ast.Dict)
_PURE_PARTS = (*_LITERAL_PARTS, ast.Name, ast.JoinedStr, ast.FormattedValue)
_PURE_CALLS = {"Mock", "MagicMock", "AsyncMock", "object", "dict", "list", "set", "timedelta", "Decimal"}
_SHARED = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)


def parse(source: str, version: tuple[int, int] | None = None) -> ast.Module:
    try:
        with compiling():
            return ast.parse(source, feature_version=version)
    except Unreadable as error:
        cause = error.__cause__
        raise (cause if isinstance(cause, SyntaxError) else SyntaxError(f"it {error}")) from None


def statement(source: str) -> ast.stmt:
    return parse(source).body[0]


def expression(source: str) -> ast.expr:
    match parse(source).body:
        case [ast.Expr(value)]:
            return value
    raise SyntaxError("it is no expression")


def function_def(name: str, body: list[ast.stmt]) -> ast.FunctionDef:
    function = statement(f"def {name}(): pass")
    assert isinstance(function, ast.FunctionDef)
    function.body = body
    return function


def assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def with_block(manager: ast.expr, target: ast.expr | None, body: list[ast.stmt]) -> ast.With:
    return ast.With([ast.withitem(manager, target)], body or [ast.Pass()], lineno=0)


def clone(node: Node) -> Node:
    """Like `copy.deepcopy`, which is several times slower."""
    # The parser shares these between all trees, and a linter's tests may have tied them to one.
    if isinstance(node, _SHARED):
        return node
    copy = type(node).__new__(type(node))
    fields = copy.__dict__
    for name, value in node.__dict__.items():
        if isinstance(value, list):
            value = [clone(item) if isinstance(item, ast.AST) else item for item in value]
        elif isinstance(value, ast.AST):
            value = clone(value)
        fields[name] = value
    return copy


def children(node: ast.AST) -> list[ast.AST]:
    """Without the `Load` and `Store` markers, which are a third of a tree."""
    found: list[ast.AST] = []
    for name in node._fields:
        value = getattr(node, name, None)
        if isinstance(value, list):
            found += [item for item in value if isinstance(item, ast.AST)]
        elif name != "ctx" and isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(*roots: ast.AST) -> list[ast.AST]:
    nodes = list(roots)
    for node in nodes:
        if not isinstance(node, ast.Constant | ast.Name):
            nodes += children(node)
    return nodes


def walk_scope(*roots: ast.AST) -> list[ast.AST]:
    """Like `walk`, but not into functions and classes."""
    nodes = list(roots)
    for node in nodes:
        if not isinstance(node, (ast.Constant, ast.Name, ast.Lambda, Definition)):
            nodes += children(node)
    return nodes


def scope_statements(block: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    """Those of one scope, also inside `if`, `try` and the like."""
    for node in block:
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, FunctionNode | ast.ClassDef):
            for part in ("body", "handlers", "cases", "orelse", "finalbody"):
                yield from scope_statements(getattr(node, part, ()))


def rewrite(node: Any, change: Callable[[Any], Any]) -> Any:
    """Replace each node, children first, with what `change` returns for it."""
    for name in node._fields:
        value = getattr(node, name, None)
        if isinstance(value, list):
            value[:] = [rewrite(item, change) if isinstance(item, ast.AST) else item for item in value]
        elif name != "ctx" and isinstance(value, ast.AST):
            setattr(node, name, rewrite(value, change))
    return change(node)


def rewrite_body(body: list[ast.stmt], change: Callable[[ast.stmt], list[ast.stmt]]) -> list[ast.stmt]:
    """Replace each statement of one scope, inner ones first, with any number of statements."""
    result: list[ast.stmt] = []
    for node in body:
        if not isinstance(node, Definition):
            for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for name in ("body", "orelse", "finalbody"):
                    if inner := getattr(owner, name, None):
                        setattr(owner, name, rewrite_body(inner, change) or [ast.Pass()] * (name != "orelse"))
        result += change(node)
    return result


def substitute(node: Node, values: Mapping[str, ast.expr]) -> Node:
    def change(part: ast.AST) -> ast.AST:
        return clone(values[part.id]) if isinstance(part, ast.Name) and part.id in values else part

    result: Node = rewrite(node, change)
    return result


def rename(root: ast.AST, old: str, new: str, *, in_strings: bool = False) -> None:
    for node in walk(root):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new
        elif isinstance(node, Definition) and node.name == old:
            node.name = new
        elif in_strings and isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = re.sub(rf"\b{old}\b", new, node.value).replace(f"_{old.lower()}", f"_{new.lower()}")
        elif in_strings and isinstance(node, ast.Attribute):  # Code may derive a name from a class's.
            node.attr = node.attr.replace(f"_{old.lower()}", f"_{new.lower()}")


def start_line(node: ast.stmt | ast.ExceptHandler) -> int:
    """With its decorators, like `co_firstlineno`."""
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def comment_of(node: ast.stmt) -> str:
    return str(getattr(node, _COMMENT, ""))


def commented(node: Node, *comments: str) -> Node:
    setattr(node, _COMMENT, "\n".join(filter(None, comments)))
    return node


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes on a name, else nothing."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{node.attr}"
    return ""


def callee(node: ast.AST) -> str:
    """The dotted name of a decorator or a call, with or without its arguments."""
    return dotted(node.func if isinstance(node, ast.Call) else node)


def called_name(call: ast.Call) -> str:
    """The last part of what is called: `b` for `a.b()`."""
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def keyword(call: ast.AST, name: str) -> ast.expr | None:
    return next((item.value for item in getattr(call, "keywords", ()) if item.arg == name), None)


def is_constant(node: ast.AST) -> bool:
    return all(isinstance(part, _CONSTANT_PARTS) for part in walk(node))


def is_literal(node: ast.AST) -> bool:
    return all(isinstance(part, _LITERAL_PARTS) for part in walk(node))


def is_pure(node: ast.AST) -> bool:
    """Evaluating it runs none of the project's code."""
    if isinstance(node, ast.Call):
        arguments = [*node.args, *(item.value for item in node.keywords)]
        return callee(node).rpartition(".")[2] in _PURE_CALLS and all(map(is_literal, arguments))
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.FormattedValue):
        return all(is_literal(part) for part in children(node))
    return isinstance(node, ast.Lambda) or (
        isinstance(node, _PURE_PARTS) and all(map(is_pure, children(node)))
    )


def is_decorated(node: ast.AST, *names: str) -> bool:
    decorators = getattr(node, "decorator_list", ())
    return any(ast.unparse(one).partition("(")[0].rpartition(".")[2] in names for one in decorators)


def fixture_decorator(node: ast.AST) -> ast.expr | None:
    decorators = node.decorator_list if isinstance(node, FunctionNode) else []
    return next((item for item in decorators if callee(item).endswith("fixture")), None)


def parameter_nodes(function: FunctionNode | ast.Lambda) -> list[ast.arg]:
    given = function.args
    everything = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [parameter for parameter in everything if parameter]


def parameters(function: FunctionNode | ast.Lambda) -> list[str]:
    return [parameter.arg for parameter in parameter_nodes(function)]


def drop_parameters(function: FunctionNode, names: Iterable[str]) -> None:
    unwanted = set(names)
    args = function.args
    required = len(args.args) - len(args.defaults)
    args.defaults = [
        value for at, value in enumerate(args.defaults, required) if args.args[at].arg not in unwanted
    ]
    args.args = [arg for arg in args.args if arg.arg not in unwanted]


def add_parameter(function: FunctionNode, name: str) -> None:
    if name not in parameters(function):
        args = function.args
        args.args.insert(len(args.args) - len(args.defaults), ast.arg(name))


def assigned(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.AnnAssign):
        return [node.target]
    return node.targets if isinstance(node, ast.Assign) else []


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def bindings(*roots: ast.AST) -> list[str]:
    """The names that these statements bind in their own scope, once for each binding."""
    names: list[str] = []
    nodes = list(roots)
    for node in nodes:
        if isinstance(node, ast.Name):
            if not isinstance(getattr(node, "ctx", None), ast.Load | None):
                names.append(node.id)
        elif isinstance(node, ast.alias):
            names.append(bound_name(node))
        elif isinstance(node, Definition):
            names.append(node.name)
        elif isinstance(node, ast.comprehension):
            nodes += node.ifs
        elif not isinstance(node, ast.Constant | ast.Lambda):
            if name := getattr(node, "name", None) or getattr(node, "rest", None):
                names.append(name)
            nodes += children(node)
    return names


def reads(*roots: ast.AST) -> set[str]:
    """The names that these nodes look up in the scope around them."""
    names: set[str] = set()
    nodes = list(roots)
    for node in nodes:
        if isinstance(node, ast.Name):
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                names.add(node.id)
        elif isinstance(node, ast.Constant):
            continue
        elif isinstance(node, (Definition, ast.Lambda, _COMPREHENSIONS)):
            names |= _scope_reads(node)
        else:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                names.update(node.names)
            nodes += children(node)
    return names


def _scope_reads(node: Any) -> set[str]:
    generic = {parameter.name for parameter in getattr(node, "type_params", ())}
    if isinstance(node, ast.ClassDef):
        names = reads(*node.decorator_list, *node.bases, *node.keywords)
        members: set[str] = set()
        for member in node.body:
            if isinstance(member, FunctionNode):
                names |= (reads(*_header(member)) - members) | _body_reads(member)
            else:
                names |= reads(member) - members
            members.update(bindings(member))
        return names - generic
    if isinstance(node, FunctionNode | ast.Lambda):
        return (reads(*_header(node)) | _body_reads(node)) - generic
    targets = bindings(*(loop.target for loop in node.generators))
    return reads(*children(node)).difference(targets) | reads(node.generators[0].iter)


def _header(function: FunctionNode | ast.Lambda) -> Iterator[ast.AST]:
    yield function.args
    if not isinstance(function, ast.Lambda):
        yield from filter(None, (*function.decorator_list, function.returns))


def _body_reads(function: FunctionNode | ast.Lambda) -> set[str]:
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    outer = {name for node in body if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    generic = [parameter.name for parameter in getattr(function, "type_params", ())]
    return reads(*body).difference(bindings(*body), parameters(function), generic) | outer


def forward_references(root: ast.AST) -> set[str]:
    """Names inside quoted annotations."""
    return {
        name
        for node in walk(root)
        if isinstance(node, ast.AnnAssign)
        for part in walk(node.annotation)
        for name in re.findall(r"\w+", text_of(part) or "")
    }


def mentions(*roots: ast.AST) -> set[str]:
    """Every name and attribute."""
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for node in walk(*roots)
        if isinstance(node, ast.Name | ast.Attribute)
    }


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def stores(nodes: Iterable[ast.AST]) -> list[ast.Attribute | ast.Subscript]:
    """The attributes and items that are assigned or deleted."""
    return [
        node
        for node in nodes
        if isinstance(node, ast.Attribute | ast.Subscript)
        and isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    ]


def fingerprint(*roots: ast.AST) -> str:
    """The same for equal code. `ast.dump` would refuse a number with very many digits."""
    return repr(
        [
            [type(node).__name__, *(_summary(getattr(node, name, None)) for name in node._fields)]
            for node in walk(*roots)
        ]
    )


def _summary(value: object) -> object:
    if isinstance(value, list):
        return [_summary(item) for item in value]
    return hex(value) if type(value) is int else "..." if isinstance(value, ast.AST) else repr(value)
