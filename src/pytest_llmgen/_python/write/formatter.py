"""Ruff, with the project's own settings, so that the project's checks leave the files as they are."""

import subprocess
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from pytest_llmgen._core.errors import WorkerError


def formatted(text: str, path: Path, root: Path, *, keeps_line_ends: bool = False) -> str:
    """With plain newlines, unless it `keeps_line_ends` as the project's settings ask for them."""
    fixed = _ruff(
        ["check", "--fix-only", "--extend-select=I"], _ruff(["format"], text, path, root), path, root
    )
    text = _ruff(["format"], fixed, path, root)
    return text if keeps_line_ends else text.replace("\r\n", "\n")


def with_tidy_imports(text: str, path: Path, root: Path, *, drop_unused: bool = False) -> str:
    """Touches nothing but the imports."""
    return _ruff(["check", "--fix-only", "--select=I001" + ",F401" * drop_unused], text, path, root)


def _ruff(arguments: list[str], text: str, path: Path, root: Path) -> str:
    command = [
        find_ruff_bin(),
        *arguments,
        "--no-cache",
        "--no-force-exclude",
        "--quiet",
        f"--stdin-filename={path}",
    ]
    # The project's settings may be for another release of ruff.
    for fallback in ([], ["--isolated"]):
        done = subprocess.run(
            [*command, *fallback], input=text.encode(), capture_output=True, cwd=root, check=False
        )
        if done.returncode == 0:
            return done.stdout.decode()
    raise WorkerError(f"ruff could not format {path.name}: {done.stderr.decode(errors='replace').strip()}")
