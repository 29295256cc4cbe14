"""The project that the `llmgen` command is run in, as pytest would see it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_llmgen._retrieval.records import RetrievalError

# Only the configuration file is read: no conftest or other plugin runs, so their options have to go too.
_ARGUMENTS = (
    *("--noconftest", "--disable-plugin-autoload", "-p", "pytest_llmgen.plugin", "--assert=plain", "-s"),
    *("-o", "addopts=", "-o", "required_plugins=", "-o", "filterwarnings="),
)


@dataclass(frozen=True)
class Place:
    root: Path
    cache: Path
    embedding_model: str | None
    sources: tuple[str, ...]
    sys_path: tuple[str, ...]

    def shown(self, path: Path) -> str:
        """The same from any folder of the project, and in any clone."""
        path = Path(os.path.abspath(path))
        path = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return path.as_posix().encode(errors="replace").decode()


class _Reader:
    place: Place | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        root = config.rootpath
        cache = os.path.expanduser(config.getini("llmgen_cache") or ".llmgen_cache")
        self.place = Place(
            root,
            Path(os.path.abspath(root / cache)),
            config.getini("llmgen_embedding_model") or None,
            tuple(config.getini("llmgen_source") or ()),
            (*sys.path, str(root), str(root / "src")),
        )
        return 0


def find_place() -> Place:
    reader = _Reader()
    options = os.environ.pop("PYTEST_ADDOPTS", None)
    try:
        pytest.main(list(_ARGUMENTS), plugins=[reader])
    finally:
        if options is not None:
            os.environ["PYTEST_ADDOPTS"] = options
    if reader.place is None:
        raise RetrievalError("pytest cannot read this project's configuration")
    return reader.place
