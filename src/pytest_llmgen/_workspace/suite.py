"""Runs the user's suite in a fresh process, so that nothing that it imported can go stale."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._pytest.reading import Reading


class SuiteError(LlmgenError):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def read_suite(
    folder: Path, options: Sequence[str], held_back: Sequence[str] = (), *, wants_requests: bool = False
) -> Reading:
    # A file and no pipe takes the output, since a server that a test has left running would hold a pipe open.
    with tempfile.TemporaryDirectory(prefix="llmgen-") as scratch, tempfile.TemporaryFile() as output:
        arguments = ["--llmgen", "-q", f"--override-ini=cache_dir={scratch}", *options]
        with tempfile.TemporaryFile() as answer:
            done = subprocess.run(
                [sys.executable, "-m", "pytest_llmgen._workspace.child"],
                cwd=folder,
                input=pickle.dumps((arguments, tuple(held_back), wants_requests)),
                stdout=answer,
                stderr=output,
            )
            answer.seek(0)
            content = answer.read()
        reading, error, exit_code = pickle.loads(content) if content else (None, None, done.returncode)
        if isinstance(reading, Reading):
            return reading
        output.seek(0)
        raise SuiteError(error or output.read().decode(errors="replace").strip(), exit_code or 1)
