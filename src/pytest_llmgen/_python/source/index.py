"""The project's source files and the functions in them."""

import ast
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from coverage.files import GlobMatcher

from pytest_llmgen._core.records import Problem
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._python.source.exports import Exports, Name, is_private
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.layout import import_root, module_name, source_files
from pytest_llmgen._python.source.outline import MAX_NESTING, Definition, Outline, TooDeep, outline
from pytest_llmgen._python.source.parsing import Unreadable, check_compiles, parse, read_source
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, start_line

_Kind = Literal["function", "method", "classmethod", "staticmethod", "property", "setter", "nested"]

_COMPILED_AT_ONCE = 1_500_000
"""tree-sitter accepts syntax that the interpreter may not. Compiling more bytes than this would take over
half a second, so a larger project's files are only compiled when their gaps are counted."""
_CACHED_TREES = 64
"""A syntax tree takes some 40 times the memory of its source."""
_PROPERTIES = frozenset({"property", "cached_property", "abstractproperty", "hybrid_property"})
CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})


class SourceIndex:
    """Safe to share between threads."""

    def __init__(
        self, root: Path, sources: Sequence[Path], omit: Sequence[str] = (), own_folders: Sequence[Path] = ()
    ) -> None:
        """Files that git ignores are left out, except in `own_folders`, where we have written them."""
        self.root = root
        self.private = PrivateFiles(root, own_folders)
        self._lock = threading.RLock()
        self._problems: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._outlines: dict[str, Outline] = {}
        self._module_names: dict[str, str] = {}
        self._definitions: dict[str, Definition] = {}
        self._owners: dict[str, list[Function | None]] = {}
        self._users: dict[str, list[Function]] | None = None
        self._parsed = lru_cache(_CACHED_TREES)(self._parse)

        found = _find_files(root, sources, omit)
        for path in [path for path, file in found.items() if file in self.private]:
            del found[path]
            # Settings and build output are no one's to test. A repository of its own may well be.
            if any(_is_ignored_repository(root / folder, self.private) for folder in Path(path).parents):
                self.add_problem(path, "is ignored by git, so it is not read")
        compile_all = sum(os.path.getsize(file) for file in found.values()) <= _COMPILED_AT_ONCE
        roots: dict[Path, Path] = {}
        modules: dict[str, str] = {}
        for path, file in found.items():
            if self._read(path, file, compile_it=compile_all):
                if file.parent not in roots:
                    roots[file.parent] = import_root(file, root)
                name = module_name(file, roots[file.parent])
                self._claim(name, path, modules)

        self.files: tuple[str, ...] = tuple(self._module_names)
        self.modules: Mapping[str, str] = modules
        self.import_roots: tuple[Path, ...] = tuple(sorted(set(roots.values())))
        self._exports = Exports({name: self._outlines[path] for name, path in modules.items()}, modules)
        self._by_file = {path: tuple(self._functions_of(path)) for path in self.files}
        self.functions: Mapping[str, Function] = {
            function.name: function for functions in self._by_file.values() for function in functions
        }

    def _read(self, path: str, file: Path, *, compile_it: bool) -> bool:
        try:
            text = read_source(file)
            if compile_it:
                check_compiles(text)
            found = outline(text.encode())
            if found.has_error:
                nodes = _function_nodes(parse(text))
                found.definitions = [one for one in found.definitions if (one.first_line, one.name) in nodes]
        except Unreadable as error:
            self.add_problem(path, str(error))
        except TooDeep:
            self.add_problem(path, f"has blocks nested more than {MAX_NESTING} deep")
        else:
            self._texts[path], self._outlines[path] = text, found
        return path in self._texts

    def _claim(self, name: str, path: str, modules: dict[str, str]) -> None:
        if rival := modules.get(name):
            if path != rival.removesuffix(".py") + "/__init__.py":
                self.add_problem(path, f"has the same module name, {name}, as {rival}")
                return
            del self._module_names[rival]
            self.add_problem(rival, f"is hidden by the package {name}")
        modules[name] = path
        self._module_names[path] = name

    def _functions_of(self, path: str) -> Iterator[Function]:
        module = self._module_names[path]
        definitions = self._outlines[path].definitions
        for definition, label in zip(definitions, _unique_labels(definitions), strict=True):
            kind = _kind(definition)
            top, _, rest = (qualname := _qualname(definition)).partition(".")
            private = kind == "nested" or is_private(rest) or self._exports.public(module, top) is None
            name = f"{module}:{label}"
            self._definitions[name] = definition
            yield Function(
                name=name,
                module=module,
                qualname=qualname,
                path=path,
                first_line=definition.first_line,
                last_line=definition.last_line,
                kind=kind,
                is_async=definition.is_async,
                private=private,
                fingerprint=definition.fingerprint,
            )

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Read it after the gaps: counting those can find more."""
        with self._lock:
            return tuple(Problem(*entry) for entry in sorted(self._problems.items()))

    def add_problem(self, path: str, message: str) -> None:
        with self._lock:
            self._problems.setdefault(path, message)

    def module_of(self, path: str) -> str:
        return self._module_names[path]

    def in_file(self, path: str) -> tuple[Function, ...]:
        return self._by_file.get(path, ())

    def at(self, path: str, line: int) -> Function | None:
        """The innermost function whose body holds the line."""
        owners = self._owners.get(path)
        if owners is None:
            functions = self.in_file(path)
            owners = [None] * (max((function.last_line for function in functions), default=0) + 1)
            for function in functions:
                start, end = self._definitions[function.name].body_line, function.last_line + 1
                owners[start:end] = [function] * (end - start)
            self._owners[path] = owners
        return owners[line] if 0 < line < len(owners) else None

    def text(self, path: str) -> str:
        return self._texts[path]

    def outline(self, path: str) -> Outline:
        return self._outlines[path]

    def definition(self, function: Function) -> Definition:
        return self._definitions[function.name]

    def tree(self, path: str) -> ast.Module:
        """Shared between callers: copy it before changing it."""
        with self._lock:
            return self._parsed(path)[0]

    def node(self, function: Function) -> FunctionNode:
        """Shared between callers: copy it before changing it."""
        with self._lock:
            return self._parsed(function.path)[1][function.first_line, self.definition(function).name]

    def _parse(self, path: str) -> tuple[ast.Module, dict[tuple[int, str], FunctionNode]]:
        tree = parse(self._texts[path])
        return tree, _function_nodes(tree, self._texts[path])

    def docstring(self, function: Function) -> str:
        return ast.get_docstring(self.node(function)) or ""

    def public_import(self, function: Function) -> Name:
        """The module and the top-level name by which a test gets at the function."""
        return self.public_name(function.module, function.qualname.partition(".")[0])

    def public_name(self, module: str, name: str) -> Name:
        with self._lock:
            return self._exports.public(module, name) or (module, name)

    def origin(self, module: str, name: str) -> Name | None:
        """The project's function or class that a module's top-level name stands for."""
        with self._lock:
            return self._exports.origin(module, name)

    def callers(self, function: Function) -> tuple[Function, ...]:
        """Functions that mention it by name, so they may not call it. For a nested one, its owner."""
        if function.kind == "nested":
            owner = self.at(function.path, function.first_line)
            return (owner,) if owner and owner != function else ()
        *classes, name = function.qualname.split(".")
        if classes and name in CONSTRUCTORS:
            name = classes.pop()
        found = [user for user in self.users_of(name) if user != function]
        if not classes:
            ours = (None, (function.module, name))
            found = [user for user in found if self.origin(user.module, name) in ours]
        elif name.startswith("__"):
            owner_name = ".".join(classes) + "."
            found = [user for user in found if user.path == function.path and owner_name in user.qualname]
        return tuple(sorted(found, key=lambda user: user.name))

    def users_of(self, name: str) -> Sequence[Function]:
        """The functions whose bodies mention a name."""
        with self._lock:
            if self._users is None:
                self._users = defaultdict(list)
                for path, functions in self._by_file.items():
                    lines = self._texts[path].split("\n")
                    for function in functions:
                        body = lines[self.definition(function).body_line - 1 : function.last_line]
                        for used in names_in("\n".join(body)):
                            self._users[used].append(function)
            return self._users.get(name, [])


def _is_ignored_repository(folder: Path, private: PrivateFiles) -> bool:
    return folder in private and (folder / ".git").exists()


def _find_files(root: Path, sources: Sequence[Path], omit: Sequence[str]) -> dict[str, Path]:
    anchored = [
        pattern if pattern.startswith(("*", "?")) else os.path.realpath(root / pattern) for pattern in omit
    ]
    omitted = GlobMatcher([*omit, *anchored])
    found = {
        Path(os.path.relpath(file, root)).as_posix(): file
        for source in sources
        for file in source_files(Path(os.path.abspath(root / source)))
        if file.is_file() and not (omit and omitted.match(os.path.realpath(file)))
    }
    return dict(sorted(found.items()))


def _function_nodes(tree: ast.Module, text: str = "") -> dict[tuple[int, str], FunctionNode]:
    """By first line and name."""
    lines = text.split("\n")
    nodes = {}
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend(getattr(node, block, ()))
        if isinstance(node, FunctionNode):
            line = start_line(node)
            # A decorator in parentheses can start below its `@`.
            while text and node.decorator_list and line > 1 and not lines[line - 1].lstrip().startswith("@"):
                line -= 1
            nodes[line, node.name] = node
    return nodes


def _qualname(definition: Definition) -> str:
    return ".".join([*(scope.name for scope in definition.scopes), definition.name])


def _decorator_names(definition: Definition) -> set[str]:
    return {decorator.rpartition(".")[2] for decorator in definition.decorators}


def _kind(definition: Definition) -> _Kind:
    if not definition.scopes:
        return "function"
    if any(scope.bases is None for scope in definition.scopes):
        return "nested"
    decorators = _decorator_names(definition)
    if decorators & {"setter", "deleter"}:
        return "setter"
    if decorators & _PROPERTIES or "getter" in decorators:
        return "property"
    if "staticmethod" in decorators:
        return "staticmethod"
    return "classmethod" if "classmethod" in decorators else "method"


def _unique_labels(definitions: list[Definition]) -> list[str]:
    """`Cart.total.setter` for a setter; `parse#2` for a second definition, overloads counting last."""
    labels = [
        ".".join([_qualname(one), *sorted(_decorator_names(one) & {"setter", "deleter"})])
        for one in definitions
    ]
    seen: Counter[str] = Counter()
    for position in sorted(
        range(len(labels)), key=lambda at: "overload" in _decorator_names(definitions[at])
    ):
        label = labels[position]
        seen[label] += 1
        if seen[label] > 1:
            labels[position] = f"{label}#{seen[label]}"
    return labels
