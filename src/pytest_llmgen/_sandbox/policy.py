"""Which audit events a trial may raise. See https://docs.python.org/3/library/audit_events.html."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from os import fsdecode, readlink
from os.path import isabs, isdir, join, normcase, realpath, split
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox.protocol import Launch

Judge = Callable[[tuple[Any, ...]], Rejected | None]

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_SINKS = (os.devnull, "/dev/stdout", "/dev/stderr")
# `multiprocessing` makes a file there for its shared values, and removes it at once.
_SHARED_MEMORY = "/dev/shm/pym-"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# Event: its verb, whether it follows a link, and the positions of each path and of its `dir_fd`.
_FILE_EVENTS: dict[str, tuple[str, bool, tuple[tuple[int, int | None], ...]]] = {
    "os.remove": ("deletes", False, ((0, 1),)),
    "os.rmdir": ("deletes", False, ((0, 1),)),
    "shutil.rmtree": ("deletes", False, ((0, 1),)),
    "os.rename": ("moves", False, ((0, 2), (1, 3))),
    "os.link": ("links", False, ((0, 2), (1, 3))),
    "os.symlink": ("creates", False, ((1, 2),)),
    "os.chmod": ("changes", True, ((0, 2),)),
    "os.chown": ("changes", True, ((0, 3),)),
    "os.utime": ("changes", True, ((0, 3),)),
    "os.chflags": ("changes", True, ((0, None),)),
    "os.setxattr": ("changes", True, ((0, None),)),
    "os.removexattr": ("changes", True, ((0, None),)),
}
_LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_START_EVENTS = (
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.fork",
    "os.forkpty",
    "os.posix_spawn",
    "os.spawn",
    "os.startfile",
    "webbrowser.open",
    "_posixsubprocess.fork_exec",
    "_winapi.CreateProcess",
)
_STARTS = Rejected(Rejection.SUBPROCESS, "starts a process (--llmgen-allow=subprocess would allow it)")
_SIGNALS = Rejected(Rejection.SUBPROCESS, "signals a process (--llmgen-allow=subprocess would allow it)")
_LOOKS_UP = Rejected(Rejection.NETWORK, "looks up a host (--llmgen-allow=network would allow it)")
CONNECTS = Rejected(Rejection.NETWORK, "uses a socket (--llmgen-allow=network would allow it)")
READS_STDIN = Rejected(Rejection.STDIN, "reads standard input")


class Policy:
    def __init__(self, launch: Launch, scratch: Path) -> None:
        self._root = realpath(launch.root)
        self._home = realpath(os.path.expanduser("~"))
        self._worker_folder = str(next(p for p in scratch.parents if p.name.startswith("llmgen-")))
        self.writable = (scratch, *(Path(realpath(path)) for path in launch.allow.write))
        self._prefixes = tuple(normcase(join(path, "")) for path in self.writable)
        self.judges: dict[str, Judge] = {
            "open": self._open,
            "os.truncate": lambda arguments: self._open((arguments[0], None, os.O_TRUNC)),
            "os.mkdir": self._mkdir,
            "sqlite3.connect": self._sqlite,
            **{event: partial(self._change, *how) for event, how in _FILE_EVENTS.items()},
        }
        if not launch.allow.network:
            self.judges |= dict.fromkeys(_LOOKUP_EVENTS, lambda _: _LOOKS_UP)
            self.judges |= dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._reach)
            self.judges["socket.bind"] = self._bind
        if not launch.allow.subprocess:
            self.judges |= dict.fromkeys(_START_EVENTS, lambda _: _STARTS)
            self.judges |= dict.fromkeys(("os.kill", "os.killpg"), _signal)

    def _open(self, arguments: tuple[Any, ...]) -> Rejected | None:
        path, _, flags = arguments
        if isinstance(path, int):
            return None
        if path in ("/dev/tty", "/dev/stdin"):
            return READS_STDIN
        if not flags & _WRITE_FLAGS or fsdecode(path) in _SINKS:
            return None
        return self._judge_path("writes", realpath(fsdecode(path)))

    def _mkdir(self, arguments: tuple[Any, ...]) -> Rejected | None:
        path = _locate(arguments[0], arguments[2], follow=False)
        # `exist_ok=True` tries first and looks afterwards.
        return None if path is None or isdir(path) else self._judge_path("creates", path)

    def _change(
        self, verb: str, follow: bool, places: tuple[tuple[int, int | None], ...], arguments: tuple[Any, ...]
    ) -> Rejected | None:
        for position, folder in places:
            dir_fd = arguments[folder] if folder is not None and folder < len(arguments) else None
            path = _locate(arguments[position], dir_fd, follow=follow)
            if path is not None and (rejected := self._judge_path(verb, path)):
                return rejected
        return None

    def _sqlite(self, arguments: tuple[Any, ...]) -> Rejected | None:
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return None
        name = fsdecode(arguments[0])
        if name.startswith("file:"):
            uri = urlsplit(name)
            if parse_qs(uri.query).get("mode") in (["ro"], ["memory"]):
                return None
            name = unquote(uri.path)
        return None if name in ("", ":memory:") else self._judge_path("opens as a database", realpath(name))

    def _bind(self, arguments: tuple[Any, ...]) -> Rejected | None:
        address = arguments[1]
        # Libraries do this on import, to see whether IPv6 works.
        if isinstance(address, tuple) and address[0] in _LOOPBACK and address[1] == 0:
            return None
        return self._reach(arguments)

    def _reach(self, arguments: tuple[Any, ...]) -> Rejected | None:
        address = arguments[1]
        if address is None:  # sent over a connection that was judged before
            return None
        if isinstance(address, str) and "\0" not in address and self.may_write(realpath(address)):
            return None
        return None if _in_socketpair() else CONNECTS

    def judge_open_file(self, path: str) -> Rejected | None:
        """One that was opened for writing before the trial began."""
        is_the_workers = Path(path).is_relative_to(realpath(self._worker_folder)) or path.startswith("/dev/")
        return None if is_the_workers else self._judge_path("writes", path)

    def may_write(self, path: str) -> bool:
        return normcase(join(path, "")).startswith(self._prefixes)

    def _judge_path(self, verb: str, path: str) -> Rejected | None:
        if self.may_write(path) or path.startswith(f"{_SHARED_MEMORY}{os.getpid()}-"):
            return None
        # The file's own name may be random, so only its folder is named.
        folder = self._display(path if isdir(path) else split(path)[0])
        if folder is None:
            return Rejected(Rejection.WRITE, f"{verb} a path above its temporary folder")
        return Rejected(
            Rejection.WRITE, f"{verb} a path in {folder} (--llmgen-allow=write:{folder} would allow it)"
        )

    def _display(self, folder: str) -> str | None:
        path = Path(folder)
        while not path.is_dir() and path != path.parent:
            path = path.parent
        if path.is_relative_to(self._worker_folder):
            return None
        if path.is_relative_to(self._root):
            return path.relative_to(self._root).as_posix()
        if path.is_relative_to(self._home):
            return ("~" / path.relative_to(self._home)).as_posix()
        return path.as_posix()


def _signal(arguments: tuple[Any, ...]) -> Rejected | None:
    # Native code reports its own crash in this way, and the trial is about to end.
    if arguments[0] == os.getpid() and arguments[1] in (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL):
        return None
    # Signal 0 only asks whether a process exists, except on Windows.
    return None if arguments[1] == 0 and sys.platform != "win32" else _SIGNALS


def _locate(path: Any, dir_fd: int | None, *, follow: bool) -> str | None:
    """The real path, or None for a descriptor that cannot be traced to one."""
    try:
        if isinstance(path, int):
            name = readlink(f"/proc/self/fd/{path}")
            return name if isabs(name) and not name.startswith("/memfd:") else None
        name = fsdecode(path)
        if dir_fd is not None and dir_fd >= 0 and not isabs(name):
            name = join(readlink(f"/proc/self/fd/{dir_fd}"), name)
    except OSError:
        return None
    folder, last = split(name)
    return realpath(name) if follow or last in ("", ".", "..") else join(realpath(folder), last)


def _in_socketpair() -> bool:
    """Windows builds the socket pair of every event loop from a loopback connection."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pytest_llmgen."):
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "socket" and frame.f_code.co_name.endswith("socketpair")
