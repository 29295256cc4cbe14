"""Ruff, with the project's own settings, so that the project's checks leave the files as they are."""

import re
import subprocess
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from pytest_llmgen._core.errors import WorkerError

_IMPORT_RULES = "--select=I001,F401"
_WITH_IMPORT_RULES = "--extend-select=I"


def formatted(text: str, path: Path, root: Path, *, keeps_line_ends: bool = False) -> str:
    """With plain newlines, unless it `keeps_line_ends` as the project's settings ask for them."""
    # Ruff's own default rules would reword an author's test, and for a newer Python than the project's.
    rules = _WITH_IMPORT_RULES if _has_settings(path) else _IMPORT_RULES
    text = _ruff(["format"], text, path, root)
    fixed = _ruff(["check", "--fix-only", rules], text, path, root)
    if fixed != text:
        text = _ruff(["format"], fixed, path, root)
    return text if keeps_line_ends else text.replace("\r\n", "\n")


def with_tidy_imports(text: str, path: Path, root: Path, *, drop_unused: bool = False) -> str:
    """Touches nothing but the imports."""
    return _ruff(["check", "--fix-only", "--select=I001" + ",F401" * drop_unused], text, path, root)


def _has_settings(path: Path) -> bool:
    for folder in path.parents:
        if any((folder / name).is_file() for name in ("ruff.toml", ".ruff.toml")):
            return True
        pyproject = folder / "pyproject.toml"
        if pyproject.is_file() and re.search(rb"(?m)^\s*\[tool\.ruff\b", pyproject.read_bytes()):
            return True
    return False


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
    isolated = [_IMPORT_RULES if each == _WITH_IMPORT_RULES else each for each in command] + ["--isolated"]
    for attempt in (command, isolated):
        done = subprocess.run(attempt, input=text.encode(), capture_output=True, cwd=root, check=False)
        if done.returncode == 0:
            return done.stdout.decode()
    raise WorkerError(f"ruff could not format {path.name}: {done.stderr.decode(errors='replace').strip()}")
