"""A session that only runs the user's tests, and tells a `Workspace` what it has seen."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_llmgen._core.records import Request, Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.codebase import Survey

if TYPE_CHECKING:
    from pytest_llmgen._python.source.index import SourceIndex
    from pytest_llmgen._sandbox.protocol import Launch

_NAME = "llmgen-reader"


@dataclass(frozen=True)
class PythonProject:
    """What another process needs to index the same source, and to try tests as this session would."""

    sources: tuple[Path, ...]
    omit: tuple[str, ...]
    cache: Path
    sys_path: tuple[str, ...]
    launch: "Launch"
    passed: tuple[str, ...]

    def index(self) -> "SourceIndex":
        # This module is loaded before the user's pytest starts, which should find little imported.
        from pytest_llmgen._python.source.importability import on_path
        from pytest_llmgen._python.source.index import SourceIndex

        with on_path(self.sys_path):
            return SourceIndex(self.launch.root, self.sources, self.omit, [self.cache])


@dataclass(frozen=True)
class JavaProject:
    """What another process needs to open the same modules. Their code runs only in JVMs."""

    settings: Settings
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Reading:
    root: Path
    survey: Survey
    notes: tuple[str, ...]
    failed: tuple[str, ...]
    python: PythonProject | None
    requests: tuple[tuple[Target, Request | None], ...]
    java: JavaProject | None = None


class Reader:
    """A pytest plugin. Where one is registered, nothing is generated or reported."""

    __name__ = _NAME

    def __init__(self, held_back: Sequence[str], *, wants_requests: bool, builds_java: bool) -> None:
        """`held_back` are absolute paths and node ids of tests that must not run here, unconfined."""
        self.builds_java = builds_java
        self._held_back = frozenset(held_back)
        self.wants_requests = wants_requests
        self.reading: Reading | None = None
        self.error: str | None = None

    @staticmethod
    def of(config: pytest.Config) -> "Reader | None":
        reader: Reader | None = config.pluginmanager.get_plugin(_NAME)
        return reader

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if self._held_back and hasattr(config.option, "dist"):  # xdist's workers would lack this plugin
            config.option.dist, config.option.tx = "no", []

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if str(collection_path) in self._held_back and collection_path.is_file() else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._held_back.isdisjoint(_names_of(item))]


def _names_of(item: pytest.Item) -> list[str]:
    """Its own, and those of its file, its classes and its function."""
    name = f"{item.path}::{item.nodeid.partition('::')[2]}"
    return [name[: end.start()] for end in re.finditer(r"::|\[|\Z", name)]
