"""Runs that are stopped midway, and what they leave behind."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import psutil
from support.project import BARE_PYTEST

PATIENCE = 180


def reply(*tests):
    return "```python\n" + "\n\n".join(dedent(test).strip() for test in tests) + "\n```"


def written_tests(project):
    return "".join(text.decode() for name, text in project.generated().items() if name.startswith("test_"))


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@contextmanager
def started(*args):
    """`pytest --llmgen` in the background, in a process group of its own, as a shell would start it."""
    # A shell's background jobs ignore Ctrl-C, and the run would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [*BARE_PYTEST, "--llmgen", *args],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def processes_in(folder):
    """Every process of a run works in the project's folder."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process != psutil.Process() and Path(process.info["cwd"] or "/").is_relative_to(folder)
    ]


def files_under(folder):
    """Without what Python and pytest cache for themselves."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not {"__pycache__", ".pytest_cache"} & set(path.parts)
    }
