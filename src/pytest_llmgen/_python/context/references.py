"""What one function takes and uses."""

import ast
from collections.abc import Collection, Iterator

from pytest_llmgen._python.context.symbols import Module, Resolver, Symbol, bindings
from pytest_llmgen._python.source.syntax import FunctionNode, assigned, parameter_nodes


def enclosing(module: Module, function: FunctionNode) -> list[FunctionNode | ast.ClassDef]:
    """The classes and functions around a function, outermost first."""
    chain: list[FunctionNode | ast.ClassDef] = []
    node: ast.AST | None = module.tree
    while node is not None:
        if isinstance(node, FunctionNode | ast.ClassDef):
            if node.lineno == function.lineno and node.name == function.name:
                break
            chain.append(node)
        node = next((child for child in ast.iter_child_nodes(node) if _spans(child, function.lineno)), None)
    return chain


def _spans(node: ast.AST, line: int) -> bool:
    if isinstance(node, ast.match_case):
        return any(_spans(statement, line) for statement in node.body)
    return isinstance(node, ast.stmt | ast.ExceptHandler) and node.lineno <= line <= (node.end_lineno or 0)


class References:
    def __init__(self, resolver: Resolver, module: Module, function: FunctionNode) -> None:
        self._resolver = resolver
        self.module = module
        self.function = function
        self.around = enclosing(module, function)
        innermost = next((one for one in reversed(self.around) if isinstance(one, ast.ClassDef)), None)
        self.owner = Symbol(module, innermost.name, innermost) if innermost else None
        self._scope: dict[str, Symbol | None] = {}
        self._definitions: set[str] = set()
        for scope in (*self.around, function):
            if isinstance(scope, FunctionNode):
                self._enter(scope)

    def _enter(self, function: FunctionNode) -> None:
        self._scope.update(self._resolver.parameter_types(self.module, function))
        self._scope.update(
            {name: self.owner for name in ("self", "cls") if name in self._scope and self.owner}
        )
        for name, node in bindings(function.body).items():
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._scope[name] = self._resolver.imported(self.module, node, name)
                self._definitions.add(name)
            elif isinstance(node, FunctionNode | ast.ClassDef):
                self._scope[name] = None
        for part in sorted(ast.walk(function), key=_position):
            for target, value in _stores(part):
                if isinstance(target, ast.Name) and not self._scope.get(target.id):
                    self._scope[target.id] = self._class_of(part, value)

    def _class_of(self, statement: ast.AST, value: ast.expr | None) -> Symbol | None:
        if isinstance(statement, ast.AnnAssign):
            return self._resolver.hinted_class(self.module, statement.annotation)
        return (
            self._resolver.type_of(self._resolver.resolve(self.module, value, self._scope)) if value else None
        )

    def taken(self) -> Iterator[Symbol]:
        """The types of its parameters."""
        return types_taken(self._resolver, self.module, self.function)

    def decorators(self) -> Iterator[Symbol]:
        """The project's own, and the objects whose methods they are, such as a router."""
        for decorator in self.function.decorator_list:
            named = decorator.func if isinstance(decorator, ast.Call) else decorator
            for node in (named, getattr(named, "value", None)):
                symbol = self._resolver.resolve(self.module, node, {}) if node else None
                if symbol and symbol.node and symbol.module.is_own:
                    yield symbol
                    break

    def used(self, focus: Collection[int]) -> list[Symbol]:
        """Callees, classes, fields and constants: first those in conditions, then those nearest the gap."""
        nodes = [node for statement in self.function.body for node in ast.walk(statement)]
        tests = (node.test for node in nodes if isinstance(node, ast.If | ast.While | ast.IfExp))
        in_conditions = {part for test in tests for part in ast.walk(test)}
        lines = set(focus)

        def rank(node: ast.expr) -> tuple[bool, bool, tuple[int, int]]:
            return node not in in_conditions, node.lineno not in lines, _position(node)

        found: dict[tuple[str, int], Symbol] = {}
        for node in sorted(filter(None, map(self._as_reference, nodes)), key=rank):
            symbol = self._resolver.resolve(self.module, node, self._scope)
            if symbol and symbol.node and not self._is_inside(symbol):
                found.setdefault(symbol.key, symbol)
        return list(found.values())

    def _as_reference(self, node: ast.AST) -> ast.expr | None:
        if isinstance(node, ast.Name) and (node.id not in self._scope or node.id in self._definitions):
            return node
        return node if isinstance(node, ast.Attribute) else None

    def _is_inside(self, symbol: Symbol) -> bool:
        module, line = symbol.key
        return module == self.module.name and _spans(self.function, line)


def types_taken(resolver: Resolver, module: Module, function: FunctionNode) -> Iterator[Symbol]:
    for parameter in parameter_nodes(function):
        if parameter.annotation:
            yield from resolver.hinted(module, parameter.annotation)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _stores(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    match node:
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            yield from ((target, value) for target in assigned(node))
        case ast.For(target, value) | ast.AsyncFor(target, value) | ast.NamedExpr(target, value):
            yield target, value
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            yield from ((loop.target, loop.iter) for loop in node.generators)
        case ast.With(items) | ast.AsyncWith(items):
            yield from ((item.optional_vars, item.context_expr) for item in items if item.optional_vars)
        case ast.Name(_, ast.Store()):
            yield node, None
