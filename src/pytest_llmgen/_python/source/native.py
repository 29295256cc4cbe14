"""Library functions without Python source.

Each gets a stand-in: a Python function with its name and docs, whose one line calls it. Trials put the
stand-in in its place, so that reaching that line and noticing its mutants means that the call was checked.
Kept tests know nothing of this, and run against the real function.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_llmgen._core.files import ignored_folder, write_atomically
from pytest_llmgen._python.source.parsing import read_source

VARIABLE = "LLMGEN_STAND_INS"
PLUGIN = "pytest_llmgen._python.source.native_plugin"

# It is no identifier, so module names start below it.
_FOLDER = "native-apis"
_DOC_CHARACTERS = 2500
_STAND_IN = '''

def {name}(*args, **kwargs):
    """{doc}"""
    return native_code(*args, **kwargs)
'''


@dataclass(frozen=True)
class Native:
    module: str
    name: str
    doc: str

    @property
    def target(self) -> str:
        return f"{self.module}:{self.name}"


@dataclass(frozen=True)
class StandIns:
    files: Mapping[str, Path]
    """By module."""
    natives: Sequence[Native]

    @property
    def variables(self) -> dict[str, str]:
        """For `native_plugin`."""
        return {VARIABLE: json.dumps([(n.module, n.name, str(self.files[n.module])) for n in self.natives])}


def write_stand_ins(natives: Sequence[Native], module_files: Mapping[str, Path], cache: Path) -> StandIns:
    """A module that has source keeps it in its copy, so that its other names are still known."""
    by_module: dict[str, list[Native]] = defaultdict(list)
    for native in natives:
        by_module[native.module].append(native)
    files = {}
    for module, members in by_module.items():
        top = ignored_folder(cache) / _FOLDER
        *packages, last = module.split(".")
        for length in range(1, len(packages) + 1):
            if not (marker := top.joinpath(*packages[:length], "__init__.py")).exists():
                write_atomically(marker, b"")
        real = module_files.get(module)
        is_package = real is not None and real.name == "__init__.py"
        files[module] = top.joinpath(*packages, f"{last}/__init__.py" if is_package else f"{last}.py")
        # A module with `__getattr__` may offer any name, as a native one does.
        text = (read_source(real) if real else "") + "\n__getattr__ = None\n"
        text += "".join(_STAND_IN.format(name=each.name, doc=_docstring(each.doc)) for each in members)
        write_atomically(files[module], text.encode(errors="replace"))
    return StandIns(files, natives)


def _docstring(doc: str) -> str:
    lines = (
        doc[:_DOC_CHARACTERS].replace("\\", "\\\\").replace('"""', r"\"\"\"").replace("\0", "").splitlines()
    )
    return "\n    ".join([*lines, ""]) if lines else "Implemented natively."
