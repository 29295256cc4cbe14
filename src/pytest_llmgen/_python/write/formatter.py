"""Ruff, with the project's own settings, so that the project's checks leave the files as they are."""

import contextlib
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from pytest_llmgen._core.errors import WorkerError

_IMPORT_RULES = "--select=I001,F401"
_WITH_IMPORT_RULES = "--extend-select=I"


def formatted(text: str, path: Path, root: Path, *, keeps_line_ends: bool = False) -> str:
    """With plain newlines, unless it `keeps_line_ends` as the project's settings ask for them."""
    # Ruff's own default rules would reword an author's test, and for a newer Python than the project's.
    rules = _WITH_IMPORT_RULES if _settings_file(path) else _IMPORT_RULES
    text = _ruff(["format"], text, path, root)
    fixed = _ruff(["check", "--fix-only", rules], text, path, root)
    if fixed != text:
        text = _ruff(["format"], fixed, path, root)
    return text if keeps_line_ends else text.replace("\r\n", "\n")


def with_tidy_imports(text: str, path: Path, root: Path, *, drop_unused: bool = False) -> str:
    """Touches nothing but the imports."""
    return _ruff(["check", "--fix-only", "--select=I001" + ",F401" * drop_unused], text, path, root)


def _settings_file(path: Path) -> Path | None:
    for folder in path.parents:
        for name in (".ruff.toml", "ruff.toml"):
            if (folder / name).is_file():
                return folder / name
        pyproject = folder / "pyproject.toml"
        if pyproject.is_file() and re.search(rb"(?m)^\s*\[tool\.ruff\b", pyproject.read_bytes()):
            return pyproject
    return None


def _as_on_the_controller(path: Path, root: Path) -> list[str]:
    """xdist copies pytest into a remote checkout, and ruff would sort it among the project's own packages."""
    if "PYTEST_XDIST_WORKER" not in os.environ or not (root / "_pytest").is_dir():
        return []
    settings = {}
    if file := _settings_file(path):
        with contextlib.suppress(ValueError):
            settings = tomllib.loads(file.read_text("utf-8-sig"))
    settings = settings.get("tool", {}).get("ruff", settings)
    theirs = settings.get("lint", settings).get("isort", {}).get("known-third-party", [])
    return ["--config", f"lint.isort.known-third-party={json.dumps([*theirs, 'pytest', '_pytest'])}"]


def _ruff(arguments: list[str], text: str, path: Path, root: Path) -> str:
    command = [
        find_ruff_bin(),
        *arguments,
        *_as_on_the_controller(path, root),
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
