"""Where a project keeps its source, and under which names Python imports it."""

import os
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_CONTAINERS = ("src", "lib", "python")
"""Folders that hold packages without being part of their names."""
_NEVER_SOURCE = frozenset({"tests", "migrations", "__pycache__", "node_modules", "site-packages"})
_BESIDE_SOURCE = _NEVER_SOURCE | {
    *("test", "testing", "unittests", "e2e", "features", "benchmark", "benchmarks", "bench"),
    *("doc", "docs", "example", "examples", "demo", "demos", "samples", "notebooks"),
    *("script", "scripts", "bin", "tools", "ci", "build", "dist", "htmlcov", "mutants", "venv"),
}
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py", "conftest.py")
_TOOL_FILES = frozenset(
    {"__init__", "setup", "noxfile", "toxfile", "fabfile", "dodo", "manage", "versioneer", "hatch_build"}
    | {"pdm_build", "runtests", "run_tests", "test"}
)
_SUBPROJECT_DEPTH = 3


def default_sources(root: Path) -> tuple[Path, ...]:
    """The packages and modules that the project at `root` ships."""
    return tuple(sorted(_project_sources(root, _SUBPROJECT_DEPTH)))


def projects_of(source: Path, root: Path) -> list[Path]:
    """The subprojects of `root` that a source holds, or else the one that it lies in."""
    if (source.is_dir() and not _is_project(source)) or source == root:
        if inside := [folder for folder, _ in _subprojects(source, _SUBPROJECT_DEPTH)]:
            return inside
    around = (
        folder for folder in (source, *source.parents) if folder.is_relative_to(root) and folder != root
    )
    return [folder for folder in around if _is_project(folder)][:1]


def _project_sources(project: Path, depth: int) -> list[Path]:
    subprojects = list(_subprojects(project, depth))
    found = [source for folder, left in subprojects for source in _project_sources(folder, left)]
    taken = {project / folder.relative_to(project).parts[0] for folder, _ in subprojects}
    src = project / "src"
    if src.is_dir() and src not in taken:
        inside = [src] if _is_package(src) else _importable(src, frozenset({"test", "testing"}))
        if inside:
            return found + inside
    entries = [
        entry
        for entry in _importable(project, _BESIDE_SOURCE)
        if entry not in taken and not (entry.is_file() and entry.stem in _TOOL_FILES)
    ]
    return found + entries


def _subprojects(folder: Path, depth: int) -> Iterator[tuple[Path, int]]:
    if depth == 0:
        return
    for child in _children(folder):
        if not child.is_dir() or child.name in _BESIDE_SOURCE or _is_foreign(child) or _is_package(child):
            continue
        if _is_project(child):
            yield child, depth - 1
        else:
            yield from _subprojects(child, depth - 1)


def _importable(folder: Path, left_out: frozenset[str]) -> list[Path]:
    return [
        child
        for child in _children(folder)
        if child.stem.isidentifier()
        and child.name not in left_out
        and (
            not _is_foreign(child) and next(source_files(child), None) is not None
            if child.is_dir()
            else _is_module(child.name)
        )
    ]


def _children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def source_files(source: Path) -> Iterator[Path]:
    """The modules in a file or folder, without the tests and migrations that live among them."""
    if source.is_file():
        if source.suffix == ".py":
            yield source
        return
    for folder, subfolders, names in os.walk(source):
        here = Path(folder)
        subfolders[:] = sorted(name for name in subfolders if _may_hold_source(here / name))
        yield from (here / name for name in sorted(names) if _is_module(name, beside=names))


def _may_hold_source(folder: Path) -> bool:
    if _is_foreign(folder) or (folder.name in _BESIDE_SOURCE and _is_project(folder.parent)):
        return False
    # `django.test` is a product; a `test` folder of test files is not.
    return folder.name != "test" or not any(folder.glob("test_*.py"))


def _is_module(name: str, beside: list[str] | None = None) -> bool:
    if name == "setup.py":
        return beside is not None and "__init__.py" in beside
    is_test = any(fnmatchcase(name, pattern) for pattern in _TEST_FILES)
    return name.endswith(".py") and not name.startswith(".") and not is_test


def _is_foreign(folder: Path) -> bool:
    return (
        folder.name in _NEVER_SOURCE
        or folder.name.startswith(".")
        or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    )


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _is_project(folder: Path) -> bool:
    return not _is_package(folder) and any(os.path.isfile(folder / name) for name in _PROJECT_FILES)


def resolve_source(name_or_path: str, base: Path) -> Path | None:
    """Find a path or an importable name, without importing anything."""
    if os.path.exists(base / name_or_path):
        return Path(os.path.abspath(base / name_or_path))
    top, *rest = parts = name_or_path.split(".")
    if not all(part.isidentifier() for part in parts):
        return None
    for place in (base / top, base / "src" / top, *_installed_at(top)):
        path = place.joinpath(*rest)
        module = path.with_name(f"{path.name}.py")
        if _is_package(path) or (path.is_dir() and not module.is_file()):
            return path
        if module.is_file():
            return module
    return None


def _installed_at(top_level_name: str) -> list[Path]:
    """The folders of a package, or a module's file without its suffix."""
    try:
        spec = find_spec(top_level_name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(location) for location in spec.submodule_search_locations]
    return [Path(spec.origin).with_suffix("")] if spec.has_location and spec.origin else []


def import_root(path: Path, project: Path | None = None) -> Path:
    """The folder that must be on `sys.path` for the file at `path` to be imported."""
    on_path = {os.path.realpath(entry) for entry in sys.path}
    above_package = None
    below = None
    for folder in path.parents:
        if _is_package(folder) and folder.name.isidentifier():
            above_package = folder.parent
            if os.path.realpath(folder) in on_path and os.path.realpath(folder.parent) not in on_path:
                return folder if below and _is_installed(below) else folder.parent
        elif (
            os.path.realpath(folder) in on_path
            or folder == project
            or _is_project(folder)
            or (folder.name in _CONTAINERS and folder.name not in sys.modules)
            or (below and _is_installed(below))
        ):
            return folder
        elif not folder.name.isidentifier():
            break
        below = folder
    return above_package or path.parent


def _is_installed(package: Path) -> bool:
    """Editable installs may map a name to its folder without any entry on `sys.path`."""
    return any(place.resolve() == package.resolve() for place in _installed_at(package.name))


def module_name(path: Path, imported_from: Path | None = None) -> str:
    parts = path.relative_to(imported_from or import_root(path)).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)
