"""Notes what a test consults outside itself: files, folders, variables and the machine.

Confinement judges what a test does. That is not enough: a test that found nothing to delete in this working
copy will find something in another. But a run that asks the world nothing goes the same way everywhere. So
each question is noted here, and the test must then settle the answer itself, or is not kept.

What a module asks while it is imported is noted too, with the line, since its globals keep the answer.
"""

import importlib
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, ClassVar, cast

from pytest_llmgen._trial.askers import Asker, Askers, Role
from pytest_llmgen._trial.consults import (
    DRAW_FUNCTIONS,
    HOME_VARIABLES,
    MACHINE_FUNCTIONS,
    PERSONAL_VARIABLES,
    Consult,
    Kind,
)
from pytest_llmgen._trial.places import Places, Use
from pytest_llmgen._trial.private import Substitute
from pytest_llmgen._trial.spies import Spy, spy_on

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# These have a path first, and its `dir_fd` last.
_CHANGES = ("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime", "shutil.rmtree")
# Where a library keeps a user's files.
_FOLDER_VARIABLES = ("XDG_", "APPDATA", "LOCALAPPDATA", *HOME_VARIABLES)
# pytest and the worker set these for every test.
_GIVEN_VARIABLES = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION")
_EVERY_VARIABLE = "*"
_CODE_SUFFIXES = (".py", ".pyc", ".zip", ".egg", ".mo")
_CHECKOUT_SECONDS = 40 * 86400 + 3723


class Refused(Exception):
    """Raised in place of an answer, while `Outside.refusing`."""


@dataclass
class Notes:
    """Of one test."""

    consults: set[Consult] = field(default_factory=set)
    settled: set[str] = field(default_factory=set)
    """The variables that the test has set or removed."""
    values: set[str] = field(default_factory=set)
    """What it read in the user's environment."""


class Outside:
    _installed: ClassVar["Outside"]

    def __init__(
        self, askers: Askers, places: Places, substitute: Substitute, kept: Collection[str], *, varies: bool
    ) -> None:
        """`kept` are the variables that the user says the tests need."""
        self.askers = askers
        self.at_import: dict[str, dict[int, set[Consult]]] = defaultdict(lambda: defaultdict(set))
        """By module and line."""
        self._places, self.substitute = places, substitute
        self._varies = varies
        self._written: set[str] = set()
        self._settled = {*kept, *_GIVEN_VARIABLES}
        self._notes: Notes | None = None
        self.runs_a_test = False
        self._refusing = False
        self._listed_at: object = None
        self._local = threading.local()

    @classmethod
    def installed(cls) -> "Outside":
        """A process has one, for good: an audit hook cannot be removed."""
        return cls._installed

    def install(self) -> None:
        Outside._installed = self
        for name in ("lstat", "readlink"):
            spy_on(os, name, self._look)
        spy_on(os, "stat", self._stat)
        spy_on(os, "access", self._access)
        for name in ("exists", "lexists", "isfile", "isdir", "islink"):
            if not hasattr(getattr(os.path, name), "__code__"):  # on Windows, they bypass `os.stat`
                spy_on(os.path, name, self._look)
        spy_on(os, "open", self._os_open)
        spy_on(os, "getcwd", self._getcwd)
        for kind, functions in ((Kind.MACHINE, MACHINE_FUNCTIONS), (Kind.DRAW, DRAW_FUNCTIONS)):
            for dotted in functions:
                module, _, name = dotted.partition(".")
                with suppress(ImportError):
                    spy_on(importlib.import_module(module), name, partial(self._call, kind, dotted))
        self._watch_environment()
        handlers = self._audit_handlers()

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](arguments)

        sys.addaudithook(audit)

    @contextmanager
    def watching(self) -> Iterator[Notes]:
        self._notes = Notes()
        try:
            yield self._notes
        finally:
            self._notes = None

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """For reading a value's properties, which must not make the test depend on anything."""
        self._refusing = True
        try:
            yield
        finally:
            self._refusing = False

    def _audit_handlers(self) -> dict[str, Callable[[tuple[Any, ...]], None]]:
        def opened(arguments: tuple[Any, ...]) -> None:
            reading: Use = "read a decoy" if self.substitute.is_serving else "read"
            self._path(arguments[0], "change" if arguments[2] & _WRITE_FLAGS else reading)

        def changed(arguments: tuple[Any, ...]) -> None:
            if arguments[-1] in (None, -1):
                self._path(arguments[0], "change")

        def renamed(arguments: tuple[Any, ...]) -> None:
            changed(arguments)
            changed(arguments[1:])

        def listed(arguments: tuple[Any, ...]) -> None:
            self._path(os.curdir if arguments[0] is None else arguments[0], "list")

        def connected(arguments: tuple[Any, ...]) -> None:
            name = str(arguments[0])
            if name and ":memory:" not in name and "mode=memory" not in name:
                self._path(name.removeprefix("file:").partition("?")[0], "read")

        def made(arguments: tuple[Any, ...]) -> None:
            self._places.made.add(os.fsdecode(arguments[0]))

        return {
            "open": opened,
            "os.listdir": listed,
            "os.scandir": listed,
            "os.chdir": lambda arguments: self._path(arguments[0], "look"),
            "os.rename": renamed,
            "sqlite3.connect": connected,
            "tempfile.mkdtemp": made,
            "tempfile.mkstemp": made,
            "os.putenv": lambda arguments: self._settle(os.fsdecode(arguments[0])),
            "os.unsetenv": lambda arguments: self._settle(os.fsdecode(arguments[0])),
            **dict.fromkeys(_CHANGES, changed),
        }

    def _look(self, real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            self._path(arguments[0] if arguments else options.get("path"), "look")
        return real(*arguments, **options)

    def _access(self, real: Callable[..., bool], path: Any, mode: int, **options: Any) -> bool:
        if options.get("dir_fd") is None:
            # Who may write a file differs from user to user.
            self._path(path, "change" if mode & os.W_OK else "look")
        return real(path, mode, **options)

    def _stat(self, real: Callable[..., os.stat_result], path: Any, **options: Any) -> os.stat_result:
        """In another checkout, the project's files have other dates."""
        status: os.stat_result = self._look(real, path, **options)
        if not (self._varies and isinstance(path, str | os.PathLike) and self._asker(about_files=True)):
            return status
        with self._unwatched():
            is_own = options.get("dir_fd") is not None or self._places.is_own(os.path.realpath(path))
        return status if is_own else _of_another_checkout(status)

    def _os_open(self, real: Callable[..., int], *arguments: Any, **options: Any) -> int:
        if options.get("dir_fd") is None:
            return real(*arguments, **options)
        with self._unwatched():  # the audit event lacks the folder, which was judged when it was opened
            return real(*arguments, **options)

    def _path(self, path: object, use: Use) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        # `importlib.resources` and its kin read data for their caller, and code for themselves.
        is_data = use == "read" and not os.fsdecode(path).endswith(_CODE_SUFFIXES)
        asker = self._asker(about_files=True)
        if asker is None and is_data and (asker := self._asker(about_files=True, for_anyone=True)):
            with self._unwatched():
                asker = asker if self._places.is_private(os.fsdecode(path)) else None
        if asker:
            with self._unwatched(), suppress(ValueError):  # a NUL in the name
                name = os.fsdecode(path)
                by_library = asker.role is Role.LIBRARY and not self.askers.was_handed(name)
                consult = self._places.judge(name, use, by_library=by_library)
                self._note(consult, asker)

    def _getcwd(self, real: Callable[[], str]) -> str:
        folder = real()
        if (asker := self._asker()) and asker.role is not Role.LIBRARY:
            with self._unwatched():
                is_own = self._places.is_own(folder)
            self._note(None if is_own else Consult(Kind.WORKING_FOLDER), asker)
        return folder

    def _call(
        self, kind: Kind, dotted: str, real: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        if (asker := self._asker()) and asker.role is not Role.LIBRARY:
            namespace = asker.frame.f_globals
            aliases = (name for name, value in namespace.items() if Spy.stands_for(value, real))
            patch_at = next((f"{namespace['__name__']}.{name}" for name in aliases), dotted)
            self._note(Consult(kind, dotted, patch_at=patch_at), asker)
        with self._unwatched():
            return real(*arguments, **options)

    def _watch_environment(self) -> None:
        environ: Any = type(os.environ)
        get, iterate, clear = environ.__getitem__, environ.__iter__, environ.clear

        def watched_get(mapping: Any, key: Any) -> Any:
            value = None
            try:
                if self.substitute.absent and self._is_ones_own(key):
                    raise KeyError(key)
                return (value := get(mapping, key))
            finally:
                if isinstance(key, str | bytes) and not self._is_idle:
                    self._variable(os.fsdecode(key), None if value is None else os.fsdecode(value))

        def watched_iterate(mapping: Any) -> Any:
            caller = sys._getframe(1)
            # `dict(os.environ)` goes through a view of the keys, and then reads each variable.
            self._listed_at = _place(caller.f_back if caller.f_code.co_name == "__iter__" else caller)
            if (asker := self._asker()) and not self._is_settled(_EVERY_VARIABLE):
                self._note(Consult(Kind.ENVIRONMENT), asker)
                if asker.importing and self.substitute.absent:
                    # As when a settings class is filled. A colleague has only what every machine has.
                    return (name for name in iterate(mapping) if self._is_everyones(os.fsdecode(name)))
            return iterate(mapping)

        def watched_clear(mapping: Any) -> None:
            self._settle(_EVERY_VARIABLE)
            clear(mapping)

        environ.__getitem__, environ.__iter__, environ.clear = watched_get, watched_iterate, watched_clear

    def _is_everyones(self, name: str) -> bool:
        return name in self._settled or name in PERSONAL_VARIABLES or name in (*HOME_VARIABLES, "PATH")

    def _is_ones_own(self, name: object) -> bool:
        """A variable that the project reads on import, and that only this user may have set."""
        if not isinstance(name, str) or self._is_everyones(name) or name in self._written:
            return False
        asker = self._asker()
        return asker is not None and bool(asker.importing) and asker.role is Role.PROJECT

    def _variable(self, name: str, value: str | None) -> None:
        caller = sys._getframe(2)
        if caller.f_code.co_name == "__iter__" or _place(caller) == self._listed_at:
            return None  # noted as the whole environment
        if self.askers.is_monkeypatch():  # `delenv` only looks, where the variable is not set
            return self._settle(name)
        if (asker := self._asker()) is None:
            return None
        if value and self._notes and not self._is_settled(name, by_test=True):
            self._notes.values.add(value)
        if not self._is_settled(name):
            matters = name in PERSONAL_VARIABLES or name.startswith(_FOLDER_VARIABLES)
            firm = matters or asker.role is not Role.LIBRARY or self.askers.is_spelled_out(name)
            is_subscript = asker.frame is caller and asker.role is not Role.LIBRARY
            answer = "required" if is_subscript else "unset" if value is None else "set"
            self._note(Consult(Kind.VARIABLE, name, firm, answer), asker)
        return None

    def _settle(self, name: str) -> None:
        """What a conftest, a plugin or the test sets is the same everywhere. What `.env` sets is not."""
        self._written.add(name)
        if not self._is_idle and self.askers.is_test_code():
            (self._notes.settled if self._notes else self._settled).add(name)

    @property
    def _is_idle(self) -> bool:
        """Reading the stack is slow, and of the thousands of runs of a test only the first are watched."""
        return self.runs_a_test and self._notes is None

    def _is_settled(self, name: str, *, by_test: bool = False) -> bool:
        settled = self._notes.settled if self._notes else set()
        return name in settled or _EVERY_VARIABLE in settled or (not by_test and name in self._settled)

    def _asker(self, *, about_files: bool = False, for_anyone: bool = False) -> Asker | None:
        if self._is_idle or getattr(self._local, "unwatched", False) or self.substitute.is_at_work:
            return None
        asker = self.askers.find(about_files=about_files, for_anyone=for_anyone)
        return asker if asker and (asker.importing or self._notes) else None

    def _note(self, consult: Consult | None, asker: Asker) -> None:
        if consult is None:
            return
        for module, line in asker.importing:
            self.at_import[module][line].add(consult)
        if self._notes and not asker.importing:
            if self._refusing:
                raise Refused
            self._notes.consults.add(consult)

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        before = getattr(self._local, "unwatched", False)
        self._local.unwatched = True
        try:
            yield
        finally:
            self._local.unwatched = before


def _place(frame: FrameType | None) -> object:
    return frame and (frame.f_code, frame.f_lineno)


def _of_another_checkout(status: os.stat_result) -> os.stat_result:
    fields, extras = cast(Any, status.__reduce__()[1])
    extras = dict(extras)
    for name in ("st_atime", "st_mtime", "st_ctime"):
        extras[name] += _CHECKOUT_SECONDS
        extras[f"{name}_ns"] += _CHECKOUT_SECONDS * 10**9
    times = [seconds + _CHECKOUT_SECONDS for seconds in fields[-3:]]
    return os.stat_result((*fields[:-3], *times), extras)
