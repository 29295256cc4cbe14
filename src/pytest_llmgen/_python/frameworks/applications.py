"""The routes, commands and tables of the project, by the functions that serve them."""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._python.frameworks.adapters import PACKAGES
from pytest_llmgen._python.frameworks.discovery import Discover, Found, Holder, SignIn, Survey
from pytest_llmgen._python.frameworks.protocol import Client, Command, Route, Table
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.imports import package_around
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._sandbox.protocol import Trial

_IMPORTS_A_FRAMEWORK = re.compile(rf"^\s*(?:from|import)\s+(?:{'|'.join(PACKAGES)})\b", re.MULTILINE)
# Setting up every fixture of a large suite would take minutes.
_LIKELY_FIXTURE = re.compile(
    r"client|runner|(^|_)(app|application|api|cli|web|http)($|_)|auth|log_?in|headers"
)
_MAX_FIXTURES = 16


@dataclass(frozen=True)
class Entrance:
    """A route or a command."""

    part: Route | Command
    imports: tuple[str, ...]
    handler: Function | None
    """None where a library's class does the work, with the help of the project's methods."""
    functions: tuple[Function, ...]
    """The handler with its wrappers, then the helpers."""
    other_clients: tuple[Client, ...] = ()
    """More fixtures that reach it, such as one that is signed in."""


@dataclass
class Application:
    entrances: list[Entrance] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    sign_ins: list[SignIn] = field(default_factory=list)
    fixtures: frozenset[str] = frozenset()
    """All that a test can take."""

    def serving(self, function: Function) -> list[Entrance]:
        """Those that it handles come first."""
        found = [each for each in self.entrances if function in each.functions]
        return sorted(found, key=lambda each: each.handler != function)


class Applications:
    """Asks the running project once, when it is first needed. Safe to share between threads."""

    def __init__(self, index: SourceIndex, suite: Suite, run: Callable[[Discover], Trial[Survey]]) -> None:
        self._index, self._suite, self._run = index, suite, run
        self._lock = threading.Lock()
        self._application: Application | None = None

    def get(self) -> Application:
        with self._lock:
            if self._application is None:
                fixtures = self._suite.plugin_fixtures | {fixture.name for fixture in self._suite.fixtures}
                self._application = replace(assemble(self._index, list(self._surveys())), fixtures=fixtures)
            return self._application

    def _holders(self) -> list[Holder]:
        index, suite = self._index, self._suite
        modules = [
            name
            for name, path in sorted(index.modules.items())
            if (suite.has_adapter or _IMPORTS_A_FRAMEWORK.search(index.text(path)))
            and all(map(str.isidentifier, name.split(".")))
        ]
        if not modules:
            return []
        beside_tests = sorted({path.with_name("factories.py") for path in suite.test_files})
        factories = [
            f"{package_around(path)}.factories".lstrip(".") for path in beside_tests if path.is_file()
        ]
        factories += [name for name in sorted(index.modules) if name.endswith("factories")]
        modules = list(dict.fromkeys([*factories, *modules]))
        names = {fixture.name for fixture in suite.fixtures} | ({"client"} & suite.plugin_fixtures)
        fixtures = sorted(filter(_LIKELY_FIXTURE.search, names), key=lambda name: (len(name), name))
        return [
            *(Holder(name, is_fixture=True) for name in fixtures[:_MAX_FIXTURES]),
            *(Holder(name, is_fixture=False) for name in modules),
        ]

    def _surveys(self) -> Iterator[Survey]:
        paths = {os.path.realpath(self._index.root / path): path for path in self._index.files}
        remaining = tuple(self._holders())
        while remaining:
            surveys = self._run(Discover(remaining, paths, self._suite.test_prefix)).results
            if mistake := next((each.mistake for each in surveys if each.mistake), None):
                raise LlmgenError(f"the adapter from pytest_llmgen_framework failed: {mistake}")
            yield from surveys
            remaining = remaining[len(surveys) + 1 :]  # the next one ended the trial


def assemble(index: SourceIndex, surveys: Sequence[Survey]) -> Application:
    application = Application(sign_ins=[each for survey in surveys for each in survey.sign_ins])
    tables: dict[str, list[Table]] = defaultdict(list)
    rivals: dict[object, list[Found]] = defaultdict(list)
    for found in (each for survey in surveys for each in survey.found):
        if isinstance(found.part, Route):
            rivals[found.handlers, found.part.method, found.part.path].append(found)
        elif isinstance(found.part, Command):
            rivals[found.handlers[0]].append(found)
        else:
            tables[found.part.name].append(found.part)
    # A factory is the shortest way to a row, and knows more than the fields do.
    application.tables = [min(each, key=lambda table: len(table.create)) for each in tables.values()]
    for best, *others in (sorted(each, key=_awkwardness) for each in rivals.values()):
        assert not isinstance(best.part, Table)
        handlers = [[f for place in each if (f := _function_at(index, place))] for each in best.handlers]
        functions = tuple(dict.fromkeys(function for each in handlers for function in each))
        if not functions:
            continue
        entrance = Entrance(best.part, best.imports, next(iter(handlers[0]), None), functions)
        clients = [each.part.client for each in others if isinstance(each.part, Route) and not each.imports]
        plain = tuple(client for client in clients if client.code.isidentifier())
        application.entrances.append(replace(entrance, other_clients=plain))
    return application


def _awkwardness(found: Found) -> tuple[bool, int, bool]:
    """A fixture keeps the app away from real data. A subcommand is run through its group."""
    if isinstance(found.part, Command):
        return bool(found.imports), -len(found.part.words), "()" in found.part.invoke
    assert isinstance(found.part, Route)
    return bool(found.imports), 0, not found.part.client.code.isidentifier()


def _function_at(index: SourceIndex, place: Place) -> Function | None:
    return next((each for each in index.in_file(place.path) if each.first_line == place.line), None)
