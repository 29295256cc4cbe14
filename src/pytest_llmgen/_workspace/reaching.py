"""Which test files an edit can have turned red. It goes by names, and errs towards too many."""

import ast
import os
from collections.abc import Collection, Iterator, Mapping
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._pytest.narrowing import LAUNCHERS
from pytest_llmgen._pytest.settings.sources import TEST_FOLDERS
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.mentions import REGISTERED, File, leading_to
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._workspace.files import State, edited
from pytest_llmgen._workspace.sessions import Session


class Reaching:
    """Remembers which test files were green, and with which code."""

    def __init__(self) -> None:
        self._state: State = {}
        self._green: frozenset[str] = frozenset()
        self._imported: frozenset[str] = frozenset()
        self._last: Session | None = None
        self._files: dict[str, tuple[bytes, File]] = {}

    def record(self, state: State, left_out: frozenset[str], session: Session) -> None:
        """After a run that came to its end."""
        self._state, self._last = state, session
        self._green = left_out | session.green_files
        imported = state.keys() if session.is_distributed else session.imported
        self._imported = frozenset(state.keys() & {*self._imported, *imported, *session.green_files})

    def still_green(self, state: State) -> frozenset[str]:
        """The test files that need not run again."""
        paths = edited(self._state, state)
        if self._last is None or any(map(_concerns_every_test, paths)):
            return frozenset()
        try:
            seeds = {name for path in paths for name in self._changed_names(path, state)}
            known = state.keys() & (self._imported | paths)
            files = {path: self._file(path, state) for path in known if path.endswith(".py")}
        except (Unreadable, SyntaxError, UnicodeError, LookupError):
            return frozenset()
        self._files = {path: each for path, each in self._files.items() if path in files}
        names = leading_to(seeds | LAUNCHERS, list(files.values())) if seeds else frozenset()
        conftests = (file for path, file in files.items() if os.path.basename(path) == "conftest.py")
        if REGISTERED in names or any(_runs_for_every_test(file, names) for file in conftests):
            return frozenset()
        if any(_is_left_for_a_framework(path, state, files, names) for path in files):
            return frozenset()
        # A doctest's examples are strings, in which names are not looked for.
        tests = filter(self._last.is_test_file, self._green - paths)
        return frozenset(path for path in tests if path in files and names.isdisjoint(files[path].mentions))

    def _changed_names(self, path: str, state: State) -> Iterator[str]:
        old, new = (_parts(each[path].content if path in each else b"") for each in (self._state, state))
        differing = {name for name, _ in old ^ new}
        if "" not in differing:
            yield from differing
            return
        # Any function of the module may depend on a statement outside the functions.
        yield Path(path).parent.name if path.endswith("__init__.py") else Path(path).stem
        yield from (name for name, _ in old | new if name)
        if path in state:
            yield from (name for each in self._file(path, state).statements for name in each.binds if name)

    def _file(self, path: str, state: State) -> File:
        content = state[path].content
        if content is None:
            raise Unreadable(path)
        if path not in self._files or self._files[path][0] != content:
            assert self._last and self._last.root
            folders = Path(os.path.relpath(path, self._last.root)).parts[:-1]
            is_test = self._last.is_test_file(path) or any(name in TEST_FOLDERS for name in folders)
            is_source = not is_test and os.path.basename(path) != "conftest.py"
            self._files[path] = content, File(decode_source(content), is_source=is_source)
        return self._files[path][1]


def _concerns_every_test(path: str) -> bool:
    """Any test may read a file that is not Python, such as a template or pytest's own settings."""
    return not path.endswith(".py") or os.path.basename(path) == "conftest.py"


def _runs_for_every_test(conftest: File, names: Collection[str]) -> bool:
    """Whether a hook, an autouse fixture or its import leads to the edit."""
    for statement in conftest.statements:
        if not statement.mentions.isdisjoint(names):
            is_hook = any(name.startswith("pytest_") for name in statement.binds)
            is_a_call = not any(statement.binds) and len(statement.mentions) > 1
            if is_hook or is_a_call or "autouse" in statement.mentions:
                return True
    return False


def _is_left_for_a_framework(
    path: str, state: State, files: Mapping[str, File], names: frozenset[str]
) -> bool:
    """Whether the edit leads to a variable of this module that no code reads, such as `urlpatterns`."""
    if names.isdisjoint(files[path].mentions):
        return False
    try:
        block = parse(decode_source(state[path].content or b"")).body
    except Unreadable:
        return False
    for node in block:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            variables = names_in(" ".join(map(ast.unparse, targets))) - {"__all__"}
            if variables and not names.isdisjoint(names_in(ast.unparse(node.value))):
                if not any(_reads(file, variables) for file in files.values()):
                    return True
    return False


def _reads(file: File, variables: frozenset[str]) -> bool:
    statements = file.statements if variables & file.mentions else ()
    return any(variables & each.mentions and not variables & each.binds for each in statements)


def _parts(content: bytes | None) -> set[tuple[str, str]]:
    """A module's code, by the name through which a test gets at it; all other code under no name."""
    if content is None:
        raise Unreadable("is too large")
    parts, others = set(), []
    for node in parse(decode_source(content)).body:
        if isinstance(node, TestDef) and not node.decorator_list and not node.name.endswith("__"):
            parts.add((node.name, ast.dump(node)))
        elif isinstance(node, ast.ClassDef) and not node.decorator_list:
            # An instance can come from anywhere, so the methods' names count as well as the class's.
            methods = (each for each in node.body if isinstance(each, TestDef))
            parts.update((each.name, ast.dump(each)) for each in methods if not each.name.endswith("__"))
            parts.add((node.name, ast.dump(node)))
        else:
            others.append(ast.dump(node))
    return parts | {("", "\n".join(others))}
