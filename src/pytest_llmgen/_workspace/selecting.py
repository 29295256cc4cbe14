"""Which tests `llmgen prove` is asked about."""

import ast
import os
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.parsing import Unreadable, parse, read_source


def named_tests(folder: Path, names: Sequence[str]) -> list[str]:
    """Absolute paths of files, with the rest of a node id. pytest decides which files hold tests."""
    found = []
    for name in names:
        path, separator, rest = name.partition("::")
        place = Path(os.path.abspath(folder / path))
        if not place.exists():
            raise SettingsError(f"{path}: no such file or folder")
        files = _python_files(place) if place.is_dir() else [place]
        found += [f"{file}{separator}{rest}" for file in files]
    return list(dict.fromkeys(found))


def changed_tests(folder: Path, reference: str) -> list[str]:
    """The functions that were added or changed. A new comment or a move is no change."""
    diff = changes_since(reference, folder, ".py")
    moved = {code for content in diff.deleted for code in _old_functions(content).values()}
    found = []
    for path, content in diff.before.items():
        file, before = os.path.abspath(folder / path), _old_functions(content)
        try:
            now = dict(_functions(parse(read_source(Path(file))).body))
        except Unreadable:  # pytest will say why
            found.append(file)
            continue
        changed = [name for name, code in now.items() if code != before.get(name) and code not in moved]
        # A new file is taken whole, so that it is not even imported unconfined.
        found += [f"{file}::{name}" for name in changed] if content or len(changed) < len(now) else [file]
    return found


def _python_files(folder: Path) -> Iterator[Path]:
    for here, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "site-packages")
        yield from (Path(here, name) for name in sorted(names) if name.endswith(".py"))


def _old_functions(content: bytes) -> dict[str, str]:
    try:
        return dict(_functions(parse(decode_source(content)).body))
    except (Unreadable, SyntaxError, UnicodeError):
        return {}


def _functions(block: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, str]]:
    for node in block:
        if isinstance(node, TestDef):
            yield prefix + node.name, ast.dump(node)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}::")
