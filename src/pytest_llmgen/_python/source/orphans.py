"""Tells a function that is gone from one that this run was not asked to look at."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_llmgen._python.source.index import SourceIndex


def is_gone(index: SourceIndex, name: str) -> bool:
    """A function that moved, and can still be imported from where it was, is not gone."""
    module, _, label = name.partition(":")
    if name in index.functions:
        return False
    if module not in index.modules:
        return not _exists(module, index.import_roots)
    top = label.partition(".")[0]
    origin = index.origin(module, top)
    if origin is None:
        # It may come from a module outside this run's source.
        imports = index.outline(index.modules[module]).imports
        return not any(top == (entry.alias or entry.name) for entry in imports)
    moved = f"{origin[0]}:{origin[1]}{label.removeprefix(top)}"
    if moved in index.functions:
        return False
    # A method may have moved to a base class.
    method = "." + label.partition(".")[2]
    return "." not in label or not any(other.endswith(method) for other in index.functions)


def _exists(module: str, roots: Sequence[Path]) -> bool:
    """Imports nothing."""
    folders = [*roots, *map(Path, sys.path)]
    places = [folder.joinpath(*module.split(".")) for folder in folders]
    files = (
        file for place in places for file in (place / "__init__.py", *place.parent.glob(f"{place.name}.*"))
    )
    is_library = module.partition(".")[0] in sys.stdlib_module_names
    return is_library or any(file.exists() for file in files)
