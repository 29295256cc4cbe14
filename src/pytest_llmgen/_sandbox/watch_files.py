"""Tells `Outside` of each file and folder that is looked at, listed, read or changed."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from pytest_llmgen._sandbox.askers import Role
from pytest_llmgen._sandbox.consults import Consult, Kind
from pytest_llmgen._sandbox.outside import AuditHandlers, Outside
from pytest_llmgen._sandbox.places import Places, Use
from pytest_llmgen._sandbox.spies import spy_on

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# These have a path first, and its `dir_fd` last.
_CHANGES = ("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime", "shutil.rmtree")
_CODE_SUFFIXES = (".py", ".pyc", ".zip", ".egg", ".mo")
_CHECKOUT_SECONDS = 40 * 86400 + 3723


class FileWatch:
    def __init__(self, outside: Outside, places: Places, *, varies: bool) -> None:
        """With `varies`, the project's files seem to have other dates."""
        self._outside, self._places, self._varies = outside, places, varies

    def install(self) -> AuditHandlers:
        """A look at a file raises no audit event, so those functions get spies."""
        for name in ("lstat", "readlink"):
            spy_on(os, name, self._look)
        spy_on(os, "stat", self._stat)
        spy_on(os, "access", self._access)
        for name in ("exists", "lexists", "isfile", "isdir", "islink"):
            if not hasattr(getattr(os.path, name), "__code__"):  # on Windows, they bypass `os.stat`
                spy_on(os.path, name, self._look)
        spy_on(os, "open", self._os_open)
        spy_on(os, "getcwd", self._getcwd)
        return self._audit_handlers()

    def _audit_handlers(self) -> AuditHandlers:
        def opened(arguments: tuple[Any, ...]) -> None:
            reading: Use = "read a decoy" if self._outside.substitute.is_serving else "read"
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
        if not (
            self._varies and isinstance(path, str | os.PathLike) and self._outside.asker(about_files=True)
        ):
            return status
        with self._outside.unwatched():
            is_own = options.get("dir_fd") is not None or self._places.is_own(os.path.realpath(path))
        return status if is_own else _of_another_checkout(status)

    def _os_open(self, real: Callable[..., int], *arguments: Any, **options: Any) -> int:
        if options.get("dir_fd") is None:
            return real(*arguments, **options)
        with (
            self._outside.unwatched()
        ):  # the audit event lacks the folder, which was judged when it was opened
            return real(*arguments, **options)

    def _path(self, path: object, use: Use) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        # `importlib.resources` and its kin read data for their caller, and code for themselves.
        is_data = use == "read" and not os.fsdecode(path).endswith(_CODE_SUFFIXES)
        asker = self._outside.asker(about_files=True)
        if asker is None and is_data and (asker := self._outside.asker(about_files=True, for_anyone=True)):
            with self._outside.unwatched():
                asker = asker if self._places.is_private(os.fsdecode(path)) else None
        if asker:
            with self._outside.unwatched(), suppress(ValueError):  # a NUL in the name
                name = os.fsdecode(path)
                by_library = asker.role is Role.LIBRARY and not self._outside.askers.was_handed(name)
                consult = self._places.judge(name, use, by_library=by_library)
                self._outside.note(consult, asker)

    def _getcwd(self, real: Callable[[], str]) -> str:
        folder = real()
        if (asker := self._outside.asker()) and asker.role is not Role.LIBRARY:
            with self._outside.unwatched():
                is_own = self._places.is_own(folder)
            self._outside.note(None if is_own else Consult(Kind.WORKING_FOLDER), asker)
        return folder


def _of_another_checkout(status: os.stat_result) -> os.stat_result:
    fields, extras = cast(Any, status.__reduce__()[1])
    extras = dict(extras)
    for name in ("st_atime", "st_mtime", "st_ctime"):
        extras[name] += _CHECKOUT_SECONDS
        extras[f"{name}_ns"] += _CHECKOUT_SECONDS * 10**9
    times = [seconds + _CHECKOUT_SECONDS for seconds in fields[-3:]]
    return os.stat_result((*fields[:-3], *times), extras)
