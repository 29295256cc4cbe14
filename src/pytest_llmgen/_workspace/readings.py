"""Earlier runs of the suite, and how much of one still holds.

Running the suite is most of the cost of an answer. Two facts save most runs while someone writes tests.
A test that is held back does not run, so it can change freely. And a new test only adds to what the suite
reaches, so its file can run alone.
"""

import ast
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from pytest_llmgen._core.git import run_git
from pytest_llmgen._pytest.reading import Reading
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._workspace.files import State, changed
from pytest_llmgen._workspace.sessions import Read, Session

# One for each kind of question, and a few targets. Each holds the gaps of a whole project.
_KEPT = 6
# Importing one of these can change what every test in the file does.
_FAR_REACHING = ("*", "pytest_", "pytestmark", "setup", "teardown")


@dataclass(frozen=True, eq=False)
class _Kept:
    job: Read
    state: State
    session: Session
    base: bytes


class Found(NamedTuple):
    session: Session
    grown: frozenset[str]
    """The test files that have gained tests since."""


class Readings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: deque[_Kept] = deque(maxlen=_KEPT)

    def keep(self, job: Read, state: State, session: Session) -> None:
        """`state` is from before the run, so that an edit during it counts."""
        self._kept.appendleft(_Kept(job, state, session, merge_base(self._folder, session.diff)))

    def find(self, job: Read, state: State) -> Found | None:
        """The run that leaves the least to do."""
        usable = {}
        for kept in self._kept:
            is_same_kind = (kept.job.options, kept.job.wants_requests) == (job.options, job.wants_requests)
            if is_same_kind and (grown := _grown(kept, job, state)) is not None:
                if kept.base == merge_base(self._folder, kept.session.diff):
                    usable[kept] = grown
        if not usable:
            return None
        best = min(usable, key=lambda kept: len(usable[kept]))
        self._kept.remove(best)
        self._kept.appendleft(best)
        return Found(best.session, usable[best])

    def clear(self) -> None:
        self._kept.clear()


def joined(earlier: Reading, added: Reading) -> Reading:
    """The gaps and the passing tests of both runs together. Its other figures stay those of the first."""
    assert earlier.python and added.python
    ran = {path for path, file in added.survey.coverage.items() if file.covered}
    left = {target.name: target.goals for target in added.survey.targets}
    targets = tuple(
        replace(each, goals=each.goals & left.get(each.name, frozenset())) if each.path in ran else each
        for each in earlier.survey.targets
    )
    passed = sorted({*earlier.python.passed, *added.python.passed} - {*added.failed})
    return replace(
        earlier,
        survey=replace(earlier.survey, targets=targets),
        python=replace(earlier.python, passed=tuple(passed)),
    )


def merge_base(folder: Path, reference: str | None) -> bytes:
    """Empty where there is none. A commit or a fetch changes it, and so a diff, but no file."""
    if reference is None:
        return b""
    try:
        return run_git(folder, "merge-base", "--end-of-options", reference, "HEAD").stdout
    except OSError:
        return b""


def _grown(kept: _Kept, job: Read, state: State) -> frozenset[str] | None:
    """None where anything else has changed, too."""
    held_differently = set(kept.job.held_back) ^ set(job.held_back)
    paths = changed(kept.state, state) | {name.partition("::")[0] for name in held_differently}
    if paths and any("::" not in each.nodeid for each in kept.session.failures):
        return None  # a file that could not be imported may have needed one of these
    others = {path for path in paths if not kept.session.is_test_file(path)}
    if any(kept.state.get(path) != state.get(path) for path in others):
        return None
    grown = set()
    for path in paths - others:
        try:
            before, now = (
                _what_runs(path, kept.state, kept.job.held_back),
                _what_runs(path, state, job.held_back),
            )
        except (Unreadable, SyntaxError, UnicodeError, LookupError):
            return None
        if before is None and path in kept.session.imported:  # another test file imports it
            return None
        if before != now:
            if before is not None and not _only_adds(before, now):
                return None
            grown.add(path)
    return frozenset(grown)


class _Part(NamedTuple):
    """A statement of a test file, or of a class in it; or one name that it imports."""

    code: str
    names: frozenset[str] = frozenset()
    """Those that it binds or uses."""
    adds: str = ""
    """The name that it binds, if no other test can be affected but through that name."""


def _what_runs(path: str, state: State, held_back: Sequence[str]) -> list[_Part] | None:
    """Equal for two versions of a test file that differ only in tests that are held back."""
    if path in held_back or path not in state:
        return None
    held = {name.removeprefix(f"{path}::") for name in held_back if name.startswith(f"{path}::")}
    tree = parse(decode_source(state[path].content or b"\0"))
    parts = list(_parts(tree.body, "", held))
    # What is still held is no whole function, but a class or one row of parameters.
    return [*parts, *map(_Part, sorted(held))]


def _parts(block: list[ast.stmt], prefix: str, held: set[str]) -> Iterator[_Part]:
    """Takes the tests that it leaves out from `held`."""
    for node in block:
        if isinstance(node, TestDef) and prefix + node.name in held and not _calls_on_import(node):
            held.remove(prefix + node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                code = f"{prefix}{getattr(node, 'level', 0)} {getattr(node, 'module', '')} {ast.dump(alias)}"
                yield _Part(code, frozenset({name}), "" if name.lower().startswith(_FAR_REACHING) else name)
        elif isinstance(node, ast.ClassDef):
            body, node.body = node.body, []
            yield _statement(node, prefix)
            yield from _parts(body, f"{prefix}{node.name}::", held)
        else:
            yield _statement(node, prefix)


def _statement(node: ast.stmt, prefix: str) -> _Part:
    own = getattr(node, "name", "")
    names = {getattr(each, "id", None) or getattr(each, "arg", None) or "" for each in ast.walk(node)}
    is_a_test = own.lower().startswith("test") and "autouse" not in names
    return _Part(
        prefix + ast.dump(node), frozenset({prefix + own, *names}), prefix + own if is_a_test else ""
    )


def _only_adds(before: list[_Part], now: list[_Part] | None) -> bool:
    """Whether the tests that were there still run as they did."""
    if now is None or [part for part in now if part in before] != before:
        return False
    taken = {name for part in before for name in part.names}
    return all(part.adds and part.adds not in taken for part in now if part not in before)


def _calls_on_import(function: TestDef) -> bool:
    """Its parameters may be made by the code under test."""
    nodes = (node for part in (function.args, *function.decorator_list) for node in ast.walk(part))
    return any(isinstance(node, ast.Call) and not ast.unparse(node).startswith("pytest.") for node in nodes)
