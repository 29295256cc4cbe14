"""What a generated test can count on in this project: fixtures, marks and naming rules."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pytest

from pytest_llmgen._pytest.history import History
from pytest_llmgen._python.source.records import Fixture, Suite

# Plugins that our own dependencies bring along. They count only where the project names them itself.
_BROUGHT_BY_US = ("anyio", "time_machine")
_PROJECT_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "*requirements*.txt",
    "requirements/*.txt",
)


def describe_suite(folder: pytest.Collector, history: History) -> Suite:
    """`folder` is the node closest to the output folder."""
    config = folder.config
    declarations = _read(path for name in _PROJECT_FILES for path in config.rootpath.glob(name))
    tests = _read(history.test_files)
    foreign = {name for name in _BROUGHT_BY_US if name not in declarations.replace("-", "_") + tests}

    own, from_plugins = [], {"request"}
    manager = folder.session._fixturemanager
    for name in _fixture_names(manager):
        definitions = manager.getfixturedefs(name, folder)
        if not definitions or name.startswith("_"):
            continue
        function = inspect.unwrap(definitions[-1].func)
        code = getattr(function, "__code__", None)
        if code and _is_in_project(Path(code.co_filename), config.rootpath):
            own.append(Fixture(name, Path(code.co_filename), code.co_firstlineno))
        elif str(function.__module__).partition(".")[0] not in foreign:
            from_plugins.add(name)

    markers = {}
    for line in config.getini("markers"):
        signature, _, description = line.partition(":")
        markers[signature.partition("(")[0].strip()] = description.strip()
    return Suite(
        test_files=history.test_files,
        passed=history.passed,
        fixtures=tuple(own),
        has_adapter=bool(config.hook.pytest_llmgen_framework.get_hookimpls()),
        plugin_fixtures=frozenset(from_plugins),
        python_files=tuple(config.getini("python_files")),
        python_functions=tuple(config.getini("python_functions")),
        async_mark=_async_mark(config, tests, has_anyio="anyio" in markers and "anyio" not in foreign),
        markers={name: text for name, text in sorted(markers.items()) if name not in foreign},
    )


def _fixture_names(manager: Any) -> list[str]:
    """pytest has no public list of its fixtures, and the private one changed in 9.2."""
    if hasattr(manager, "_arg2fixturedefs"):
        return sorted(manager._arg2fixturedefs)
    return sorted({definition.argname for definition in manager._get_all_fixture_defs()})


def _async_mark(
    config: pytest.Config, tests: str, *, has_anyio: bool
) -> Literal["asyncio", "anyio", "auto"] | None:
    asyncio_mode = _mode(config, "asyncio_mode")
    if asyncio_mode == "auto" or (has_anyio and _mode(config, "anyio_mode") == "auto"):
        return "auto"
    if has_anyio and (asyncio_mode is None or "mark.anyio" in tests):
        return "anyio"
    return None if asyncio_mode is None else "asyncio"


def _mode(config: pytest.Config, name: str) -> str | None:
    """A plugin's flag or ini key; None without the plugin."""
    try:
        return str(config.getoption(name, None) or config.getini(name))
    except ValueError:
        return None


def _is_in_project(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and "site-packages" not in path.relative_to(root).parts


def _read(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8", errors="replace") for path in paths if path.is_file())
