"""Takes from a trial the files and connections that a conftest left open.

Neither an audit hook nor the kernel's rules see a write to what is open already. And an app that makes its
tables on import keeps that connection in a pool, where any candidate would find it.
"""

import os
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from pytest_llmgen._core.records import Rejected
from pytest_llmgen._sandbox.policy import CONNECTS, Policy

_STANDARD_STREAMS = 3
# What using one of them raises. The first three are the names that every database driver gives its errors.
_ERRORS = {"OperationalError", "InterfaceError", "DatabaseError", "ConnectionError", "BrokenPipeError"}

if sys.platform == "linux":
    import fcntl


def disarm(policy: Policy, *, network: bool) -> Iterator[Rejected]:
    """Yields what is wrong with using each. A log is no harm, so what is written to one is only dropped."""
    if sys.platform != "linux":
        return
    for descriptor in sorted(map(int, os.listdir("/proc/self/fd")))[_STANDARD_STREAMS:]:
        with suppress(OSError):  # as for the listing's own descriptor, which is closed by now
            status = os.fstat(descriptor)
            access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
            if stat.S_ISSOCK(status.st_mode):
                if not network and _leads_outside(descriptor, policy.may_write):
                    _cut_off(descriptor)
                    yield CONNECTS
            elif stat.S_ISREG(status.st_mode) and status.st_nlink and access != os.O_RDONLY:
                if rejected := policy.judge_open_file(os.readlink(f"/proc/self/fd/{descriptor}")):
                    # A database must fail, and not seem to be empty.
                    nothing = os.open(os.devnull, os.O_WRONLY if access == os.O_WRONLY else os.O_RDONLY)
                    os.dup2(nothing, descriptor)
                    os.close(nothing)
                    yield from [rejected] if access == os.O_RDWR else []


def may_come_of_disarming(error: BaseException) -> bool:
    return type(error).__name__ in _ERRORS


def _leads_outside(descriptor: int, may_write: Callable[[str], bool]) -> bool:
    """A pair of sockets, as every event loop has, has no address."""
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        address = copy.getpeername()
    return bool(address) and not (isinstance(address, str) and may_write(address))


def _cut_off(descriptor: int) -> None:
    """What is sent there goes nowhere, and nothing comes back."""
    ours, theirs = socket.socketpair()
    ours.shutdown(socket.SHUT_WR)
    ours.detach()  # it stays open, or sending would fail
    with theirs:
        os.dup2(theirs.fileno(), descriptor)
