"""Collects single modules into a running session, under the conftests that would apply to them."""

import ast
import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.assertion.rewrite import rewrite_asserts


class Collector:
    def __init__(self, session: pytest.Session, out: Path) -> None:
        self._session = session
        self._config = session.config
        self._out = out
        self._directories: dict[Path, pytest.Collector] = {}
        self._existing: dict[Path, list[pytest.Item]] = {}
        self._count = 0
        self._packages: dict[Path, str] = {}
        self._package_of(out)

    def _package_of(self, folder: Path) -> str:
        """After this, a module can be collected there."""
        if folder not in self._packages:
            known = set(self._directories)
            self._directory(folder)
            # Setting up a package imports its `__init__.py`, which would look like a change to the path.
            for path, node in self._directories.items():
                if path not in known and isinstance(node, pytest.Package):
                    self._make_importable(path)
            self._packages[folder] = self._make_importable(folder)
        return self._packages[folder]

    def from_source(
        self,
        source: str,
        name: str,
        namespace: Mapping[str, Any],
        *,
        reused: bool,
        explained: bool = False,
        folder: Path | None = None,
    ) -> list[pytest.Item]:
        """Collect `source` as if it were the module `name` in `folder`, or else in the output folder."""
        folder = folder or self._out
        path, package = folder / f"{name}.py", self._package_of(folder)
        module = ModuleType(f"{package}.{name}".lstrip("."))
        vars(module).update(namespace, __file__=str(path), __package__=package)
        sys.modules[module.__name__] = module
        linecache.cache[str(path)] = (len(source), None, source.splitlines(keepends=True), str(path))
        code: str | ast.Module = source
        if explained:
            code = ast.parse(source, str(path))
            rewrite_asserts(code, source.encode(), str(path))
        exec(compile(code, str(path), "exec", dont_inherit=True), vars(module))
        if reused:
            # Before 9.1 pytest shares fixtures between nodes that have the same id.
            self._count += 1
            path = folder / f"{name}_{self._count}.py"
        # pytest takes a file that does not exist for a folder without conftests.
        conftests = self._config.pluginmanager._dirpath2confmods
        conftests[path] = conftests[folder]
        parent = self._directory(folder)
        node = parent.ihook.pytest_pycollect_makemodule(module_path=path, parent=parent)
        node._getobj = lambda: module
        return self._announce(list(self._items(node)))

    def existing(self, nodeids: Sequence[str], *, strict: bool) -> list[pytest.Item]:
        found: dict[pytest.Item, None] = {}
        for nodeid in nodeids:
            for item in self._existing_in(self._config.rootpath / nodeid.partition("::")[0], strict=strict):
                if item.nodeid == nodeid or item.nodeid.startswith((f"{nodeid}[", f"{nodeid}::")):
                    found[item] = None
        return list(found)

    def _existing_in(self, path: Path, *, strict: bool) -> list[pytest.Item]:
        if path not in self._existing:
            self._existing[path] = []
            try:
                if path.is_file():
                    parent = self._directory(path.parent)
                    nodes = parent.ihook.pytest_collect_file(file_path=path, parent=parent)
                    items = [item for node in nodes for item in self._items(node)]
                    self._existing[path] = self._announce(items)
            except (Exception, pytest.skip.Exception, pytest.fail.Exception):
                if strict:  # otherwise, the user's own session has reported it
                    del self._existing[path]
                    raise
        return self._existing[path]

    def _items(self, node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item]:
        """As `Session.genitems`, but errors are raised, not formatted."""
        if isinstance(node, pytest.Item):
            node.ihook.pytest_itemcollected(item=node)
            yield node
        else:
            node.ihook.pytest_collectstart(collector=node)
            for child in node.collect():
                yield from self._items(child)

    def _announce(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Conftests may mark the items, but their order and number stay."""
        self._config.hook.pytest_collection_modifyitems(
            session=self._session, config=self._config, items=list(items)
        )
        return items

    def _directory(self, path: Path) -> pytest.Collector:
        if path not in self._directories:
            outermost = path == path.parent or not self._config.pluginmanager._is_in_confcutdir(path.parent)
            parent = self._session if outermost else self._directory(path.parent)
            node = self._session.gethookproxy(path.parent).pytest_collect_directory(path=path, parent=parent)
            # Collecting a folder loads its conftest and binds the fixtures. Its files are not wanted.
            node.collect = list
            node.ihook.pytest_collectstart(collector=node)
            report = node.ihook.pytest_make_collect_report(collector=node)
            if not report.passed:
                raise pytest.UsageError(f"{path} cannot be collected:\n{report.longreprtext}")
            self._directories[path] = node
        return self._directories[path]

    def _make_importable(self, folder: Path) -> str:
        """Extend `sys.path` as pytest would for a file in the folder, and name its package."""
        base = folder
        while (base / "__init__.py").is_file() and base.name.isidentifier():
            base = base.parent
        mode = self._config.getoption("importmode")
        if mode == "prepend":
            sys.path.insert(0, str(base))
        elif mode == "append" and str(base) not in sys.path:
            sys.path.append(str(base))
        return ".".join(folder.relative_to(base).parts)
