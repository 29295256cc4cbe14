"""Making sure that kept tests can import the source, also in later runs without this plugin."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from pytest_llmgen._core.files import write_atomically

_CONFTEST = '''\
"""Lets the tests in this folder import the project without installing it."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[{depth}]

'''


class Importability:
    """Where each top-level name of the source leads, for a test in the output folder."""

    def __init__(self, root: Path, modules: Mapping[str, str], sys_path: Sequence[str]) -> None:
        self.missing_roots: list[Path] = []
        """What a conftest must put on `sys.path`."""
        self.elsewhere: dict[str, str] = {}
        """Names that import another copy of the code, which is not measured, and that copy's file."""
        self._root = root
        tops = {name.partition(".")[0]: (name, path) for name, path in modules.items()}
        for top, (name, path) in sorted(tops.items()):
            file = root / path
            import_root = file.parents[name.count(".") + (file.name == "__init__.py")]
            origin = _origin(top, sys_path)
            if origin is None:
                if import_root not in self.missing_roots:
                    self.missing_roots.append(import_root)
            elif origin and not _is_within(Path(origin), import_root / top, file):
                self.elsewhere[top] = origin

    @contextlib.contextmanager
    def conftest(self, out: Path) -> Iterator[Path | None]:
        """The file that was written, if one was needed. It stays only if tests stand beside it.

        It comes before the tests, so that a run that is killed leaves none that cannot be imported.
        """
        path = out / "conftest.py"
        if not self.missing_roots or path.exists():
            yield None
            return
        write_atomically(path, self._conftest_text(out).encode())
        try:
            yield path
        finally:
            if all(file == path for file in out.glob("*.py")):
                path.unlink(missing_ok=True)

    def _conftest_text(self, out: Path) -> str:
        text = _CONFTEST.format(depth=len(out.relative_to(self._root).parts))
        for root in self.missing_roots:
            relative = Path(os.path.relpath(root, self._root)).as_posix()
            folder = "PROJECT" if relative == "." else f"PROJECT / {json.dumps(relative, ensure_ascii=False)}"
            text += f"sys.path.insert(0, str({folder}))\n"
        return text


@contextlib.contextmanager
def on_path(sys_path: Sequence[str]) -> Iterator[None]:
    current, sys.path[:] = sys.path[:], sys_path
    try:
        yield
    finally:
        sys.path[:] = current


def _is_within(path: Path, *places: Path) -> bool:
    return any(path.resolve().is_relative_to(place.resolve()) for place in places)


def _origin(top: str, sys_path: Sequence[str]) -> str | None:
    """The file that `import top` would load with this path; empty for a namespace package."""
    imported = sys.modules.pop(top, None)
    try:
        with on_path(sys_path):
            spec = find_spec(top)
    finally:
        if imported is not None:
            sys.modules[top] = imported
    if spec is None:
        return None
    # What the suite really imported counts: a test module may have changed the path for it.
    return getattr(imported, "__file__", None) or spec.origin or ""
