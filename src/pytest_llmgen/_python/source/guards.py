"""Finds the statements that cannot run on this platform, with this Python and these packages."""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from pytest_llmgen._python.source.imports import absolute_module, package_of
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable

_OTHER_PLATFORM = "runs only on another platform"
_OTHER_PYTHON = "runs only on another version of Python"
_GUARD_WORDS = ("sys.platform", "version_info", "os.name", "platform.", "import platform")
_PLAIN_TYPE_CHECKING = "if TYPE_CHECKING:"
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}
_IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})


class Known(NamedTuple):
    """A value that no test can change without patching the platform."""

    value: Any
    reason: str
    """Why the code that it rules out cannot run. Empty for a literal, which rules out nothing."""


_FACTS = {
    "sys.platform": Known(sys.platform, _OTHER_PLATFORM),
    "os.name": Known(os.name, _OTHER_PLATFORM),
    "platform.system": Known(platform.system, _OTHER_PLATFORM),
    "sys.version_info": Known(sys.version_info, _OTHER_PYTHON),
    "sys.implementation.name": Known(sys.implementation.name, _OTHER_PYTHON),
    "platform.python_implementation": Known(platform.python_implementation, _OTHER_PYTHON),
    "typing.TYPE_CHECKING": Known(False, "exists only for type checkers"),
    "__name__": Known("not __main__", "runs only when its file is run as a script"),
}


@dataclass
class DeadCode:
    lines: dict[int, str] = field(default_factory=dict)
    """With the reason for each."""
    forced: dict[int, tuple[range, str]] = field(default_factory=dict)
    """For an `if` that always holds: its body, the only place that it can jump to."""
    names: dict[str, Known] = field(default_factory=dict)
    import_failure: str | None = None


class Guards:
    def __init__(self, index: SourceIndex, exclusions: Sequence[str]) -> None:
        """`exclusions` are coverage's patterns for lines that it does not count."""
        self.index = index
        self._hides_typing = any(re.search(pattern, _PLAIN_TYPE_CHECKING) for pattern in exclusions)
        self._found: dict[str, DeadCode] = {}
        self._own = {name.partition(".")[0] for name in index.modules}
        self.is_missing = cache(self._is_missing)

    def dead_code(self, path: str) -> DeadCode:
        if path not in self._found:
            # Stored first, so that a cycle of imports ends.
            dead = self._found[path] = DeadCode()
            if self._may_have_guards(path):
                try:
                    _Scan(self, path, dead).module()
                except (Unreadable, RecursionError):
                    dead.lines.clear()  # whoever counts the file's gaps reports it
        return self._found[path]

    def _may_have_guards(self, path: str) -> bool:
        """Most files have none, and parsing them all would double the time of a dry run."""
        text, outline = self.index.text(path), self.index.outline(path)
        # One mention is its import.
        expected = 1 + text.count(_PLAIN_TYPE_CHECKING) if self._hides_typing else 0
        return (
            any(word in text for word in (*_GUARD_WORDS, *_IMPORT_ERRORS))
            or text.count("TYPE_CHECKING") > expected
            or any(f"{before}TYPE_CHECKING" in text for before in (".", "not "))
            or "def " in text.partition("__main__")[2]
            or any(self.is_missing(package) for package in outline.packages)
            or any(entry.name.isupper() and self.imported(path, *entry[:2]) for entry in outline.imports)
        )

    def imported(self, path: str, module: str, name: str) -> Known | None:
        """A flag from another of the project's modules, such as `compat.WINDOWS`."""
        source = absolute_module(module, package_of(self.index.module_of(path), path))
        if source not in self.index.modules or self.index.origin(source, name):
            return None
        return self.dead_code(self.index.modules[source]).names.get(name)

    def _is_missing(self, package: str) -> bool:
        if package in self._own or package in sys.modules:
            return False
        roots = (self.index.root, *self.index.import_roots)
        if any(os.path.exists(root / name) for root in roots for name in (package, f"{package}.py")):
            return False
        try:
            return find_spec(package) is None
        except (ImportError, ValueError):
            return False


class _Scan:
    def __init__(self, guards: Guards, path: str, dead: DeadCode) -> None:
        self._guards, self._path, self._dead = guards, path, dead
        self._aliases: dict[str, str] = {}
        self._functions: list[ast.FunctionDef | ast.AsyncFunctionDef] = []
        self._local: set[str] | None = None
        self._function: ast.AST | None = None
        text = guards.index.text(path)
        self._extends_path = "sys.path" in text
        self._rebound = set(re.findall(r"\w+", " ".join(re.findall(r"global (.*)", text))))

    def module(self) -> None:
        self._dead.import_failure = self._block(self._guards.index.tree(self._path).body)
        while self._functions:
            function = self._functions.pop()
            self._function, self._local = function, None
            self._block(function.body)
            for node in function.body:
                if isinstance(node, ast.Import | ast.ImportFrom) and (failure := self._import(node)):
                    self._bury([node], failure)

    def _block(self, statements: list[ast.stmt], cause: str = "") -> str | None:
        """Returns the reason if control never gets to the end. `cause` is why it must enter the block."""
        for position, statement in enumerate(statements):
            if reason := self._statement(statement, cause):
                self._bury(statements[position + 1 :], reason)
                return reason
        return None

    def _statement(self, node: ast.stmt, cause: str) -> str | None:
        match node:
            case ast.If():
                return self._if(node)
            case ast.Try():
                return self._try(node)
            case ast.Import() | ast.ImportFrom():
                return self._import(node)
            case ast.Return() | ast.Raise() | ast.Continue() | ast.Break():
                return cause or None
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._functions.append(node)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                known = self._value(value) if self._function is None else None
                self._bind(name, known and Known(known.value, known.reason or cause))
            case _:
                for part in (node, *getattr(node, "cases", ())):
                    self._block(getattr(part, "body", []))
                self._block(getattr(node, "orelse", []))
        return None

    def _bind(self, name: str, known: Known | None) -> None:
        if self._function is None:
            if known and known.reason and name not in self._rebound:
                self._dead.names[name] = known
            else:
                self._dead.names.pop(name, None)

    def _if(self, node: ast.If) -> str | None:
        known = self._value(node.test)
        if not known or not known.reason:
            self._block(node.body)
            self._block(node.orelse)
            return None
        if known.value:
            body = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
            self._dead.forced[node.lineno] = (body, known.reason)
        self._bury(node.orelse if known.value else node.body, known.reason)
        return self._block(node.body if known.value else node.orelse, known.reason)

    def _try(self, node: ast.Try) -> str | None:
        imports = [one for one in node.body if isinstance(one, ast.Import | ast.ImportFrom)]
        failure = self._block(node.body)
        is_optional = bool(imports) and any(self._missing(one) for one in imports)
        if failure:
            self._bury(node.orelse, failure)
        else:
            self._block(node.orelse)
        for handler in node.handlers:
            caught = {name.id for name in ast.walk(handler.type or ast.Pass()) if isinstance(name, ast.Name)}
            if imports and not is_optional and caught and caught <= _IMPORT_ERRORS and self._loaded(node):
                self._bury([handler], "runs only where an installed package is missing")
            else:
                self._block(handler.body, failure or "" if is_optional else "")
        self._block(node.finalbody)
        return None

    def _loaded(self, node: ast.Try) -> bool:
        """Whether a `try` does nothing but import modules that are there."""
        return all(
            isinstance(one, ast.Import) and all("." not in alias.name for alias in one.names)
            for one in node.body
        )

    def _import(self, node: ast.Import | ast.ImportFrom) -> str | None:
        if missing := self._missing(node):
            is_standard = missing in sys.stdlib_module_names
            return f"needs {missing}, which {'this Python lacks' if is_standard else 'is not installed'}"
        for alias in node.names:
            name = alias.asname or alias.name
            if isinstance(node, ast.Import):
                self._aliases[name] = alias.name
            elif self._function is None:
                module = "." * node.level + (node.module or "")
                self._aliases[name] = f"{module}.{alias.name}"
                if alias.name.isupper():
                    self._bind(name, self._guards.imported(self._path, module, alias.name))
        return None

    def _missing(self, node: ast.Import | ast.ImportFrom) -> str | None:
        if self._extends_path:
            return None
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        else:
            modules = [node.module] if node.module and not node.level else []
        packages = (module.partition(".")[0] for module in modules)
        return next((package for package in packages if self._guards.is_missing(package)), None)

    def _bury(self, nodes: Sequence[ast.stmt | ast.ExceptHandler], reason: str) -> None:
        if nodes:
            first = (getattr(nodes[0], "decorator_list", None) or nodes)[0].lineno
            self._dead.lines.update(dict.fromkeys(range(first, (nodes[-1].end_lineno or 0) + 1), reason))

    def _value(self, node: ast.expr) -> Known | None:
        try:
            return self._evaluate(node)
        except (TypeError, LookupError, AttributeError):
            return None

    def _evaluate(self, node: ast.expr) -> Known | None:
        match node:
            case ast.Constant(value):
                return Known(value, "")
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.UnaryOp(ast.Not(), operand):
                return self._apply(operator.not_, operand)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return self._apply(lambda *values: values, *items)
            case ast.Compare(left, [comparison], [right]):
                return self._apply(_COMPARISONS[type(comparison)], left, right)
            case ast.Subscript(value, ast.Slice(None, ast.expr() as upper, None)):
                return self._apply(lambda items, end: items[:end], value, upper)
            case ast.Subscript(value, position):
                return self._apply(operator.getitem, value, position)
            case ast.Call(ast.Attribute(value, "startswith" | "endswith" | "lower" as method), arguments, []):
                return self._apply(getattr(str, method), value, *arguments)
            case ast.Call(function, [], []):
                return self._apply(operator.call, function)
            case ast.BoolOp(kind, operands):
                values = [self._value(operand) for operand in operands]
                decisive = [one for one in values if one and bool(one.value) is isinstance(kind, ast.Or)]
                if decisive:
                    return Known(isinstance(kind, ast.Or), decisive[0].reason)
                return values[-1] if all(values) else None
        return None

    def _apply(self, function: Callable[..., Any], *operands: ast.expr) -> Known | None:
        known = []
        for operand in operands:
            if (one := self._evaluate(operand)) is None:
                return None
            known.append(one)
        reason = next((one.reason for one in known if one.reason), "")
        return Known(function(*(one.value for one in known)), reason)

    def _named(self, node: ast.Name | ast.Attribute) -> Known | None:
        attributes: list[str] = []
        base: ast.expr = node
        while isinstance(base, ast.Attribute):
            attributes.insert(0, base.attr)
            base = base.value
        if not isinstance(base, ast.Name):
            return None
        known = self._dead.names.get(base.id) if not attributes else None
        dotted = ".".join([self._aliases.get(base.id, base.id), *attributes])
        if dotted in ("sys.version_info.major", "sys.version_info.minor"):
            known = Known(getattr(sys.version_info, attributes[-1]), _OTHER_PYTHON)
        known = known or _FACTS.get(dotted)
        return known if known and not self._is_local(base.id) else None

    def _is_local(self, name: str) -> bool:
        if self._function is None:
            return False
        if self._local is None:
            self._local = {
                node.arg if isinstance(node, ast.arg) else node.id
                for node in ast.walk(self._function)
                if isinstance(node, ast.arg)
                or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
            }
        return name in self._local
