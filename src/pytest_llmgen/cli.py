"""The `llmgen` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._mcp.commands import register as register_mcp
from pytest_llmgen._report.text import printable
from pytest_llmgen._retrieval.commands import register as register_retrieval
from pytest_llmgen._study.commands import register as register_study
from pytest_llmgen._workspace import commands as workspace


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="llmgen", description="To generate tests, run `pytest --llmgen`.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('pytest-llmgen')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    workspace.register(commands)
    register_mcp(commands)
    register_retrieval(commands)
    register_study(commands)

    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in workspace.COMMANDS:
        ours, theirs = workspace.split_options(words)
        arguments = parser.parse_args(ours)
        arguments.options = theirs
    else:
        arguments = parser.parse_args(words)
    try:
        return int(arguments.run(arguments))
    except LlmgenError as error:
        print(printable(f"llmgen: {error}"), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
