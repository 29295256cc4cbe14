"""Which tests `llmgen prove` is asked about."""

import ast
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.util import decode_source, find_spec
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.parsing import Unreadable, parse

Functions = dict[str, str] | None
"""The code of a file's functions, by name. None where it cannot be parsed."""


def named_tests(folder: Path, names: Sequence[str]) -> list[str]:
    """Absolute paths of files, with the rest of a node id. pytest or JUnit decides which files hold tests."""
    found = []
    for name in names:
        path, separator, rest = name.partition("::")
        place = Path(os.path.abspath(folder / path))
        if not place.exists():
            raise SettingsError(f"{path}: no such file or folder")
        files = _source_files(place) if place.is_dir() else [place]
        found += [f"{file}{separator}{rest}" for file in files]
    return list(dict.fromkeys(found))


def changed_tests(folder: Path, reference: str) -> list[str]:
    """The functions that were added or changed. A new comment or a move is no change."""
    found = _changed(folder, reference, ".py", _python_functions)
    if find_spec("tree_sitter_java"):
        found += _changed(folder, reference, ".java", _java_methods)
    return found


def is_java(name: str) -> bool:
    return name.partition("::")[0].endswith(".java")


def _changed(folder: Path, reference: str, suffix: str, functions: Callable[[bytes], Functions]) -> list[str]:
    diff = changes_since(reference, folder, suffix)
    moved = {code for content in diff.deleted for code in (functions(content) or {}).values()}
    found = []
    for path, content in diff.before.items():
        file, before = os.path.abspath(folder / path), functions(content) or {}
        if (now := functions(_content(file))) is None:  # the judge will say why
            found.append(file)
            continue
        changed = [name for name, code in now.items() if code != before.get(name) and code not in moved]
        # A new file is taken whole, so that it is not even imported unconfined.
        found += [f"{file}::{name}" for name in changed] if content or len(changed) < len(now) else [file]
    return found


def _content(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError:
        return b"\0"  # which no parser takes


def _source_files(folder: Path) -> Iterator[Path]:
    for here, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "site-packages")
        yield from (Path(here, name) for name in sorted(names) if name.endswith((".py", ".java")))


def _java_methods(content: bytes) -> Functions:
    from pytest_llmgen._java.source.junit_files import methods_in  # it needs an extra

    return methods_in(content.decode("utf-8-sig", errors="replace"))


def _python_functions(content: bytes) -> Functions:
    try:
        return dict(_functions(parse(decode_source(content)).body))
    except (Unreadable, SyntaxError, UnicodeError, LookupError):
        return None


def _functions(block: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, str]]:
    for node in block:
        if isinstance(node, TestDef):
            yield prefix + node.name, ast.dump(node)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}::")
