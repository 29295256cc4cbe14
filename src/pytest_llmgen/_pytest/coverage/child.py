"""What a process of the user's suite does so that its coverage is not lost, however it ends.

coverage.py saves only on a normal exit. Here a process also saves before `os._exit` and `exec`, and when it
is asked to with a signal. Whoever is about to kill it asks first. A handler for SIGTERM would not do: it
cannot run while C code does, so a process that `terminate()` ends today could hang instead.

Every Python subprocess imports this module, as a plugin of coverage.py, so it stays light.
"""

import atexit
import contextlib
import copy
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from time import sleep
from typing import Any

from coverage.collector import Collector

VARIABLE = "COVERAGE_PROCESS_START"
"""Names a configuration file. Where it is set, coverage.py measures each Python process from its start."""
CONFIG_NAME = "llmgen-coverage.toml"
PLAIN_CONFIG_NAME = f"plain-{CONFIG_NAME}"
"""For another Python, which may have neither this module nor greenlet."""

Ran = dict[str, list[Any]]
"""Arcs, or only lines, by file name."""

# A process without a handler ignores this one. Windows has no such signal.
_SAVE_NOW = getattr(signal, "SIGURG", None)
_DEADLY = {getattr(signal, name, None) for name in ("SIGTERM", "SIGKILL", "SIGHUP", "SIGQUIT")}
_WAIT_STEPS, _WAIT_STEP_SECONDS = 200, 0.01
_kill = os.kill

_folder: str | None = None
"""Where this process and its children save. None while nothing is measured."""
_is_answering = False


def coverage_init(_registry: object, _options: object) -> None:
    """coverage.py calls this as a subprocess starts."""
    save_into(os.path.dirname(os.environ[VARIABLE]))
    _listen()


def save_into(folder: str | None) -> None:
    global _folder
    _folder = folder
    _patch()


def unsaved() -> list[Ran]:
    """What each measurement in this process holds in memory.

    The public way to that is `get_data()`, which in a fork would add a data file to the user's own. So a
    copy of each collector is flushed, and the real one loses nothing.
    """
    found = []
    for collector in Collector._collectors:
        twin, sink = copy.copy(collector), _Sink()
        twin.data = {name: ran.copy() for name, ran in collector.data.copy().items()}
        twin.covdata = sink  # type: ignore[assignment]
        twin.flush_data()
        found.append(sink.ran)
    return found


class _Sink:
    """As much of CoverageData as a collector writes to."""

    def __init__(self) -> None:
        self.ran: Ran = {}

    def add_lines(self, by_file: Mapping[str, Collection[Any]]) -> None:
        self.ran = {name: list(ran) for name, ran in by_file.items()}

    add_arcs = add_lines

    def add_file_tracers(self, _tracers: object) -> None:
        pass


def listeners() -> list[int]:
    """The processes that are still running, as far as is known, and that save when asked."""
    names = os.listdir(_folder) if _folder else []
    return [int(name.removesuffix(".listening")) for name in names if name.endswith(".listening")]


def ask_to_save(pids: Iterable[int]) -> None:
    """Waits for them, but not long: one that is busy in C code cannot answer."""
    waiting = []
    for pid in pids:
        with contextlib.suppress(OSError):
            if pid != os.getpid():
                os.remove(_marker(pid, "listening"))
                waiting.append(pid)
    for _ in range(_WAIT_STEPS):
        # Again and again: a signal that comes just before a blocking call is handled only after that call.
        waiting = [pid for pid in waiting if not _has_answered(pid) and _remind(pid)]
        if not waiting:
            return
        sleep(_WAIT_STEP_SECONDS)


def _remind(pid: int) -> bool:
    """Returns whether the process still exists."""
    try:
        _kill(pid, _SAVE_NOW or 0)
    except OSError:
        return False
    return True


def _has_answered(pid: int) -> bool:
    return os.path.exists(_marker(pid, "listening")) or os.path.exists(_marker(pid, "ended"))


def _marker(pid: int, state: str) -> str:
    return f"{_folder}/{pid}.{state}"


def _mark(state: str) -> None:
    with contextlib.suppress(OSError):
        os.close(os.open(_marker(os.getpid(), state), os.O_CREAT | os.O_WRONLY, 0o600))


def _listen() -> None:
    if _folder and _SAVE_NOW:
        # An earlier process may have had this number, as this one had before an `exec`.
        with contextlib.suppress(OSError):
            os.remove(_marker(os.getpid(), "ended"))
        # Only the main thread of the main interpreter may set a handler.
        with contextlib.suppress(ValueError):
            signal.signal(_SAVE_NOW, _answer)
            _mark("listening")


def _answer(_signal: int, _frame: object) -> None:
    global _is_answering
    # Without a collector, coverage.py is saving on its way out. `finish` answers once that is done.
    if _folder and Collector._collectors and not _is_answering and not _has_answered(os.getpid()):
        _is_answering = True
        _save()
        _mark("listening")
        _is_answering = False


def _save() -> None:
    # The test may have mocked anything, and must not fail because of us.
    with contextlib.suppress(Exception):
        name = f"{_folder}/{os.getpid()}-{os.urandom(4).hex()}"
        with open(name, "w", encoding="utf-8") as stream:
            stream.write(json.dumps(unsaved()))
        os.replace(name, f"{name}.json")


def finish() -> None:
    """Save for the last time."""
    if _folder:
        _save()
        _mark("ended")
        with contextlib.suppress(OSError):
            os.remove(_marker(os.getpid(), "listening"))


@functools.cache
def _patch() -> None:
    """Once for a process, and for good: the patches do nothing while nothing is measured."""
    atexit.register(finish)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_listen)
    # All the other `exec` functions call these two.
    for name in ("_exit", "execv", "execve"):
        _precede(name, lambda *_args, **_kwargs: finish())
    _precede("kill", _before_kill)
    if hasattr(os, "killpg"):
        _precede("killpg", _before_killing_group)
    subprocess.Popen.__init__ = _passing_the_variable(subprocess.Popen.__init__)  # type: ignore[method-assign]


def _precede(name: str, first: Callable[..., None]) -> None:
    original = getattr(os, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        if _folder:
            with contextlib.suppress(Exception):
                first(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(os, name, patched)


def _before_kill(pid: int, number: int) -> None:
    if number in _DEADLY and pid == os.getpid():
        _save()
    elif number in _DEADLY:
        _save_the_doomed([pid])


def _before_killing_group(group: int, number: int) -> None:
    if number in _DEADLY:
        _save_the_doomed([pid for pid in listeners() if _group_of(pid) == group])


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def _save_the_doomed(pids: list[int]) -> None:
    ask_to_save(pids)
    for pid in pids:
        with contextlib.suppress(OSError):
            os.remove(_marker(pid, "listening"))


def _passing_the_variable(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def patched(self: object, *args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            if _folder and len(args) <= 1 and not _is_called_by_us():
                environment = os.environ if kwargs.get("env") is None else kwargs["env"]
                if config := _config_for(args[0] if args else kwargs["args"], environment, _folder):
                    kwargs["env"] = {**environment, VARIABLE: config}
        init(self, *args, **kwargs)

    return patched


def _config_for(command: Any, environment: Mapping[str, str], folder: str) -> str | None:
    """None where the environment is right as it is. A test may have made one of its own, without ours."""
    ours = os.path.join(folder, CONFIG_NAME)
    if environment.get(VARIABLE, ours) != ours or not (program := _python_program(command, environment)):
        return None
    if os.path.dirname(program) != os.path.dirname(sys.executable):
        return os.path.join(folder, PLAIN_CONFIG_NAME)
    return None if VARIABLE in environment else ours


def _is_called_by_us() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals["__name__"] in (__name__, "subprocess"):
        frame = frame.f_back
    return str(frame.f_globals["__name__"]).startswith("pytest_llmgen.")


def _python_program(command: Any, environment: Mapping[str, str]) -> str | None:
    """The file that the command starts, if that is Python or a script for it."""
    if isinstance(command, str | bytes | os.PathLike):
        name = os.fsdecode(command).split()[0].strip("\"'")
    else:
        name = os.fsdecode(command[0])
    program = shutil.which(name, path=environment.get("PATH", os.defpath))
    if program is None or os.path.basename(program).startswith(("python", "pypy")):
        return program and os.path.abspath(program)
    if os.name == "nt":
        return program if os.path.dirname(program) == os.path.dirname(sys.executable) else None
    with open(program, "rb") as stream:
        words = os.fsdecode(stream.readline(512)).split()
    if not words or not words[0].startswith("#!"):
        return None
    interpreter = [word for word in (words[0][2:], *words[1:]) if os.path.basename(word).startswith("python")]
    return _python_program(interpreter, environment) if interpreter else None
