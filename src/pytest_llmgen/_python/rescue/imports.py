"""Add the imports that a test lacks, and correct those that it has."""

import ast
import re
import sys
from collections.abc import Iterable

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.rescue.environment import Environment, is_installed
from pytest_llmgen._python.rescue.limits import Unfit
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.imports import Home
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import Import, bound_name, dotted, walk

_PLACEHOLDER = re.compile(
    r"(?:your|my|the|some|target|example)_?(?:module|package|file|script|code|project|app|library)\w*"
    r"|module(?:_name|_under_test)?|solution|main|__main__|source|src|"
)
_WELL_KNOWN = {
    "abc": "ABC abstractmethod",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "contextlib": "contextmanager nullcontext redirect_stderr redirect_stdout suppress",
    "copy": "deepcopy",
    "dataclasses": "FrozenInstanceError InitVar MISSING asdict astuple dataclass field fields is_dataclass",
    "datetime": "date timedelta timezone",
    "decimal": "Decimal",
    "enum": "Enum Flag IntEnum auto",
    "fractions": "Fraction",
    "functools": "partial reduce wraps",
    "io": "BytesIO StringIO",
    "json": "JSONDecodeError",
    "pathlib": "Path PurePath PurePosixPath",
    "pytest": "approx fixture raises",
    "tempfile": "NamedTemporaryFile TemporaryDirectory",
    "textwrap": "dedent",
    "types": "MappingProxyType SimpleNamespace",
    "typing": "Any Callable ClassVar Collection Deque Dict FrozenSet Generic Iterable Iterator List Literal "
    "Mapping NamedTuple NewType Optional Protocol Sequence Set Tuple Type TypeVar TypedDict Union",
    "unittest": "mock",
    "unittest.mock": "ANY AsyncMock MagicMock Mock PropertyMock call create_autospec mock_open patch",
    "uuid": "UUID uuid4",
}
_HOMES = {name: Home(module, name) for module, names in _WELL_KNOWN.items() for name in names.split()}
_HOMES |= {"pytest": Home("pytest"), "np": Home("numpy"), "pd": Home("pandas")}
_DATETIME_MODULE = {"date", "datetime", "time", "timedelta", "timezone", "UTC"}
# Importing these does something, and they are more likely the names of forgotten variables.
_NEVER_MEANT = {"antigravity", "this", "code", "token", "test", "site", "parser", "cmd", "numbers"}


def single_imports(node: Import) -> list[Import]:
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]


def import_of(home: Home, name: str) -> Import:
    if home.name:
        return ast.ImportFrom(home.module, [ast.alias(home.name, None if name == home.name else name)], 0)
    return ast.Import([ast.alias(home.module, None if name == home.module else name)])


def imported_names(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """The dotted name that each imported name stands for."""
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {bound_name(alias): f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {
                bound_name(alias): alias.name if alias.asname else bound_name(alias) for alias in node.names
            }
    return names


def is_placeholder(module: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(module.partition(".")[0]))


class Importer:
    """Answers for tests of one function, since its module decides what an unclear name means."""

    def __init__(
        self, project: Project, environment: Environment, function: Function, *, guesses: bool
    ) -> None:
        self._guesses = guesses
        self._project = project
        self._environment = environment
        self._module = function.module
        self.target = function.qualname.partition(".")[0]

    def corrected(self, node: Import) -> Import:
        """For an import of one name. It binds the same name afterwards."""
        alias = node.names[0]
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        if not self._guesses and not self._project.owns(module) and not self._is_provided(module):
            raise self._unavailable(module)
        if isinstance(node, ast.Import):
            home = self._module_home(alias.name)
            if home is None:
                return node
            if "." in alias.name and not alias.asname:
                raise self._unavailable(alias.name)
        else:
            home = self._name_home("" if node.level else node.module or "", alias.name)
        return import_of(self._project.public(home), bound_name(alias))

    def as_written(self, node: Import) -> Import:
        """An author's import stays as it is if it works, and needs no private module."""
        module, name = getattr(node, "module", None) or "", node.names[0].name
        works = self._project.has_module(module) and self._project.origin(module, name)
        is_plain = isinstance(node, ast.ImportFrom) and not node.level and not is_private(module)
        return node if works and is_plain else self.corrected(node)

    def supply(self, name: str, stars: Iterable[str], user: ast.AST) -> Import | None:
        """An import for a name that `user` reads and nothing defines."""
        if name == "datetime":
            used = {dotted(node).partition("datetime.")[2] for node in walk(user)}
            return import_of(Home(name) if used & _DATETIME_MODULE else Home(name, name), name)
        origins = (self._project.origin(module, name) for module in (*stars, self._module))
        home = next(filter(None, origins), None)
        if not home and name not in ("pytest", *sys.stdlib_module_names):
            home = self._project.find(name, self._module)
        home = home or _HOMES.get(name)
        if not home and name not in _NEVER_MEANT and self._environment.provides(name):
            home = Home(name)
        if home and (self._project.owns(home.module) or self._is_provided(home.module)):
            return import_of(self._project.public(home), name)
        return None

    def patch_path(self, path: str) -> str:
        """Put the real module in place of a made-up one, in a string such as `your_module.fetch`."""
        head, _, rest = path.partition(".")
        if not rest or self._project.owns(head) or self._is_provided(head):
            return path
        parts = path.split(".")
        for at, part in enumerate(parts):
            if at and self._project.origin(self._module, part):
                return ".".join([self._module, *parts[at:]])
        module = self._project.find_module(head, self._module)
        return f"{module or self._module}.{rest}" if module or is_placeholder(head) else path

    def _is_provided(self, module: str) -> bool:
        return self._environment.provides(module.partition(".")[0])

    def _module_home(self, module: str) -> Home | None:
        """None where the import is right as it is."""
        if self._project.has_module(module) or (not self._project.owns(module) and self._is_provided(module)):
            return None
        if module == "mock":
            return _HOMES[module]
        if found := self._project.find_module(module.rpartition(".")[2], self._module):
            return Home.of_module(found)
        if is_placeholder(module):
            return Home.of_module(self._module)
        raise self._unavailable(module)

    def _name_home(self, module: str, name: str) -> Home:
        project = self._project
        if project.has_module(module):
            if origin := project.origin(module, name):
                return Home(module, name) if project.owns(origin.module) else origin
            if project.is_opaque(module):
                return Home(module, name)
        elif not project.owns(module):
            # `from parser import parse` means the project's `parser`, even where Python has one.
            means_target = name == self.target and self._module.endswith(f".{module}")
            if self._is_provided(module) and not means_target:
                return Home(module, name)
            if module == "mock":
                return Home("unittest.mock", name)
            is_guess = is_placeholder(module) or project.find_module(module.rpartition(".")[2], self._module)
            if not is_guess and (
                is_installed(module.partition(".")[0]) or not project.find(name, self._module)
            ):
                raise self._unavailable(module)
        if home := project.origin(self._module, name) or project.find(name, self._module) or _HOMES.get(name):
            return home
        if name in sys.stdlib_module_names and name not in _NEVER_MEANT:
            return Home(name)
        raise Unfit(
            Rejection.FAILED,
            f"the project defines no `{name}`; use only names that its source shows",
            name=name,
        )

    def _unavailable(self, module: str) -> Unfit:
        if self._project.owns(module) or is_placeholder(module):
            return Unfit(Rejection.FAILED, f"there is no module `{module}`; import from `{self._module}`")
        return Unfit(
            Rejection.UNAVAILABLE_IMPORT,
            f"the project does not have `{module.partition('.')[0]}`; use pytest and the standard library",
        )
