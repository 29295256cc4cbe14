"""Tells `Outside` of each environment variable that is read, unless test code has set it."""

import os
import sys
from collections.abc import Collection, Mapping
from types import FrameType
from typing import Any

from pytest_llmgen._sandbox.askers import Role
from pytest_llmgen._sandbox.consults import HOME_VARIABLES, PERSONAL_VARIABLES, Consult, Kind
from pytest_llmgen._sandbox.outside import AuditHandlers, Outside

# Where a library keeps a user's files.
_FOLDER_VARIABLES = ("XDG_", "APPDATA", "LOCALAPPDATA", *HOME_VARIABLES)
# pytest and the worker set these for every test.
_GIVEN_VARIABLES = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION")
_EVERY_VARIABLE = "*"


class VariableWatch:
    def __init__(self, outside: Outside, kept: Collection[str], stand_ins: Mapping[str, str]) -> None:
        """`kept` are the variables that the user says the tests need."""
        self._outside, self._stand_ins = outside, stand_ins
        self._settled = {*kept, *_GIVEN_VARIABLES}
        self._written: set[str] = set()
        self._listed_at: object = None

    def install(self) -> AuditHandlers:
        environ: Any = type(os.environ)
        get, iterate, clear = environ.__getitem__, environ.__iter__, environ.clear

        def watched_get(mapping: Any, key: Any) -> Any:
            value = None
            try:
                if self._outside.substitute.absent and self._is_ones_own(key):
                    raise KeyError(key)
                if key in self._stand_ins and key not in self._written and self._outside.askers.is_conftest():
                    return self._stand_ins[key]
                return (value := get(mapping, key))
            finally:
                if isinstance(key, str | bytes) and not self._outside.is_idle:
                    self._variable(os.fsdecode(key), None if value is None else os.fsdecode(value))

        def watched_iterate(mapping: Any) -> Any:
            caller = sys._getframe(1)
            # `dict(os.environ)` goes through a view of the keys, and then reads each variable.
            self._listed_at = _place(caller.f_back if caller.f_code.co_name == "__iter__" else caller)
            if _is_saved_for_restoring(caller):
                return iterate(mapping)
            if (asker := self._outside.asker()) and not self._is_settled(_EVERY_VARIABLE):
                self._outside.note(Consult(Kind.ENVIRONMENT), asker)
                if asker.importing and self._outside.substitute.absent:
                    # As when a settings class is filled. A colleague has only what every machine has.
                    return (name for name in iterate(mapping) if self._is_everyones(os.fsdecode(name)))
            return iterate(mapping)

        def watched_clear(mapping: Any) -> None:
            self._settle(_EVERY_VARIABLE)
            clear(mapping)

        environ.__getitem__, environ.__iter__, environ.clear = watched_get, watched_iterate, watched_clear
        return dict.fromkeys(("os.putenv", "os.unsetenv"), lambda args: self._settle(os.fsdecode(args[0])))

    def _is_everyones(self, name: str) -> bool:
        return name in self._settled or name in PERSONAL_VARIABLES or name in (*HOME_VARIABLES, "PATH")

    def _is_ones_own(self, name: object) -> bool:
        """A variable that the project reads on import, and that only this user may have set."""
        if not isinstance(name, str) or self._is_everyones(name) or name in self._written:
            return False
        asker = self._outside.asker()
        return asker is not None and bool(asker.importing) and asker.role is Role.PROJECT

    def _variable(self, name: str, value: str | None) -> None:
        caller = sys._getframe(2)
        if caller.f_code.co_name == "__iter__" or _place(caller) == self._listed_at:
            return None  # noted as the whole environment
        if self._outside.askers.is_monkeypatch():  # `delenv` only looks, where the variable is not set
            return self._settle(name)
        if (asker := self._outside.asker()) is None:
            return None
        if value and self._outside.notes and not self._is_settled(name, by_test=True):
            self._outside.notes.values.add(value)
        if not self._is_settled(name):
            matters = name in PERSONAL_VARIABLES or name.startswith(_FOLDER_VARIABLES)
            firm = matters or asker.role is not Role.LIBRARY or self._outside.askers.is_spelled_out(name)
            is_subscript = asker.frame is caller and asker.role is not Role.LIBRARY
            answer = "required" if is_subscript else "unset" if value is None else "set"
            self._outside.note(Consult(Kind.VARIABLE, name, firm, answer), asker)
        return None

    def _settle(self, name: str) -> None:
        """What a conftest, a plugin or the test sets is the same everywhere. What `.env` sets is not."""
        self._written.add(name)
        if not self._outside.is_idle and self._outside.askers.is_test_code():
            (self._outside.notes.settled if self._outside.notes else self._settled).add(name)

    def _is_settled(self, name: str, *, by_test: bool = False) -> bool:
        settled = self._outside.notes.settled if self._outside.notes else set()
        return name in settled or _EVERY_VARIABLE in settled or (not by_test and name in self._settled)


def _is_saved_for_restoring(frame: FrameType | None) -> bool:
    """`mock.patch.dict` copies the environment only to put it back."""
    while frame and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_patch_dict"


def _place(frame: FrameType | None) -> object:
    return frame and (frame.f_code, frame.f_lineno)
