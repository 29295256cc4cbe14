"""The `llmgen` command."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from pytest_llmgen._errors import LlmgenError
from pytest_llmgen._report.requests import REQUESTS_FILE, read_requests
from pytest_llmgen._report.text import printable
from pytest_llmgen._retrieval.commands import register as register_retrieval
from pytest_llmgen._study.commands import register as register_study


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="llmgen", description="To generate tests, run `pytest --llmgen`.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('pytest-llmgen')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    context = commands.add_parser(
        "context",
        help="print what would be sent to the model",
        description="Run the test suite, then print the first request for TARGET. Nothing is sent.",
    )
    context.add_argument("target", metavar="TARGET", help="a file, or pkg.mod:Class.method with globs")
    context.add_argument("options", metavar="...", nargs=argparse.REMAINDER, help="pytest and llmgen options")
    context.set_defaults(run=_context)
    register_retrieval(commands)
    register_study(commands)

    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except LlmgenError as error:
        print(printable(f"llmgen: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _context(arguments: argparse.Namespace) -> int:
    ours = ["--llmgen", "--llmgen-dry-run", f"--llmgen-target={arguments.target}", "-q"]
    with tempfile.TemporaryDirectory(prefix="llmgen-") as folder:
        requests = Path(folder, "requests.json")
        session = subprocess.run(
            [sys.executable, "-m", "pytest", *ours, *arguments.options],
            env={**os.environ, REQUESTS_FILE: str(requests)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if not requests.exists():
            print(session.stdout.strip(), file=sys.stderr)
            return session.returncode or 1
        parts = read_requests(requests)
    text = "\n".join(parts) or f"Nothing would be sent: the suite leaves no gap in {arguments.target}.\n"
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    return 0
