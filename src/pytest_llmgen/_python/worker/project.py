"""The project's code as a worker has it loaded: its goals, and its functions, whose code can be swapped."""

import __future__

import ast
import copy
import functools
import gc
import importlib
import itertools
import mmap
import os
import platform
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import stat  # bound now, because tests patch it
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import coverage
from coverage.python import PythonFileReporter

from pytest_llmgen._core.records import Goal
from pytest_llmgen._core.secrets.credentials import held_credentials
from pytest_llmgen._core.secrets.files import is_installed
from pytest_llmgen._python.prove.mistakes import guards_of
from pytest_llmgen._python.prove.mutants import Mutant, line_of, mutants_of
from pytest_llmgen._python.prove.steps import substitute
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.rewritten import Flow
from pytest_llmgen._python.source.syntax import Definition, FunctionNode, children, start_line
from pytest_llmgen._python.worker.reads import Reads
from pytest_llmgen._python.worker.wrappers import Layer, Wrappers

Arcs = Mapping[str, set[tuple[int, int]]]
Patch = tuple[tuple[FunctionType, CodeType], ...]
"""Live functions, each with the code to give it."""

_PYTHON_AND_WE = (f"{Path(os.__file__).parent}{os.sep}", f"{Path(__file__).parents[2]}{os.sep}")


@dataclass(frozen=True)
class Subject:
    """What is under test."""

    files: tuple[tuple[str, str], ...]
    """Real absolute path, and the path that goals use."""
    modules: tuple[str, ...]
    """Those that are safe to import."""
    packages: frozenset[str]
    """The project's top-level names."""
    test_prefix: str


class _Paths(dict[str, str | None]):
    """Goal paths by `co_filename`; None for code that is not under test."""

    def __init__(self, files: Iterable[tuple[str, str]]) -> None:
        super().__init__(files)
        self._inodes = set(map(_inode, self))

    def __missing__(self, filename: str) -> str | None:
        # Hundreds of libraries' files come by, and resolving one costs a system call for each folder.
        may_be_ours = _inode(filename) in self._inodes
        self[filename] = path = self.get(os.path.realpath(filename)) if may_be_ours else None
        return path


def _inode(filename: str) -> int | None:
    try:
        return stat(filename).st_ino
    except (OSError, ValueError):
        return None


@functools.cache
def load(subject: Subject) -> "Project":
    return Project(subject)


class Project:
    """Lives in the warm worker, so that every fork inherits what it has parsed and compiled."""

    def __init__(self, subject: Subject) -> None:
        self.packages = subject.packages
        self.paths = _Paths(subject.files)
        self._filenames = {path: filename for filename, path in subject.files}
        self._files: dict[str, _File] = {}
        self._live: dict[tuple[str, str], list[FunctionType]] = defaultdict(list)
        self._cache_clearers: list[Callable[[], None]] = []
        self._patches: dict[Goal, Patch] = {}
        self._layers: dict[Place, list[Layer]] = defaultdict(list)
        self.decorator_at: dict[int, Place] = {}
        """By the id of a wrapper's code: the decorator that made it, whose line a call of it reaches."""
        self.wrapper_names: set[str] = set()
        """The qualified names of those codes."""
        # A byte for each file, shared with the trials. One that had to parse a file sets it.
        self._numbers = {path: number for number, path in enumerate(self._filenames)}
        self._wanted = mmap.mmap(-1, len(self._numbers) + 1)
        with warnings.catch_warnings(action="ignore"):
            for module in subject.modules:
                importlib.import_module(module)
        self.credentials = held_credentials(self.packages)
        platform.node()  # cached from now on, and each watched run needs it
        self._find_live_functions()
        self.bystanders = self._find_bystanders()
        """The `__file__` of modules in which a tracer has nothing to see."""

    def _find_bystanders(self) -> frozenset[object]:
        modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
        files = {file for module in modules if type(file := vars(module).get("__file__")) is str}
        files -= {each.wrapper.__globals__.get("__file__") for some in self._layers.values() for each in some}
        # Not every other file: a conftest may execute a script of the project among its own globals.
        libraries = (file for file in files if is_installed(file) or file.startswith(_PYTHON_AND_WE))
        return frozenset(file for file in libraries if self.paths[file] is None)

    def _find_live_functions(self) -> None:
        gc.unfreeze()
        cached = type(functools.cache(len))
        functions = []
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                functions.append(thing)
                if key := self._key(thing.__code__):
                    self._live[key].append(thing)
            elif type(thing) is cached and self.owns(getattr(thing, "__module__", None)):
                self._cache_clearers.append(thing.cache_clear)
        self._find_layers(Wrappers(functions))
        gc.freeze()

    def adopt_closures(self) -> None:
        """Call it after collecting: a table of parameters may hold functions that the project has made."""
        # All that the worker had is frozen, and so is not listed.
        for thing in gc.get_objects():
            key = self._key(thing.__code__) if type(thing) is FunctionType else None
            if key and thing not in self._live[key]:
                self._live[key].append(thing)
                self._patches.clear()

    def _find_layers(self, wrappers: Wrappers) -> None:
        # Not `self.file`, whose analysis costs too much to run on each file that has a wrapped function.
        decorated = functools.cache(lambda path: _decorated(_parse(self._filenames[path])))
        for (path, _), functions in self._live.items():
            for function in filter(wrappers.is_wrapped, functions):
                node = decorated(path).get(function.__code__.co_firstlineno)
                if node is None or node.name != function.__code__.co_name:
                    continue
                for decorator, layer in wrappers.by_decorator(function, guards_of(node)).items():
                    place = Place(path, decorator.lineno)
                    self._layers[place].append(layer)
                    # The wrappers of one decorator share their code. With a copy each, a frame tells which.
                    layer.wrapper.__code__ = code = layer.wrapper.__code__.replace()
                    self.decorator_at[id(code)] = place
                    self.wrapper_names.add(code.co_qualname)

    def _key(self, code: CodeType) -> tuple[str, str] | None:
        path = self.paths[code.co_filename]
        return None if path is None else (path, code.co_name)

    def _functions_of(self, code: CodeType) -> list[FunctionType]:
        """The live ones. One that a decorator has recompiled starts at its `def`, not at the decorator."""
        key = self._key(code)
        if key is None or key not in self._live:
            return []
        first_lines = self.file(key[0]).flow.first_lines

        def start(code: CodeType) -> int:
            return first_lines.get(code.co_firstlineno, code.co_firstlineno)

        return [function for function in self._live[key] if start(function.__code__) == start(code)]

    def owns(self, module: object) -> bool:
        return isinstance(module, str) and module.partition(".")[0] in self.packages

    def function_of(self, code: CodeType) -> FunctionType | None:
        named = self._live.get(self._key(code) or ("", ""), ())
        return next((each for each in named if each.__code__.co_firstlineno == code.co_firstlineno), None)

    def clear_caches(self) -> None:
        """A cached result would hide a line from the tracer, and a mutant from the test."""
        for clear in self._cache_clearers:
            clear()

    def file(self, path: str) -> "_File":
        if path not in self._files:
            self._files[path] = _File(self._filenames[path], path)
            self._wanted[self._numbers[path]] = 1
        return self._files[path]

    def parse_wanted_files(self) -> None:
        """Before the fork: those that an earlier trial had to parse for itself."""
        wanted = self._wanted[:]
        if wanted.count(1) > len(self._files):
            for path in itertools.compress(self._filenames, wanted):
                self.file(path)

    def goals(self, arcs: Arcs) -> frozenset[Goal]:
        reached = set()
        for path, raw in arcs.items():
            lines, jumps = self.file(path).flow.ran(raw)
            reached |= {Place(path, line).goal for line in lines}
            reached |= {Place(path, *arc).goal for arc in jumps if arc[0] > 0}
        return frozenset(reached)

    def mutant_patch(self, goal: Goal) -> Patch:
        """Empty where the mutant cannot be put in place."""
        if goal not in self._patches:
            self._patches[goal] = self._mutant_patch(goal)
        return self._patches[goal]

    def _mutant_patch(self, goal: Goal) -> Patch:
        place = line_of(goal)
        file = self.file(place.path)
        mutant = file.mutants_at(place.line).get(goal)
        if mutant is None:
            return ()
        bypasses = ((layer.wrapper, layer.bypass()) for layer in self._layers.get(place, ()))
        patch = tuple((wrapper, code) for wrapper, code in bypasses if code)
        functions = [scope for scope in file.scopes(place.line) if isinstance(scope, FunctionNode)]
        if not functions:
            return patch  # a decorator that ran on import, and will not run again
        body = functions[-1].body
        substitute(mutant.parent, mutant.original, mutant.replacement)
        body.append(_mention_of_lost_names(mutant, body[-1]))
        try:
            return self.patch(place.path, file.outermost(place.line)) + patch
        finally:
            body.pop()
            substitute(mutant.parent, mutant.replacement, mutant.original)

    def patch(self, path: str, shell: ast.stmt) -> Patch:
        """Compile a changed copy of `_File.outermost`, and pair its code with the live functions."""
        file = self.file(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                module = compile(
                    ast.Module([shell], []), file.filename, "exec", file.flags, dont_inherit=True
                )
        except SyntaxError:
            return ()
        return tuple(
            (function, code)
            for code in _nested_code(module)
            if not code.co_name.startswith("<")  # lambdas on one line cannot be told apart
            for function in self._functions_of(code)
            if function.__code__.co_freevars == code.co_freevars
        )

    @contextmanager
    def patched(self, patch: Patch) -> Iterator[None]:
        originals = [(function, function.__code__) for function, _ in patch]
        for function, code in patch:
            function.__code__ = code
        try:
            yield
        finally:
            for function, code in originals:
                function.__code__ = code


class _File:
    def __init__(self, filename: str, path: str) -> None:
        self.filename, self.path = filename, path
        self._mutants: dict[ast.AST, dict[Goal, Mutant]] = {}
        self._tree = _parse(filename)
        with warnings.catch_warnings(action="ignore"):
            self.reporter = PythonFileReporter(filename, _idle_coverage())
            self.reporter.arcs()
        self.flow = Flow(self.reporter, self._tree)
        self._scopes: dict[int, tuple[Definition, ...]] = {}
        self.reads: dict[FunctionNode, Reads] = {}
        self._index(self._tree, ())
        postponed = any(
            isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in self._tree.body
        )
        self.flags = __future__.annotations.compiler_flag if postponed else 0

    def scopes(self, line: int) -> tuple[Definition, ...]:
        """The definitions whose bodies hold the line, outermost first."""
        return self._scopes.get(line, ())

    def _index(self, node: ast.AST, around: tuple[Definition, ...]) -> None:
        if isinstance(node, Definition):
            around = (*around, node)
            self._scopes |= dict.fromkeys(range(start_line(node.body[0]), (node.end_lineno or 0) + 1), around)
        if isinstance(node, FunctionNode):
            self.reads[node] = Reads(node)
        for child in children(node):
            if not isinstance(child, ast.expr):
                self._index(child, around)

    def outermost(self, line: int) -> ast.stmt:
        """The outermost function at the line, alone in its classes, which give it `super()` and mangling."""
        scopes = self.scopes(line)
        depth = next(depth for depth, scope in enumerate(scopes) if isinstance(scope, FunctionNode))
        shell: ast.stmt = scopes[depth]
        for scope in reversed(scopes[:depth]):
            outer = copy.copy(scope)
            outer.body = [shell]
            shell = outer
        return shell

    def mutants_at(self, line: int) -> dict[Goal, Mutant]:
        """Those of the function that the line decorates or is in."""
        holders = [scope for scope in self.scopes(line) if isinstance(scope, FunctionNode)]
        function = self._decorated.get(line) or (holders[-1] if holders else None)
        if function is None:
            return {}
        if function not in self._mutants:
            self._mutants[function] = {mutant.id: mutant for mutant in mutants_of(function, self.path)}
        return self._mutants[function]

    @functools.cached_property
    def _decorated(self) -> dict[int, FunctionNode]:
        return _decorated(self._tree)


def _mention_of_lost_names(mutant: Mutant, place: ast.stmt) -> ast.stmt:
    """It never runs. A live closure takes only code with the same free variables as its own."""
    before, after = (
        {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        for node in (mutant.original, mutant.replacement)
    )
    names = ast.Tuple([ast.Name(name, ast.Load()) for name in sorted(before - after)], ast.Load())
    mention = ast.If(ast.Constant(False), [ast.Expr(names)], [])
    return ast.fix_missing_locations(ast.copy_location(mention, place))


def _parse(filename: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"), open(filename, "rb") as stream:
        return ast.parse(stream.read())


def _decorated(tree: ast.Module) -> dict[int, FunctionNode]:
    """By the line of each of its decorators."""
    functions = (node for node in ast.walk(tree) if isinstance(node, FunctionNode))
    return {decorator.lineno: function for function in functions for decorator in function.decorator_list}


@functools.cache
def _idle_coverage() -> coverage.Coverage:
    return coverage.Coverage(data_file=None, config_file=False)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_code(constant)
