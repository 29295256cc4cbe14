"""Our Java programs: compiled once for a project, then kept running and asked over a pipe."""

import base64
import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._java.source.toolchain import Toolchain

# These JVMs live for minutes, so starting fast is worth more than peak speed.
QUICK = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")

PROGRAMS = Path(__file__).with_name("programs")

Field = str | Path | Sequence[str | Path]
"""A part of a request."""

_MARK = b"llmgen-reply "
_OUTPUT_SHOWN = 600
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Died(WorkerError):
    def __init__(self, status: int, output: str) -> None:
        super().__init__(f"a JVM ended with status {status}. {output}".strip())
        self.status = status


def joined(paths: Iterable[Path]) -> str:
    return os.pathsep.join(map(str, paths))


def compiled(toolchain: Toolchain, cache: Path, patterns: Sequence[str], classpath: Sequence[Path]) -> Path:
    sources = sorted(file for each in ("Wire.java", "Gate.java", *patterns) for file in PROGRAMS.glob(each))
    identity = [toolchain.version, joined(classpath), *(file.read_bytes() for file in sources)]
    folder = cache / f"programs-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as partial:
            out = Path(partial, "classes")
            options = [
                *(f"-J{flag}" for flag in QUICK),
                "-nowarn",
                "-proc:none",
                "-implicit:none",
                "-d",
                str(out),
            ]
            libraries = argument_file(Path(partial, "classpath"), ["-cp", joined(classpath)])
            done = toolchain.run([toolchain.javac, *options, libraries, *sources])
            if done.returncode:
                raise WorkerError(
                    f"our runner does not compile with this classpath:\n{done.stdout[:_OUTPUT_SHOWN]}"
                )
            # Another run may have been faster.
            with contextlib.suppress(OSError):
                out.rename(folder)
    return folder


def argument_file(file: Path, arguments: Iterable[str]) -> str:
    """A project's classpath can be longer than a command line may be, and its options can hold a password."""
    file.write_bytes(os.fsencode("\n".join(f'"{each.translate(_ESCAPES)}"' for each in arguments)))
    return f"@{file}"


class Jvm:
    def __init__(self, command: Sequence[str | Path], cwd: Path, environment: Mapping[str, str]) -> None:
        self._lock = threading.Lock()
        # In a session of its own, Ctrl-C leaves it able to verify what was proved until then.
        self._process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def ask(self, *fields: Field, seconds: float | None = None) -> Any:
        """After `seconds` the JVM is killed: one that is out of memory may not keep its own time."""
        texts = (str(each) if isinstance(each, str | Path) else "\n".join(map(str, each)) for each in fields)
        request = b"\t".join(base64.b64encode(text.encode(errors="replace")) for text in texts) + b"\n"
        assert self._process.stdin and self._process.stdout
        with self._lock:
            watchdog = threading.Timer(seconds or threading.TIMEOUT_MAX, self._process.kill)
            watchdog.daemon = True
            watchdog.start()
            output = b""
            try:
                with contextlib.suppress(OSError, ValueError):
                    self._process.stdin.write(request)
                    self._process.stdin.flush()
                    for line in self._process.stdout:
                        if line.startswith(_MARK):
                            break
                        output = (output + line)[-_OUTPUT_SHOWN:]
                    else:
                        line = b""
                    if line:
                        return _answer(json.loads(line.removeprefix(_MARK)))
            finally:
                watchdog.cancel()
            self._process.kill()
            raise Died(self._process.wait(), output.decode(errors="replace").strip())

    def close(self) -> None:
        if sys.platform != "win32" and self._process.returncode is None:
            # With any process that a test was allowed to start.
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        for stream in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                stream.close()


def _answer(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise WorkerError(f"a Java tool failed: {reply['error'][:_OUTPUT_SHOWN]}")
    return reply["answer"]
