"""What a kept test may count on: the project's packages and its oldest Python."""

import configparser
import importlib.metadata
import re
import sys
import tomllib
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from pytest_llmgen._python.source.imports import package_around
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))", re.MULTILINE)
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
_OURS = "pytest_llmgen"
_OLDEST_GRAMMAR = 7
# The minor version of Python 3 that brought each of the names that tests tend to use.
_ADDED_IN = {
    "importlib.metadata": 8,
    "typing.Final": 8,
    "typing.Literal": 8,
    "typing.Protocol": 8,
    "typing.TypedDict": 8,
    "unittest.mock.AsyncMock": 8,
    "graphlib": 9,
    "typing.Annotated": 9,
    "zoneinfo": 9,
    "itertools.pairwise": 10,
    "types.NoneType": 10,
    "typing.ParamSpec": 10,
    "typing.TypeAlias": 10,
    "asyncio.TaskGroup": 11,
    "contextlib.chdir": 11,
    "datetime.UTC": 11,
    "enum.StrEnum": 11,
    "tomllib": 11,
    "typing.Self": 11,
    "itertools.batched": 12,
    "typing.override": 12,
    "annotationlib": 14,
    "compression": 14,
}


class Environment:
    def __init__(self, index: SourceIndex, suite: Suite) -> None:
        self._index = index
        self._suite = suite

    def provides(self, package: str) -> bool:
        """Whether a test may import this top-level name, which is not the project's own."""
        if package in sys.stdlib_module_names or package in ("pytest", "_pytest"):
            return True
        if package == "pytest_mock":
            return "mocker" in self._suite.plugin_fixtures
        if package == "pytest_asyncio" and self._suite.async_mark in ("asyncio", "auto"):
            return is_installed(package)
        if package == _OURS or not is_installed(package):
            return False
        return package in self._imported or any(
            canonicalize_name(name) in self._declared
            for name in (package, *_distributions().get(package, ()))
        )

    def is_too_new(self, name: str) -> bool:
        return _ADDED_IN.get(name, 0) > self.oldest_python[1]

    @cached_property
    def oldest_python(self) -> tuple[int, int]:
        stated = _at(self._pyproject, "project", "requires-python") or self._setup_cfg.get(
            "options", "python_requires", fallback=""
        )
        if not stated and (found := re.search(r"python_requires\s*=\s*['\"](.+?)['\"]", self._setup_py)):
            stated = found[1]
        if not stated:
            stated = str(_at(self._pyproject, "tool", "poetry", "dependencies", "python") or "").replace(
                "^", ">="
            )
        try:
            allowed = SpecifierSet(str(stated))
        except InvalidSpecifier:
            allowed = SpecifierSet()
        running = sys.version_info.minor
        minors = range(_OLDEST_GRAMMAR, running) if allowed else ()
        return 3, next((minor for minor in minors if f"3.{minor}.99" in allowed), running)

    @cached_property
    def _imported(self) -> frozenset[str]:
        texts = [self._index.text(path) for path in self._index.modules.values()]
        paths = {*self._suite.test_files, *(fixture.path for fixture in self._suite.fixtures)}
        texts += [_read(self._index.root / path) for path in paths]
        names = [
            name.strip().partition(" ")[0]
            for text in texts
            for source, names in _IMPORT.findall(text)
            for name in (source or names).split(",")
        ]
        # Tests reach their own package by relative imports.
        names += (package_around(self._index.root / path) for path in paths)
        return frozenset(name.partition(".")[0] for name in names)

    @cached_property
    def _declared(self) -> frozenset[str]:
        project = self._pyproject
        lines = [
            *_strings(_at(project, "project", "dependencies")),
            *_strings(_at(project, "project", "optional-dependencies")),
            *_strings(_at(project, "dependency-groups")),
            *_strings(_at(project, "tool", "uv", "dev-dependencies")),
        ]
        poetry = _at(project, "tool", "poetry") or {}
        for group in (poetry, *(_at(poetry, "group") or {}).values()):
            lines += [*(_at(group, "dependencies") or ()), *(_at(group, "dev-dependencies") or ())]
        for section in self._setup_cfg.values():
            for key, value in section.items():
                if key in ("install_requires", "tests_require") or section.name == "options.extras_require":
                    lines += value.splitlines()
        for listed in re.findall(
            r"(?:install_requires|tests_require)\s*=\s*\[(.*?)\]\s*[,)]", self._setup_py, re.S
        ):
            lines += re.findall(r"['\"](.+?)['\"]", listed)
        for pattern in ("*requirements*.txt", "requirements/*.txt"):
            for path in self._index.root.glob(pattern):
                lines += _read(path).splitlines()
        return frozenset(canonicalize_name(found[1]) for line in lines if (found := _REQUIREMENT.match(line)))

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        try:
            return tomllib.loads(_read(self._index.root / "pyproject.toml"))
        except tomllib.TOMLDecodeError:
            return {}

    @cached_property
    def _setup_cfg(self) -> configparser.ConfigParser:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(_read(self._index.root / "setup.cfg"))
        except configparser.Error:
            return configparser.ConfigParser()
        return parser

    @cached_property
    def _setup_py(self) -> str:
        return _read(self._index.root / "setup.py")


def is_installed(package: str) -> bool:
    """Asks only the finders, so nothing is imported."""
    if not package or package == "__main__":
        return False
    finders: list[Any] = [
        PathFinder,
        *(finder for finder in sys.meta_path if "editable" in repr(finder).lower()),
    ]
    return package in sys.modules or any(finder.find_spec(package, None) for finder in finders)


_distributions = cache(importlib.metadata.packages_distributions)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
