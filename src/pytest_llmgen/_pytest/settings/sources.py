"""Which code a run is about. It must be known before the first conftest is imported, to be measured."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._engine.codebase import Layout
from pytest_llmgen._pytest.coverage.measurement import Scope
from pytest_llmgen._pytest.settings.values import Value
from pytest_llmgen._python.source.layout import default_sources, resolve_source, source_files
from pytest_llmgen._python.source.library import Library, find_apis, names_a_library

TEST_FOLDERS = ("tests", "test", "testing")
_JAVA_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_PYTHON_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Sources:
    python: tuple[Path, ...] = ()
    """The project's own."""
    patterns: tuple[str, ...] = ()
    """Those of --llmgen-target that are about the project."""
    library: Library = field(default_factory=Library)
    java: Layout | None = None

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.java.sources if self.java else (*self.python, *self.library.files)


def find_sources(config: pytest.Config, scope: Scope) -> Sources:
    root = config.rootpath
    value = Value(config, "source")
    named = {text: _resolved(text, value, root) for text in value.texts()}
    patterns = Value(config, "target").texts()
    apis = [pattern for pattern in patterns if not named and names_a_library(pattern, root)]
    if not apis and (layout := _java_layout(config, list(named.values()))):
        return Sources(patterns=patterns, java=layout)

    library = find_apis(apis)
    if unmeasured := next((file for file in library.files if not scope.measures(file)), None):
        raise SettingsError(f"--llmgen-target={apis[0]}: {_not_measured(scope, str(unmeasured))}")
    own = tuple(pattern for pattern in patterns if pattern not in apis)
    if apis and not own:
        return Sources(library=library)
    private = PrivateFiles(root) if named else ()
    for text, source in named.items():
        if source in private:
            raise value.error(f"git ignores {text}, so it is not read and gets no tests")
        if next(source_files(source), None) is None:
            raise value.error(f"{text} holds no Python source; a run covers either Python or Java")
        if not scope.reaches(source):
            raise value.error(_not_measured(scope, text))
    measured = [path for path in scope.roots if path.is_relative_to(root) and path.name not in TEST_FOLDERS]
    # The root itself also holds tests, docs and build scripts.
    sources = [
        source
        for path in named.values() or measured or [root]
        for source in (default_sources(root) if path == root else [path])
        if not is_copied_by_xdist(source)
    ]
    if not named:
        sources = [part for source in sources for part in _included(source, scope)]
    if not sources:
        unknown = f"--llmgen-target={own[0]} is in no installed library, and " if own else ""
        raise SettingsError(f"{unknown}found no Python source in {root}; name it with --llmgen-source=PATH")
    return Sources(tuple(dict.fromkeys(sources)), own, library)


def is_copied_by_xdist(path: Path) -> bool:
    """A remote worker's folder gets a copy of the controller's pytest."""
    in_worker = "PYTEST_XDIST_WORKER" in os.environ
    return in_worker and path.name in ("pytest", "_pytest") and path.parent == Path.cwd() and path.is_dir()


def _included(source: Path, scope: Scope) -> list[Path]:
    files = list(source_files(source))
    kept = [file for file in files if scope.includes(file)]
    return [source] if kept == files else kept


def _resolved(text: str, value: Value, root: Path) -> Path:
    source = resolve_source(text, value.base)
    if source is None:
        raise value.error(f"{text} is no file, folder or importable name")
    if not source.is_relative_to(root):
        raise value.error(
            f"{source} is outside the project, {root}; pytest's --rootdir sets that. "
            "For an installed library, use --llmgen-target=package.name"
        )
    return source


def _java_layout(config: pytest.Config, named: list[Path]) -> Layout | None:
    root, classpath = config.rootpath, Value(config, "classpath").classpath()
    if any(next(source_files(source), None) for source in named):
        return None
    if not (named or classpath or any((root / name).is_file() for name in _JAVA_BUILD_FILES)):
        return None
    # A Python project may have modules of Java beside it.
    is_pythons = any((root / name).is_file() for name in _PYTHON_BUILD_FILES) and default_sources(root)
    if is_pythons and not (named or classpath or (root / "src/main/java").is_dir()):
        return None
    from pytest_llmgen._java.source.layout import find_layout

    return find_layout(root, named, classpath)


def _not_measured(scope: Scope, name: str) -> str:
    return (
        f"{scope.owner} does not measure {name}, so all of it would look untested. "
        "Add it to that measurement, or run without it."
    )
