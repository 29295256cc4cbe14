"""Which methods --llmgen-target and --llmgen-diff choose."""

import difflib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._engine.codebase import Changes
from pytest_llmgen._java.source.index import JavaIndex, Method, describe


def selected(index: JavaIndex, patterns: Sequence[str], changes: Changes | None) -> list[Method]:
    chosen: set[str] = set() if patterns else set(index.methods)
    for pattern in patterns:
        found = {method.name for method in _matching(index, pattern)}
        if not found:
            raise SettingsError(f"--llmgen-target={pattern} matches no method; {_hint(index, pattern)}")
        chosen |= found
    methods = [method for name, method in index.methods.items() if name in chosen]
    if changes is None:
        return methods
    olds = (*changes.before.values(), *changes.deleted)
    known = {
        (method.owner, method.fingerprint)
        for old in olds
        for method in describe("", old.decode("utf-8-sig", errors="replace")).methods
    }
    return [m for m in methods if m.path in changes.before and (m.owner, m.fingerprint) not in known]


def left_out(index: JavaIndex, patterns: Sequence[str]) -> dict[str, str]:
    """Deprecated and generated methods, with the reason. A pattern that matches nothing else names them."""
    matches = (_matching(index, pattern) for pattern in patterns)
    naming = (found for found in matches if all(_standing(index, each) for each in found))
    named = {method.name for found in naming for method in found}
    return {
        name: f"it is {standing}; name it with --llmgen-target to have it tested"
        for name, method in index.methods.items()
        if (standing := _standing(index, method)) and name not in named
    }


def _standing(index: JavaIndex, method: Method) -> str:
    """A private method has that of its callers, since a test would have to use one of them."""
    return method.standing or next((caller.standing for caller in index.callers(method)), "")


def _matching(index: JavaIndex, pattern: str) -> list[Method]:
    # A path may start from the working folder or from the root.
    places = {Path(os.path.abspath(base / pattern)) for base in (Path.cwd(), index.root)}
    return [method for method in index.methods.values() if _matches(pattern, places, index.root, method)]


def _matches(pattern: str, places: set[Path], root: Path, method: Method) -> bool:
    if pattern.endswith(".java") or "/" in pattern:
        within = any((root / method.path).is_relative_to(place) for place in places)
        return within or fnmatchcase(method.path, pattern) or fnmatchcase(method.path, f"*/{pattern}")
    name = method.name if "#" in pattern else method.name.partition("#")[0]
    label = name.partition(":")[2]
    spellings = (name, name.replace(":", "."), label, label.rpartition(".")[2])
    return any(fnmatchcase(each, pattern) or fnmatchcase(each, f"{pattern}.*") for each in spellings)


def _hint(index: JavaIndex, pattern: str) -> str:
    spellings = {
        spelling: name
        for name, method in reversed(index.methods.items())
        for spelling in (name, f"{method.owner}.{method.member}", method.member)
    }
    if close := difflib.get_close_matches(pattern, spellings, n=3, cutoff=0.7):
        return f"did you mean {' or '.join(dict.fromkeys(spellings[each] for each in close))}?"
    return "give a file, or com.acme:Class.method, within --llmgen-source"
