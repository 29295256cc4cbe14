"""Targets that name an installed library's API, such as `sklearn.utils.gen_batches`."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._python.source.layout import default_sources, resolve_source
from pytest_llmgen._python.source.native import Native

UNSUPPORTED = "is a class without Python methods, or part of one; of native code, only functions are tested"

_DOTTED = re.compile(r"[^\W\d]\w*(\.[\w*?\[\]!-]+)+")
_IMPORT_SECONDS = 300


@dataclass(frozen=True)
class Library:
    patterns: tuple[str, ...] = ()
    """The definitions, as `pkg.mod:Class.method`."""
    modules: Mapping[str, Path] = field(default_factory=dict)
    """Those that define the APIs, and those that export them."""
    native: tuple[Native, ...] = ()
    """Functions that have no Python source."""
    unsupported: tuple[str, ...] = ()
    """Classes without any Python method, and their methods."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(sorted(set(self.modules.values())))


def names_a_library(pattern: str, root: Path) -> bool:
    if not _DOTTED.fullmatch(pattern) or pattern.endswith((".py", ".java")):
        return False
    top = pattern.partition(".")[0]
    place = resolve_source(top, root)
    if place is None:
        return top in sys.stdlib_module_names and find_spec(top) is not None
    if place.is_relative_to(root) and "site-packages" not in place.relative_to(root).parts:
        return False
    # The project's own module goes first, also where it has the name of an installed one.
    return not any(
        source.stem == top or (source.is_dir() and next(source.rglob(f"{top}.py"), None))
        for source in default_sources(root)
    )


def find_apis(patterns: Sequence[str]) -> Library:
    """In another process: an import here would go unmeasured, and could change how the user's tests run."""
    if not patterns:
        return Library()
    command = [sys.executable, "-P", "-W", "ignore", str(Path(__file__).with_name("library_main.py"))]
    question = json.dumps({"patterns": patterns, "sys_path": sys.path})
    try:
        done = subprocess.run(
            command, input=question, capture_output=True, text=True, timeout=_IMPORT_SECONDS
        )
        answer = json.loads(done.stdout.rpartition("\n")[2])
    except subprocess.TimeoutExpired:
        raise SettingsError(f"--llmgen-target={patterns[0]}: importing it does not end") from None
    except ValueError:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise SettingsError(f"--llmgen-target={patterns[0]} cannot be imported: {cause}") from None
    if "error" in answer:
        raise SettingsError(f"--llmgen-target={answer['error']}")
    if not (answer["patterns"] or answer["native"]):
        raise SettingsError(f"--llmgen-target={answer['unsupported'][0]} {UNSUPPORTED}")
    return Library(
        tuple(answer["patterns"]),
        {module: Path(file) for module, file in answer["files"].items()},
        tuple(Native(*entry) for entry in answer["native"]),
        tuple(answer["unsupported"]),
    )
