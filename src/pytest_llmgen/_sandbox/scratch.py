"""The one folder that a trial may write in."""

import os
from pathlib import Path

import pytest

from pytest_llmgen._sandbox.folders import remove_tree


class Scratch:
    def __init__(self, path: Path, config: pytest.Config) -> None:
        self.path = path
        self._count = 0
        self._lasting: set[str] = set()
        self._base = path / "pytest"
        self._base.mkdir(exist_ok=True)
        self._lasting_in_base = set(os.listdir(self._base))
        factory = getattr(config, "_tmp_path_factory", None)
        if factory is not None:
            factory._basetemp = self._base
            # pytest's own lists the folder, or moves a link, for each test.
            factory.mktemp = self._make_folder

    def adopt(self, *, with_base: bool = False) -> None:
        """Keep what the warm worker has made, as a conftest may on import, or a fixture in pytest's base."""
        if with_base:
            self._lasting_in_base = set(os.listdir(self._base))
        self._lasting = set(os.listdir(self.path))

    def litter(self) -> list[str]:
        """Temporary files that nothing would remove after a real run."""
        names = set(os.listdir(self.path)) - self._lasting
        return sorted(name for name in names if not name.startswith(("pytest-", "pymp-")))

    def clear(self) -> None:
        self._base.mkdir(parents=True, exist_ok=True)
        for folder, lasting in ((self.path, self._lasting), (self._base, self._lasting_in_base)):
            for name in set(os.listdir(folder)) - lasting:
                remove_tree(folder / name)

    def _make_folder(self, basename: str, numbered: bool = True) -> Path:
        self._count += 1
        folder = self._base / (f"{basename}{self._count}" if numbered else basename)
        folder.mkdir(mode=0o700)
        return folder
