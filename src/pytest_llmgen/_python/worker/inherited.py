"""The globals that hold an answer from outside, because their module asked while it was imported.

`Outside` knows the lines that asked. From there the source tells which names were bound, and which others
were computed from those, in the same module or through an import.
"""

import ast
import functools
import linecache
import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from importlib.util import resolve_name
from types import FunctionType
from typing import Any

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.source.syntax import called_name, root_name
from pytest_llmgen._sandbox.consults import Consult, Kind
from pytest_llmgen._sandbox.outside import Outside

# Nothing can stand in for these built-ins, so they are found in the source.
_CLOCK_CALLS = r"now|utcnow|today|time|time_ns|localtime|gmtime|uuid1|uuid4|urandom|token_\w+|getrandbits"
_CLOCK = re.compile(rf"\b({_CLOCK_CALLS})\(")
_DATA = (str, bytes, bool, int, float, list, tuple, dict, set, type(None))
_VERSION = re.compile(r"\b(version_info|hexversion|python_version(_tuple)?|sys\.version)\b")


@functools.cache
def inherited_globals() -> "Inherited":
    """One for the worker. Update it before the fork, and every trial inherits the work."""
    return Inherited(Outside.installed())


class Inherited:
    def __init__(self, outside: Outside) -> None:
        self._outside = outside
        self._texts: dict[str, str] = {}
        self._trees: dict[str, ast.Module] = {}
        self._by_file: dict[str, str] = {}
        self._known: set[str] = set()
        self._last_seen = (0, "")
        self.globals: dict[str, dict[str, set[Consult]]] = defaultdict(dict)
        """By module and name. A class attribute is under its own name, and a default under its function's."""
        self.deciding: dict[str, set[int]] = defaultdict(set)
        """By module: the lines whose effect on import depends on the outside."""
        self.by_version: dict[tuple[str, str], ast.expr] = {}
        """The globals that are computed from Python's version, by module and name, in order."""

    def update(self) -> None:
        """Take in the modules that were imported since."""
        # A new module comes last. Reading every name would copy most pages of a forked process.
        if self._last_seen == (last := (len(sys.modules), next(reversed(sys.modules)))):
            return
        self._last_seen = last
        new = [name for name in sys.modules if name not in self._known]
        self._known.update(new)
        files = {name: _attribute(name, "__file__") for name in new}
        ours = {name: file for name, file in files.items() if file and self._outside.askers.is_project(file)}
        self._by_file |= {os.path.realpath(file): name for name, file in ours.items()}
        self._texts |= {name: "".join(linecache.getlines(file)) for name, file in ours.items()}
        for module, is_decoy in self._outside.substitute.modules.items():
            if module in ours:
                held = Consult(Kind.PRIVATE_FILE, module, answer="" if is_decoy else "read", is_private=True)
                self.globals[module] |= {name: {held} for name in _settings_in(vars(sys.modules[module]))}
        for module in ours:
            self._find_by_version(module)
        # A name that one module has gained may be imported by another.
        size = None
        while ours and size != (size := self._size()):
            names = {name for held in self.globals.values() for name in held}
            for module in ours:
                text = self._texts[module]
                if (
                    module in self._outside.at_import
                    or _CLOCK.search(text)
                    or names & set(re.findall(r"\w+", text))
                ):
                    self._follow(module, self._tree(module).body, set())

    @property
    def modules(self) -> Collection[str]:
        """The project's, as far as they are imported."""
        return self._texts.keys()

    def module_of(self, real_path: str) -> str | None:
        return self._by_file.get(real_path)

    def of(self, module: str, node: ast.AST) -> set[Consult]:
        """What a name or an attribute in this module may hold."""
        if isinstance(node, ast.Name):
            return self.globals[module].get(node.id, set())
        if not isinstance(node, ast.Attribute):
            return set()
        holder = _attribute(module, node.value.id) if isinstance(node.value, ast.Name) else None
        if type(holder) is type(sys):
            return self.globals[holder.__name__].get(node.attr, set())
        # As in `settings.DEBUG` and `self.DEBUG`, where only the name leads back to the module.
        candidates = list(self.globals.values()) if node.attr.isupper() else [self.globals[module]]
        return {consult for names in candidates for consult in names.get(node.attr, ())}

    def _size(self) -> int:
        return sum(len(consults) for names in self.globals.values() for consults in names.values())

    def _tree(self, module: str) -> ast.Module:
        if module not in self._trees:
            try:
                self._trees[module] = parse(self._texts[module])
            except Unreadable:
                self._trees[module] = ast.Module([], [])
        return self._trees[module]

    def _follow(self, module: str, block: list[ast.stmt], deciding: set[Consult]) -> None:
        """`deciding` is what the conditions around the block depend on."""
        for node in block:
            if isinstance(node, ast.ImportFrom):
                self._import(module, node)
            elif isinstance(node, TestDef):
                defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
                self._bind(module, [node.name], self._sources(module, *defaults))
                stored = [
                    name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names
                ]
                if asked := self._asked(module, node):
                    self._bind(module, stored, asked)
                    self.deciding[module].add(node.lineno)
            elif blocks := _blocks(node):
                heads = [
                    each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr | ast.withitem)
                ]
                inner = deciding | self._sources(module, *heads)
                self._bind(module, [name for head in heads for name in _changed(head)], inner)
                if isinstance(node, ast.Try):  # whether the body fails decides what the handlers bind
                    inner |= self._asked(module, node)
                if inner and not isinstance(node, ast.ClassDef):
                    self.deciding[module].add(node.lineno)
                for each in blocks:
                    self._follow(module, each, inner)
            else:
                sources = self._sources(module, node)
                self._bind(module, list(_changed(node)), deciding | sources)
                if sources:
                    self.deciding[module].add(node.lineno)

    def _import(self, module: str, node: ast.ImportFrom) -> None:
        try:
            source = resolve_name("." * node.level + (node.module or ""), _attribute(module, "__package__"))
        except ImportError:
            return
        held = dict(self.globals[source])
        for alias in node.names:
            for name in held if alias.name == "*" else held.keys() & {alias.name}:
                self._bind(module, [alias.asname or name], held[name])

    def _sources(self, module: str, *parts: ast.AST) -> set[Consult]:
        found: set[Consult] = set()
        for node in (node for part in parts for node in _run_at_once(part)):
            found |= self.of(module, node) | self._asked(module, node)
            if isinstance(node, ast.Call) and self._reads_the_clock(module, node):
                found.add(Consult(Kind.CLOCK))
        return found

    def _reads_the_clock(self, module: str, call: ast.Call) -> bool:
        """Itself, or as a call of one of the module's functions."""
        name = called_name(call)
        if _CLOCK.fullmatch(f"{name}(") and not (name == "time" and (call.args or call.keywords)):
            return True
        helpers = (
            each for each in self._tree(module).body if isinstance(each, TestDef) and each.name == name
        )
        calls = (node for helper in helpers for step in helper.body for node in _run_at_once(step))
        return any(isinstance(node, ast.Call) and _CLOCK.fullmatch(f"{called_name(node)}(") for node in calls)

    def _asked(self, module: str, node: ast.AST) -> set[Consult]:
        first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
        lines = self._outside.at_import.get(module, {})
        return {consult for line, consults in lines.items() if first <= line <= last for consult in consults}

    def _bind(self, module: str, names: list[str], consults: set[Consult]) -> None:
        for name in names if consults else ():
            if type(_attribute(module, name)) is not type(
                sys
            ):  # `os.environ[...] = ...` does not change `os`
                self.globals[module][name] = self.globals[module].get(name, set()) | consults

    def _find_by_version(self, module: str) -> None:
        for node in self._tree(module).body if _VERSION.search(self._texts[module]) else ():
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), value=ast.expr() as value
                ):
                    earlier = (each.id for each in ast.walk(value) if isinstance(each, ast.Name))
                    if _VERSION.search(ast.unparse(value)) or any(
                        (module, n) in self.by_version for n in earlier
                    ):
                        self.by_version[module, name] = value


def _attribute(module: str, name: str) -> Any:
    """Without waking a lazy module."""
    found = sys.modules.get(module)
    return vars(found).get(name) if type(found) is type(sys) else None


def _settings_in(namespace: Mapping[str, Any]) -> Iterator[str]:
    """A private module's data and functions, and its classes' constants. Generated classes are public."""
    for name, value in namespace.items():
        if issubclass(type(value), type) and value.__module__ == namespace["__name__"]:
            yield from (each for each, held in vars(value).items() if each.isupper() and type(held) in _DATA)
        is_function = type(value) is FunctionType and value.__globals__ is namespace
        if is_function or (type(value) in _DATA and (name == "__version__" or not name.startswith("__"))):
            yield name


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    holders = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = (getattr(holder, part, None) for holder in holders for part in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block]


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Without the bodies of lambdas and functions, which run later."""
    yield node
    if not isinstance(node, ast.Lambda | TestDef):
        for child in ast.iter_child_nodes(node):
            yield from _run_at_once(child)


def _changed(node: ast.AST) -> Iterator[str]:
    """The names that it binds, or whose objects it alters, as in `config.read(path)`."""
    if (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and isinstance(node.value.func, ast.Attribute)
    ):
        yield root_name(node.value.func)
    for each in _run_at_once(node):
        if isinstance(each, ast.Name | ast.Attribute | ast.Subscript) and isinstance(each.ctx, ast.Store):
            yield root_name(each)
