"""`llmgen mcp`. The SDK is imported only when it runs."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._workspace.commands import OPTIONS_HELP

_PACKAGES = ("lib/*/site-packages", "Lib/site-packages")


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "serve gaps, context, prove, mutants and changes to a coding agent"
    command = commands.add_parser(
        "mcp", help=summary, description=summary, epilog=OPTIONS_HELP, allow_abbrev=False
    )
    command.add_argument("--project", metavar="DIR", default=".", help="its folder (default: this one)")
    command.add_argument(
        "--python",
        metavar="PATH",
        help="runs the tests (default: that of the project's .venv if it has pytest-llmgen, else this one)",
    )
    command.set_defaults(run=_serve, options=[])


def _serve(arguments: argparse.Namespace) -> int:
    folder = Path(os.path.abspath(arguments.project))
    if not folder.is_dir():
        raise SettingsError(f"--project: {arguments.project} is no folder")
    python = shutil.which(arguments.python) if arguments.python else project_python(folder)
    if python is None:
        raise SettingsError(f"--python: {arguments.python} is no program")
    if not (find_spec("mcp") and find_spec("mcp_types")):  # version 1 of the SDK lacks the second
        raise SettingsError(
            "this needs the `mcp` extra: run `pip install '.[mcp]'` in pytest-llmgen's folder. "
            "If that clashes with your pins, start the server from an environment of its own."
        )
    from pytest_llmgen._mcp.server import build

    # Not resolved: a virtual environment is known by the path of its link to Python.
    build(folder, os.path.abspath(python), arguments.options).run()
    return 0


def project_python(folder: Path) -> str:
    """The server may be installed apart from the project, whose tests need their own packages."""
    for environment in _environments(folder):
        has_us = any(any(environment.glob(f"{packages}/pytest_llmgen-*")) for packages in _PACKAGES)
        for name in ("bin/python", "Scripts/python.exe"):
            if has_us and (environment / name).exists():
                return str(environment / name)
    return sys.executable


def _environments(folder: Path) -> Iterator[Path]:
    yield from (folder / ".venv", folder / "venv")
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active)
