"""A pytest plugin that makes a worker import another text in place of the working tree's.

That is the merge base's text, or a mutant that takes effect on import.

The modules keep their `__file__`, so data files, editable installs and built extensions work as they are.
Only their code names the copy of the old text, where tracebacks and `inspect` then find the right lines.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType

from pytest_llmgen._sandbox.protocol import Launch

_MANIFEST = "LLMGEN_OVERLAY"
"""The variable that names a JSON file. It maps the real path of each changed file to its old copy."""


def overlaid(launch: Launch, copies: Mapping[str, str], manifest: Path) -> Launch:
    """`copies` has the file with the other text, by the real path of the one that it stands for."""
    manifest.write_text(json.dumps(copies))
    # A pool names its test databases after the xdist worker that owns it, and this one needs its own.
    variables = {"PYTEST_XDIST_WORKER": manifest.stem, _MANIFEST: str(manifest)}
    return replace(
        launch,
        # pytest would read a module that it rewrites from the disk, past the overlay.
        args=("-p", __name__, *launch.args, "--assert=plain"),
        environment={**launch.environment, **variables},
    )


class _RemovedFiles:
    """Finds the modules that only the base has."""

    def __init__(self, copies: Mapping[str, str]) -> None:
        self._files = {file for file in copies if not os.path.exists(file)}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        for folder in (path or sys.path) if self._files else ():
            stem = os.path.join(os.path.realpath(folder), name.rpartition(".")[2])
            for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if file in self._files:
                    return spec_from_file_location(name, file)
        return None


def _install(copies: Mapping[str, str]) -> None:
    get_code = SourceFileLoader.get_code

    def get_old_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        """It neither reads nor writes bytecode, which belongs to the working tree."""
        if copy := copies.get(os.path.realpath(loader.path)):
            return loader.source_to_code(Path(copy).read_bytes(), copy)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_old_code  # type: ignore[assignment]
    sys.meta_path.insert(0, _RemovedFiles(copies))
    _forget_packages_with(copies)


def _forget_packages_with(copies: Mapping[str, str]) -> None:
    """A plugin that `addopts` names is loaded before this one, and may have imported the new code."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.items()}
    early = {
        name.partition(".")[0] for name, file in files.items() if file and os.path.realpath(file) in copies
    }
    for name in files:
        if name.partition(".")[0] in early - {"pytest_llmgen"}:
            del sys.modules[name]


if manifest := os.environ.pop(_MANIFEST, None):
    _install(json.loads(Path(manifest).read_bytes()))
