"""Earlier runs of the suite, and whether one still says what a new run would."""

import ast
import subprocess
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._workspace.files import State, changed
from pytest_llmgen._workspace.sessions import Read, Session

# One for each kind of question, and a few targets. Each holds the gaps of a whole project.
_KEPT = 6


@dataclass(frozen=True)
class _Kept:
    job: Read
    state: State
    session: Session
    base: bytes


class Readings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: deque[_Kept] = deque(maxlen=_KEPT)

    def keep(self, job: Read, state: State, session: Session) -> None:
        """`state` is from before the run, so that an edit during it counts."""
        self._kept.appendleft(_Kept(job, state, session, merge_base(self._folder, session.diff)))

    def find(self, job: Read, state: State) -> Session | None:
        for kept in self._kept:
            is_same_kind = (kept.job.options, kept.job.wants_requests) == (job.options, job.wants_requests)
            if is_same_kind and _runs_the_same(kept, job, state):
                if kept.base == merge_base(self._folder, kept.session.diff):
                    return kept.session
        return None

    def clear(self) -> None:
        self._kept.clear()


def merge_base(folder: Path, reference: str | None) -> bytes:
    """Empty where there is none. A commit or a fetch changes it, and so a diff, but no file."""
    if reference is None:
        return b""
    command = ["git", "merge-base", "--end-of-options", reference, "HEAD"]
    try:
        return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except OSError:
        return b""


def _runs_the_same(kept: _Kept, job: Read, state: State) -> bool:
    """Tests that are held back do not run, so writing and rewriting them leaves a reading true."""
    held_differently = set(kept.job.held_back) ^ set(job.held_back)
    paths = changed(kept.state, state) | {name.partition("::")[0] for name in held_differently}
    if paths and any("::" not in each.nodeid for each in kept.session.failures):
        return False  # a file that could not be imported may have needed one of these
    for path in paths:
        if not kept.session.is_test_file(path):
            if kept.state.get(path) != state.get(path):
                return False
            continue
        before = _what_runs(path, kept.state, kept.job.held_back)
        if before != _what_runs(path, state, job.held_back):
            return False
        if before is None and path in kept.session.imported:  # another test file imports it
            return False
    return True


def _what_runs(path: str, state: State, held_back: Sequence[str]) -> object:
    """Equal for two versions of a test file that differ only in tests that are held back."""
    if path in held_back or path not in state:
        return None
    names = {name.removeprefix(f"{path}::") for name in held_back if name.startswith(f"{path}::")}
    try:
        tree = parse(decode_source(state[path].content or b"\0"))
    except (Unreadable, SyntaxError, UnicodeError, LookupError):
        return state[path]
    found = _drop_tests(tree, "", names)
    return ast.dump(tree), names - found


def _drop_tests(holder: ast.Module | ast.ClassDef, prefix: str, names: set[str]) -> set[str]:
    found = set()
    for node in holder.body[:]:
        if isinstance(node, ast.ClassDef):
            found |= _drop_tests(node, f"{prefix}{node.name}::", names)
        elif isinstance(node, TestDef) and prefix + node.name in names and not _calls_on_import(node):
            holder.body.remove(node)
            found.add(prefix + node.name)
    return found


def _calls_on_import(function: TestDef) -> bool:
    """Its parameters may be made by the code under test."""
    nodes = (node for part in (function.args, *function.decorator_list) for node in ast.walk(part))
    return any(isinstance(node, ast.Call) and not ast.unparse(node).startswith("pytest.") for node in nodes)
