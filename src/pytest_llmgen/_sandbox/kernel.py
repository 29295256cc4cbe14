"""What the operating system can enforce: Landlock and resource limits."""

import contextlib
import ctypes
import io
import os
import signal
import stat
import struct
import sys
from collections.abc import Callable, Iterable
from functools import partial
from os import open as os_open  # bound now, because a worker watches it, which is slow
from pathlib import Path

# A single file, captured output included. A loop that writes must not fill the disk.
MAX_FILE_BYTES = 256 * 2**20

# From linux/landlock.h and linux/prctl.h. The system calls have these numbers on all common processors.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH, _RULE_PORT = 1, 2
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0b111111111 << 4, 1 << 13, 1 << 14
_BIND_TCP, _CONNECT_TCP = 1, 2
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38

if sys.platform == "linux":
    _libc = ctypes.CDLL(None, use_errno=True)
    _syscall, _prctl = _libc.syscall, _libc.prctl
if sys.platform != "win32":
    import resource


def landlock_version() -> int:
    """0 where there is no Landlock."""
    return max(0, _call(_CREATE_RULESET, None, 0, _ASK_VERSION)) if sys.platform == "linux" else 0


def restrict(writable: Iterable[Path], *, network: bool) -> None:
    """Forbid this thread and its descendants, for good, to write elsewhere or to use TCP."""
    version = landlock_version()
    # The first version forbids every move between folders, which innocent tests do.
    if sys.platform != "linux" or version < 2:
        return
    writes = _WRITE_FILE | _REMOVE_AND_MAKE | _REFER | (_TRUNCATE if version >= 3 else 0)
    ports = _BIND_TCP | _CONNECT_TCP if version >= 4 and not network else 0
    scopes = _SCOPE_SIGNALS | (0 if network else _SCOPE_ABSTRACT_SOCKETS) if version >= 6 else 0
    ruleset = _checked(_call(_CREATE_RULESET, struct.pack("QQQ", writes, ports, scopes), 24, 0))
    try:
        for path in writable:
            with contextlib.suppress(FileNotFoundError):
                handle = os_open(path, os.O_PATH)
                is_folder = stat.S_ISDIR(os.fstat(handle).st_mode)
                rights = writes if is_folder else writes & (_WRITE_FILE | _TRUNCATE)
                _checked(_call(_ADD_RULE, ruleset, _RULE_PATH, struct.pack("=Qi", rights, handle), 0))
                os.close(handle)
        if ports:
            # Libraries bind to "any free port" on import, to see whether IPv6 works.
            _call(_ADD_RULE, ruleset, _RULE_PORT, struct.pack("QQ", _BIND_TCP, 0), 0)
        _checked(_prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_call(_RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def limit_resources(memory_mb: int) -> None:
    """`memory_mb` comes on top of what the process has already."""
    if sys.platform == "win32":
        return
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    if sys.platform == "linux":
        # Not RLIMIT_AS, which also counts addresses that are only reserved, as by a JVM.
        with io.FileIO("/proc/self/statm") as usage:
            used = int(usage.read().split()[5]) * resource.getpagesize()
        limits[resource.RLIMIT_DATA] = used + memory_mb * 2**20
    for kind, limit in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(
            kind, (limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling), ceiling)
        )


class Queueing:
    """How long this thread has been ready to run while others had the cores. Only Linux tells."""

    def __init__(self) -> None:
        self._read: Callable[[], bytes] = bytes
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._read = partial(os.pread, os_open("/proc/thread-self/schedstat", os.O_RDONLY), 80, 0)

    def seconds(self) -> float:
        return _queued_seconds(self._read)


def queued_seconds(pid: int) -> float:
    """The same for another process, since it began."""
    return _queued_seconds(Path(f"/proc/{pid}/schedstat").read_bytes)


def _queued_seconds(read: Callable[[], bytes]) -> float:
    try:
        return int(read().split()[1]) / 1e9
    except (OSError, IndexError, ValueError):
        return 0.0


def die_with_parent() -> None:
    if sys.platform == "linux":
        _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _call(*arguments: int | bytes | None) -> int:
    return int(_syscall(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
