"""Notes what a test consults outside itself: files, folders, variables and the machine.

Confinement judges what a test does. That is not enough: a test that found nothing to delete in this working
copy will find something in another. But a run that asks the world nothing goes the same way everywhere. So
each question is noted here, and the test must then settle the answer itself, or is not kept.

What a module asks while it is imported is noted too, with the line, since its globals keep the answer.
"""

import importlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from pytest_llmgen._sandbox import audit
from pytest_llmgen._sandbox.askers import Asker, Askers, Role
from pytest_llmgen._sandbox.consults import (
    DRAW_FUNCTIONS,
    MACHINE_FUNCTIONS,
    Consult,
    Kind,
)
from pytest_llmgen._sandbox.private import Substitute
from pytest_llmgen._sandbox.spies import Spy, spy_on

AuditHandlers = dict[str, audit.Listener]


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

    def __init__(self, askers: Askers, substitute: Substitute) -> None:
        self.askers, self.substitute = askers, substitute
        self.at_import: dict[str, dict[int, set[Consult]]] = defaultdict(lambda: defaultdict(set))
        """By module and line."""
        self.notes: Notes | None = None
        """Of the test that is being watched."""
        self.runs_a_test = False
        self._refusing = False
        self._local = threading.local()

    @classmethod
    def installed(cls) -> "Outside":
        """A process has one, for good: an audit hook cannot be removed."""
        return cls._installed

    def install(self, handlers: AuditHandlers) -> None:
        """`handlers` are those of the watches on files and variables."""
        Outside._installed = self
        for kind, functions in ((Kind.MACHINE, MACHINE_FUNCTIONS), (Kind.DRAW, DRAW_FUNCTIONS)):
            for dotted in functions:
                module, _, name = dotted.partition(".")
                with suppress(ImportError):
                    spy_on(importlib.import_module(module), name, partial(self._call, kind, dotted))
        for event, handler in handlers.items():
            audit.listen(event, handler)

    @contextmanager
    def watching(self) -> Iterator[Notes]:
        self.notes = Notes()
        try:
            yield self.notes
        finally:
            self.notes = None

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """For reading a value's properties, which must not make the test depend on anything."""
        self._refusing = True
        try:
            yield
        finally:
            self._refusing = False

    @property
    def is_idle(self) -> bool:
        """Reading the stack is slow, and of the thousands of runs of a test only the first are watched."""
        return self.runs_a_test and self.notes is None

    def asker(self, *, about_files: bool = False, for_anyone: bool = False) -> Asker | None:
        if self.is_idle or getattr(self._local, "unwatched", False) or self.substitute.is_at_work:
            return None
        asker = self.askers.find(about_files=about_files, for_anyone=for_anyone)
        return asker if asker and (asker.importing or self.notes) else None

    def note(self, consult: Consult | None, asker: Asker) -> None:
        if consult is None:
            return
        for module, line in asker.importing:
            self.at_import[module][line].add(consult)
        if self.notes and not asker.importing:
            if self._refusing:
                raise Refused
            self.notes.consults.add(consult)

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        before = getattr(self._local, "unwatched", False)
        self._local.unwatched = True
        try:
            yield
        finally:
            self._local.unwatched = before

    def _call(
        self, kind: Kind, dotted: str, real: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        if (asker := self.asker()) and asker.role is not Role.LIBRARY:
            namespace = asker.frame.f_globals
            aliases = (name for name, value in namespace.items() if Spy.stands_for(value, real))
            patch_at = next((f"{namespace['__name__']}.{name}" for name in aliases), dotted)
            self.note(Consult(kind, dotted, patch_at=patch_at), asker)
        with self.unwatched():
            return real(*arguments, **options)
