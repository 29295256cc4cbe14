"""Whether code could delete, overwrite, start or send anything, on any of its paths."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.rescue.patches import spelled_out
from pytest_llmgen._python.source.imports import absolute, package_of
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import called_name

_HARMFUL_FUNCTIONS = re.compile(
    r"os\.(remove\w*|renames?|replace|system|popen|kill\w*|fork\w*|exec\w+|\w*spawn\w*|truncate|link|symlink)"
    r"|shutil\.(copy\w*|move|rmtree|\w+_archive)"
    r"|(subprocess|multiprocessing|smtplib|ftplib|requests|httpx|aiohttp|urllib3|http\.client|socket"
    r"|webbrowser|shelve|dbm|boto3|redis|paramiko|send2trash)(\.\w+)+"
)
_HARMLESS_FUNCTIONS = re.compile(r".*(Error|Exception|Timeout|\.cpu_count|\.gethostname|\.[A-Z_]{3,})")
# Methods by name alone, since the type of their object is not known.
_HARMFUL_METHODS = re.compile(
    r"unlink|rmdir|rmtree|rename|write_text|write_bytes|touch|mkdir|makedirs|chmod|chown|\w+link_to"
    r"|extractall|urlopen|urlretrieve|connect|open_connection|create_subprocess_\w+|send\w*|post|publish"
    r"|upload\w*|to_(csv|excel|parquet|pickle)|savefig|\w*FileHandler"
)


@dataclass(frozen=True)
class _Code:
    harmful: str | None
    """Its first harmful call."""
    functions: tuple[str, ...]
    """The plain names that may stand for functions that it calls."""
    methods: tuple[str, ...]


class Hazards:
    def __init__(self, index: SourceIndex) -> None:
        self._index = index
        self._of_function = cache(lambda function: self._read(function.path, index.node(function)))

    def in_functions(self, functions: Iterable[Function]) -> str | None:
        """A harmful call in them, or in any that they may call. Callees are matched by name."""
        return self._search([self._of_function(function) for function in functions], follow_methods=True)

    def on_import(self, deciding: Mapping[str, Collection[int]]) -> dict[str, str]:
        """The modules that a test must not import, each with the call that it might then make.

        `deciding` has, by module, the lines that depend on something outside while it is imported.
        """
        unsafe = {}
        for module in sorted(deciding.keys() & self._index.modules.keys()):
            path = self._index.modules[module]
            parts = [
                self._read(path, node)
                for node in _statements(self._index.tree(path).body)
                if any(node.lineno <= line <= (node.end_lineno or 0) for line in deciding[module])
            ]
            # By name alone, the methods that an app's set-up calls would lead to all of the app.
            if harmful := self._search(parts, follow_methods=False):
                unsafe[module] = harmful
        pending = list(unsafe)
        for module in pending:
            for importer in self._importers(module):
                if importer not in unsafe:
                    unsafe[importer] = unsafe[module]
                    pending.append(importer)
        return unsafe

    def _search(self, pending: list[_Code], *, follow_methods: bool) -> str | None:
        seen: set[str] = set()
        for code in pending:
            if code.harmful:
                return code.harmful
            for name in (*code.functions, *(code.methods if follow_methods else ())):
                if name not in seen:
                    seen.add(name)
                    pending += map(self._of_function, self._by_name.get(name, ()))
        return None

    def _read(self, path: str, code: ast.AST) -> _Code:
        imported = imported_names(ast.walk(self._index.tree(path)))
        nodes = list(_without_hints(code))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        # `@router.post(...)` and `@signal.connect(...)` register a function, and send nothing.
        decorators = {each for node in nodes for each in getattr(node, "decorator_list", ())}
        harmful = [called_name(call) for call in calls if _is_harmful(call) and call not in decorators]
        # Not only calls: `map(os.remove, paths)` deletes too.
        for name in (
            spelled_out(node, imported) for node in nodes if isinstance(node, ast.Name | ast.Attribute)
        ):
            if _HARMFUL_FUNCTIONS.fullmatch(name) and not _HARMLESS_FUNCTIONS.fullmatch(name):
                harmful.append(name)
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        functions = {imported.get(name, name).rpartition(".")[2] for name in names}
        methods = {called_name(call) for call in calls}
        return _Code(min(harmful, default=None), tuple(sorted(functions)), tuple(sorted(methods)))

    def _importers(self, module: str) -> Iterator[str]:
        for name, path in self._index.modules.items():
            mentions = module.rpartition(".")[2] in self._index.text(path)
            if name.startswith(f"{module}.") or (mentions and module in self._imports(name, path)):
                yield name

    def _imports(self, module: str, path: str) -> set[str]:
        names = set()
        for node in ast.walk(self._index.tree(path)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = absolute(node, package_of(module, path))
                names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
        return names

    @cached_property
    def _by_name(self) -> dict[str, list[Function]]:
        functions = defaultdict(list)
        for function in self._index.functions.values():
            *owners, name = function.qualname.split(".")
            functions[owners[-1] if owners and name in CONSTRUCTORS else name].append(function)
        return functions


def _statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of a module, with each class taken apart."""
    for node in block:
        if isinstance(node, ast.ClassDef):
            yield from _statements(node.body)
        elif not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)):
            yield node


def _without_hints(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    hints = (getattr(node, "annotation", None), node.returns if isinstance(node, TestDef) else None)
    for child in ast.iter_child_nodes(node):
        if child not in hints:
            yield from _without_hints(child)


def _is_harmful(call: ast.Call) -> bool:
    if called_name(call) != "open":
        return _HARMFUL_METHODS.fullmatch(called_name(call)) is not None
    is_builtin = isinstance(call.func, ast.Name)
    modes = [*call.args[is_builtin:2], *(keyword.value for keyword in call.keywords if keyword.arg == "mode")]
    if is_builtin and not all(isinstance(mode, ast.Constant) for mode in modes):
        return True
    return any(re.fullmatch(r"'[rbt]*[wax+][bt+]*(:\w+)?'|.*os\.O_.*", ast.unparse(mode)) for mode in modes)
