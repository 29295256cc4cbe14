"""Leaving out the user's tests that cannot reach the selected functions."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import pytest

from pytest_llmgen._pytest.coverage.measurement import Measurement
from pytest_llmgen._pytest.guards import without_warnings
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.mentions import REGISTERED, File, leading_to
from pytest_llmgen._python.source.parsing import Unreadable, read_source
from pytest_llmgen._python.source.records import Function

# What one of these does is done for every test in its file.
_FILE_WIDE = frozenset(
    {"setup_module", "setup_function", "setUpModule", "pytest_generate_tests", "pytestmark"}
)
# A test that starts a program or runs a file can reach any function without naming it.
LAUNCHERS = frozenset(
    {"subprocess", "runpy", "pexpect", "plumbum", "popen", "system", "posix_spawn", "execv", "execvp"}
    | {"create_subprocess_exec", "create_subprocess_shell", "run_process", "open_process"}
    | {"pytester", "testdir", "script_runner", "xprocess", "entry_points", "call_command"}
)


def names_that_reach(index: SourceIndex, functions: Sequence[Function]) -> frozenset[str] | None:
    """A test that runs one of the functions mentions one of these. None where that cannot be told."""
    seeds = set(LAUNCHERS)
    for function in functions:
        definition = index.definition(function)
        *outer, name = function.qualname.split(".")
        if function.kind == "nested":
            name = next(scope.name for scope in definition.scopes if scope.bases is None)
        seeds.add(outer[-1] if outer and name.endswith("__") else name)
    files = [File(index.text(path), is_source=True) for path in index.files]
    names = leading_to(seeds, files)
    return None if REGISTERED in names else names


class Narrowing:
    """A pytest plugin, for the process that collects."""

    def __init__(self, names: Collection[str], sources: Sequence[Path], measurement: Measurement) -> None:
        self._names, self._sources = names, sources
        self._measurement = measurement
        self.left_out: list[str] = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        with without_warnings(), self._measurement.paused():
            paths = {item.path for item in items}.union(self._helpers(config)) if self._names else set()
            files = {path: File(_read(path), is_source=False) for path in paths}
            names = leading_to(self._names, list(files.values()))
            needed = {item: self._is_needed(item, files.get(item.path), names) for item in items}
        if left_out := [item for item in items if not needed[item]]:
            self.left_out += [item.nodeid for item in left_out]
            config.hook.pytest_deselected(items=left_out)
            items[:] = [item for item in items if needed[item]]

    def _is_needed(self, item: pytest.Item, file: File | None, names: frozenset[str]) -> bool:
        if not names.isdisjoint(getattr(item, "fixturenames", ())):
            return True
        if file is None or names.isdisjoint(file.mentions):
            return False
        if not isinstance(item, pytest.Function):
            return True
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        top = classes[0] if classes else item.originalname
        is_made_at_import = not any(top in statement.binds for statement in file.statements)
        return top in names or is_made_at_import or bool(names & _FILE_WIDE & file.mentions)

    def _helpers(self, config: pytest.Config) -> Iterator[Path]:
        """Conftests, and what else the tests have imported from the project."""
        modules: Iterable[object] = (*sys.modules.values(), *config.pluginmanager.get_plugins())
        for module in modules:
            name = vars(module).get("__file__") if type(module) is type(sys) else None
            if (
                isinstance(name, str)
                and name.startswith(str(config.rootpath))
                and "site-packages" not in name
            ):
                path = Path(name)
                is_source = any(path.is_relative_to(source) for source in self._sources)
                if not is_source or "test" in name.removeprefix(str(config.rootpath)):
                    yield path


def _read(path: Path) -> str:
    try:
        return read_source(path)
    except Unreadable:
        return ""
