"""One test as its author wrote it, with the parts of its module that it needs. All of it is kept as text."""

import ast
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.source.syntax import callee, fixture_decorator, keyword, walk

GO_BACK = "monkeypatch.chdir('.')"
"""At its end, the test returns to the folder in which it began."""
ISOLATING_FIXTURE = "isolate_each_test"
ENVIRONMENT = "os.environ"

_HARMLESS = ("monkeypatch.delenv(", GO_BACK)
_MODULE_HOOKS = re.compile(r"(setup|teardown)_(module|function)|(setUp|tearDown)Module|pytest_generate_tests")
_RESTORING = re.compile(r"_is_restored\(\):\n +with mock\.patch\.dict\([\w.']+\):\n +yield$")
_WORDS_IN_A_NAME = 3


@dataclass(frozen=True)
class Owner:
    """The class of a test, without its tests."""

    name: str
    header: str
    members: tuple[str, ...]
    indent: str

    def around(self, tests: Iterable[str]) -> str:
        return f"{self.header}\n" + "\n\n".join([*self.members, *tests])


@dataclass(frozen=True)
class AuthoredTest:
    name: str
    text: str
    """With its comments and decorators, indented as in its class."""
    owner: Owner | None
    helpers: tuple[str, ...]
    """Statements of its module, in their order."""
    imports: tuple[str, ...]
    """One name each."""
    position: int
    """Among the tests of its reply."""
    isolation: tuple[str, ...] = ()
    """Our lines that can harm no other test, as in unsetting a variable. One fixture has them for all."""
    pins: tuple[str, ...] = ()
    """Our other lines that settle what it consults. They go into a fixture that only it uses."""
    restores: tuple[str, ...] = ()
    """What a fixture of ours puts back after each test: ENVIRONMENT, or a module that the test reloads."""

    @property
    def source(self) -> str:
        """A module with this test alone."""
        text = self.pinned_text
        test = self.owner.around([text]) if self.owner else text
        fixtures = [isolating_fixture(self.isolation)] if self.isolation else []
        return "\n\n\n".join(["\n".join(self.all_imports), *self.all_helpers, *fixtures, test]) + "\n"

    @property
    def key(self) -> str:
        """The same for tests that differ only in their name, layout or comments."""
        unnamed = replace(self, text=renamed(self.text, self.name, "test"))
        text = ast.unparse(ast.parse(unnamed.source))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]

    @property
    def all_imports(self) -> tuple[str, ...]:
        needed = ["import pytest"] if self.isolation or self.pins else []
        if any(re.search(r"(?<![\w.'])os\.", pin) for pin in self.pins):
            needed.append("import os")
        if ENVIRONMENT in self.restores:
            needed.append("import os")
        if self.restores:
            needed += ["from unittest import mock", "import pytest"]
        return tuple(dict.fromkeys([*self.imports, *needed]))

    @property
    def all_helpers(self) -> tuple[str, ...]:
        ours = list(map(_restoring_fixture, self.restores))
        if self.pins:
            ours.append(_fixture(self._pinning_fixture, self.pins, autouse=False))
        return (*ours, *self.helpers)

    @property
    def pinned_text(self) -> str:
        if not self.pins:
            return self.text
        mark = f'@pytest.mark.usefixtures("{self._pinning_fixture}")'
        return re.sub(r"(?m)^([ \t]*)(?=@|def |async def )", rf"\1{mark}\n\1", self.text, count=1)

    @property
    def _pinning_fixture(self) -> str:
        return "fixed_" + "_and_".join(list(dict.fromkeys(map(_pinned_thing, self.pins)))[:_WORDS_IN_A_NAME])

    def pinned(self, lines: Iterable[str]) -> "AuthoredTest":
        lines = list(lines)
        isolation = sorted({*self.isolation, *(line for line in lines if line.startswith(_HARMLESS))})
        pins = dict.fromkeys([*self.pins, *(line for line in lines if line not in isolation)])
        return replace(self, isolation=tuple(isolation), pins=tuple(pins))

    def function_in(self, tree: ast.Module) -> TestDef:
        """In the tree of `source`."""
        last = tree.body[-1]
        function = last.body[-1] if isinstance(last, ast.ClassDef) else last
        assert isinstance(function, TestDef)
        return function


def renamed(definition: str, old: str, new: str) -> str:
    pattern = rf"(?m)^([ \t]*(?:async +def|def|class) +){re.escape(old)}\b"
    return re.sub(pattern, rf"\g<1>{new}", definition, count=1)


def isolating_fixture(lines: Sequence[str], name: str = ISOLATING_FIXTURE) -> str:
    return _fixture(name, lines, autouse=True)


def isolation_by(node: ast.stmt) -> set[str]:
    """The lines of an automatic fixture that has only harmless ones."""
    lines = {ast.unparse(step) for step in node.body} if isinstance(node, TestDef) else set()
    return lines if _is_autouse(node) and all(line.startswith(_HARMLESS) for line in lines) else set()


def only_restores(node: ast.stmt) -> bool:
    """It is one of our fixtures that put something back, which can harm no test."""
    return _is_autouse(node) and _RESTORING.search(ast.unparse(node)) is not None


def affects_every_test(node: ast.stmt) -> bool:
    """For a statement of a test module."""
    if isinstance(node, TestDef):
        return _is_autouse(node) or _MODULE_HOOKS.fullmatch(node.name) is not None
    if isinstance(node, ast.ClassDef):
        return False
    parts = walk(node)
    skips = any(callee(part).endswith(("importorskip", "pytest.skip")) for part in parts)
    return skips or any(isinstance(part, ast.Name) and part.id == "pytestmark" for part in parts)


def _is_autouse(node: ast.stmt) -> bool:
    decorator = fixture_decorator(node)
    return bool(decorator and getattr(keyword(decorator, "autouse"), "value", False))


def _restoring_fixture(thing: str) -> str:
    """pytest sets up automatic fixtures by name, and the environment's must outlast `monkeypatch`."""
    name, target = "environment", thing
    if thing != ENVIRONMENT:
        name, target = thing.rpartition(".")[2].strip("_") + "_module", f'"{thing}.__dict__"'
    body = f"    with mock.patch.dict({target}):\n        yield"
    return f"@pytest.fixture(autouse=True)\ndef {name}_is_restored():\n{body}"


def _fixture(name: str, lines: Sequence[str], *, autouse: bool) -> str:
    parameters = "monkeypatch, tmp_path" if any("tmp_path" in line for line in lines) else "monkeypatch"
    decorator = "@pytest.fixture(autouse=True)" if autouse else "@pytest.fixture"
    return "\n    ".join([f"{decorator}\ndef {name}({parameters}):", *lines])


def _pinned_thing(pin: str) -> str:
    """`folder`, `home`, or the last part of the name that the line sets."""
    name = re.search(r"(\w+)'", pin)
    if name is None:
        return "folder"
    return "home" if "setenv" in pin and "tmp_path" in pin else name[1].strip("_").lower()
