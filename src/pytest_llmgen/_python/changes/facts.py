"""What a caller can see of a value, as a flat table that another process can compare with its own.

Each key is the way to one scalar, such as `(root, "{}.lines", "{}[0]")`. Only keys that both versions have
are compared, so a new attribute is no difference, and one timestamp does not hide the total beside it.
What a refactoring is free to change has no key: private attributes and classes, the order of a dict or a
set, and which kind of iterator or mapping it is.
"""

import enum
import functools
import inspect
import io
import itertools
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from pytest_llmgen._python.worker.project import Project
from pytest_llmgen._python.worker.values import Unwritable, Writer

Key = tuple[int | str, ...]
"""A root, then templates that each make an expression from the one before."""
Facts = dict[Key, str | float]

LISTED = "list({})"
AWAITED = "asyncio.run({})"
MAX_ITEMS = 60
SAMPLED = f"list(itertools.islice({{}}, {MAX_ITEMS}))"
TYPE_NAME = "type({}).__name__"

_MAX_FACTS = 400
_MAX_DEPTH = 6
_MAX_FILE_BYTES = 10_000
_MAX_INT_BITS = 10_000
_SCALARS = (type(None), bool, int, complex, str, bytes)
# Addresses, and the places of code, which move with every edit.
_INCIDENTAL = re.compile(r" at 0x[0-9a-fA-F]+|\.py\W{1,3}(?:line )?\d+|<locals>|<function ")


@dataclass(frozen=True)
class Spelling:
    code: str | None
    """None where no short expression makes an equal value."""
    imports: frozenset[str]
    type_name: str


class FactTable:
    def __init__(
        self, project: Project, is_secret: Callable[[str], bool], writer: Callable[[], Writer] | None
    ):
        """With a `writer`, each value is also spelled as code, which is slow."""
        self.facts: Facts = {}
        self.spellings: dict[Key, Spelling] = {}
        self._project, self._is_secret, self._writer = project, is_secret, writer
        self._room = 0
        self._ancestors: list[object] = []

    def add(self, key: Key, value: object) -> None:
        """An iterator is used up. What it raises at the root is raised here."""
        self._room, self._ancestors = _MAX_FACTS, []
        self._add(key, value)

    def _add(self, key: Key, value: object) -> None:
        if self._room <= 0 or len(key) > _MAX_DEPTH or any(value is each for each in self._ancestors):
            return
        self._room -= 1
        self.spell(key, value)
        if type(value) is float:
            self.facts[key] = value
        elif type(value) in _SCALARS:
            is_huge = type(value) is int and value.bit_length() > _MAX_INT_BITS
            self._note(key, f"{value:#x}" if is_huge else repr(value))
        else:
            self._ancestors.append(value)
            try:
                self._add_compound(key, value)
            finally:
                self._ancestors.pop()

    def _note(self, key: Key, text: str) -> None:
        if not self._is_secret(text) and not _INCIDENTAL.search(text):
            self.facts[key] = text

    def _part(self, key: Key, template: str, get: Callable[[], object]) -> None:
        """Reading it may run any code of the project."""
        with suppress(Exception):
            self._add((*key, template), get())

    def _add_compound(self, key: Key, value: Any) -> None:
        kind = type(value)
        is_ours = self._project.owns(kind.__module__)
        if isinstance(value, enum.Enum):
            self._note(key, f"<member {value.name}>")
        elif isinstance(value, type):
            self._note(key, "<class>" if value.__name__.startswith("_") else f"<class {value.__name__}>")
        elif isinstance(value, mock.NonCallableMock) or inspect.ismodule(value):
            self.facts[key] = "<object>"
        elif isinstance(value, io.IOBase):
            self.facts[key] = "<file>"
            self._part(key, "{}.getvalue()", lambda: value.getvalue())  # type: ignore[attr-defined]
        elif isinstance(value, Iterator):
            self.facts[key] = "<iterator>"
            items = list(itertools.islice(value, MAX_ITEMS + 1))
            self._add((*key, SAMPLED if len(items) > MAX_ITEMS else LISTED), items[:MAX_ITEMS])
        elif isinstance(value, Path) and value.is_relative_to(tempfile.gettempdir()):
            self._add_path(key, value)
        elif isinstance(value, list | tuple):
            self.facts[key] = "<list>" if isinstance(value, list) else "<tuple>"
            self._add((*key, "len({})"), len(value))
            for position, item in enumerate(itertools.islice(value, MAX_ITEMS)):
                self._add((*key, f"{{}}[{position}]"), item)
        elif isinstance(value, Mapping):
            self._add_mapping(key, value)
        elif isinstance(value, set | frozenset):
            self.facts[key] = "<set>"
            self._add((*key, "len({})"), len(value))
            self._part(key, "sorted(map(repr, {}))", lambda: sorted(map(repr, filter(_is_plain, value))))
        elif not is_ours and callable(value):
            self.facts[key] = "<object>"
        elif not is_ours and _has_own_repr(kind) and not hasattr(value, "__dict__"):
            with suppress(Exception):  # a date, a decimal, an array and the like
                self._note(key, repr(value))
        else:
            self.facts[key] = "<object>"
            self._add_object(key, value)

    def _add_mapping(self, key: Key, value: Mapping[object, object]) -> None:
        self.facts[key] = "<mapping>"
        self._add((*key, "len({})"), len(value))
        plain = [each for each in itertools.islice(value, 10 * MAX_ITEMS) if _is_plain(each)]
        names = {repr(each): each for each in plain if not self._is_secret(repr(each))}
        if len(names) == len(value):
            self._add((*key, "sorted(map(repr, {}))"), sorted(names))
        for name in sorted(names)[:MAX_ITEMS]:
            self._part(key, f"{{}}[{name}]", functools.partial(value.__getitem__, names[name]))

    def _add_path(self, key: Key, path: Path) -> None:
        """Its name differs in each run, but what was written there does not."""
        self.facts[key] = "<path>"
        with suppress(OSError):
            if path.is_dir():
                names = sorted(each.name for each in path.iterdir())
                self._add((*key, "sorted(each.name for each in {}.iterdir())"), names)
                for name in names[:MAX_ITEMS]:
                    self._add((*key, f"({{}} / {name!r})"), path / name)
            elif path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
                self._add((*key, "{}.read_bytes()"), path.read_bytes())

    def _add_object(self, key: Key, value: Any) -> None:
        kind = type(value)
        if not kind.__name__.startswith("_") and "<" not in kind.__qualname__:
            self._add((*key, TYPE_NAME), kind.__name__)
        names = {*getattr(value, "__dict__", ()), *self._declared(kind)}
        for name in sorted(name for name in names if str(name).isidentifier() and not name.startswith("_")):
            self._part(key, f"{{}}.{name}", functools.partial(getattr, value, name))
        if isinstance(value, Collection) and not isinstance(value, str | bytes):
            self._part(key, "len({})", lambda: len(value))
            self._part(key, SAMPLED, lambda: list(itertools.islice(value, MAX_ITEMS)))
        for show in (str, repr):
            # A generated `repr` lists private fields too.
            code = getattr(getattr(kind, f"__{show.__name__}__"), "__code__", None)
            is_ours = code is not None and self._project.paths[code.co_filename]
            if is_ours or (show is str and isinstance(value, str | int | float | BaseException)):
                self._part(key, f"{show.__name__}({{}})", functools.partial(show, value))

    def _declared(self, kind: type) -> Iterator[str]:
        """The properties and slots of the project's classes."""
        for owner in kind.__mro__:
            if self._project.owns(owner.__module__):
                for name, member in vars(owner).items():
                    if isinstance(member, property | functools.cached_property) or inspect.ismemberdescriptor(
                        member
                    ):
                        yield name

    def spell(self, key: Key, value: object) -> None:
        """It runs none of the project's code, and leaves the value as it is."""
        if self._writer is None:
            return
        writer, code = self._writer(), None
        with suppress(Unwritable):
            code = writer.write(value)
        self.spellings[key] = Spelling(code, frozenset(writer.imports), type(value).__name__)


def _has_own_repr(kind: type) -> bool:
    return any("__repr__" in vars(owner) for owner in kind.__mro__[:-1])


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in (*_SCALARS, float)


def expression_for(key: Key, root: str) -> str:
    for template in key[1:]:
        root = str(template).replace("{}", root, 1)
    return root
