"""Source that ran before any measurement could start, because a plugin imported it.

pytest loads `-p` plugins before ours. So the start of pytest is repeated in a measured subprocess, up to the
point where this session's own measurement began. Run as a module, this file is that subprocess.
"""

import contextlib
import functools
import importlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType

import pytest


@dataclass(frozen=True)
class EarlyStart:
    args: list[str]
    sys_path: list[str]
    modules: list[str]

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    # Of the hooks that ask to be first, this is the last, as it is registered before the others.
    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        # A script that calls `pytest.main` may have imported some of them itself.
        for name in self.modules:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
        os._exit(0)


def imported_already(sources: Sequence[Path]) -> list[str]:
    """The names of the modules from `sources`, in the order of their import."""
    places = tuple(os.path.join(os.path.realpath(source), "") for source in sources)
    # Hundreds of modules lie in a few folders, and resolving a path costs a system call for each part.
    real_folder = functools.cache(os.path.realpath)
    names = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        is_ours = name == "__main__" or name.partition(".")[0] == "pytest_llmgen"
        if is_ours or not isinstance(file, str):
            continue
        folder, base = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
        if os.path.join(real_folder(folder), base, "").startswith(places):
            names.append(name)
    return names


if __name__ == "__main__":
    start = EarlyStart(**json.load(sys.stdin))
    sys.path[:] = start.sys_path
    pytest.main(start.args, plugins=[start])
    sys.exit("pytest ended before it came to its conftests")
