"""Settings in a table or section of their own, where pytest never looks."""

import configparser
import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import OPTIONS

_FILES = (
    *("pyproject.toml", "pytest.toml", ".pytest.toml", "tox.toml"),
    *("pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg"),
)
_OWN_FILES = ("llmgen.toml", ".llmgen.toml", "llmgen.ini", ".llmgenrc")
_OUR_NAME = re.compile(r"(tool[.:])?(pytest[.:_-](ini_options\.)?)?llm[_-]?gen([.:].*)?", re.IGNORECASE)
_KEYS = [option.key for option in OPTIONS]


def refuse_misplaced_settings(config: pytest.Config) -> None:
    """Running on would ignore them, and one of them may be a budget."""
    root = config.rootpath
    files = [*filter(None, [config.inipath]), *(root / name for name in (*_FILES, *_OWN_FILES))]
    for file in files:
        for section, keys in _sections(file):
            if keys and (_OUR_NAME.fullmatch(section) or file.name in _OWN_FILES):
                wrong = f"[{section}] in {file.name}" if section else file.name
                raise SettingsError(
                    f"{wrong} is not read. Move its settings to {_right_place(config, file)}: "
                    + ", ".join(map(_renamed, keys))
                )


def _renamed(key: str) -> str:
    name = "llmgen_" + key.lower().replace("-", "_").removeprefix("llmgen_")
    if name in _KEYS:
        return f"{key} as {name}" if key != name else name
    close = difflib.get_close_matches(name, _KEYS, n=1, cutoff=0.85)
    return f"{key} perhaps as {close[0]}" if close else f"{key} (there is no such setting)"


def _right_place(config: pytest.Config, wrong_file: Path) -> str:
    """In the one file that pytest reads."""
    file = config.inipath or (wrong_file if wrong_file.name in _FILES else Path("pyproject.toml"))
    if file.name in ("pytest.toml", ".pytest.toml") or file.suffix not in (".toml", ".cfg"):
        section = "pytest"
    elif file.suffix == ".cfg":
        section = "tool:pytest"
    else:
        # From pytest 9 on, a project may use this table instead, and then must not have both.
        section = "tool.pytest" if dict(_sections(file)).get("tool.pytest") else "tool.pytest.ini_options"
    return f"[{section}] in {file.name}"


def _sections(file: Path) -> Iterator[tuple[str, list[str]]]:
    """Each with its keys. A file that cannot be read has none: it is not ours to judge."""
    try:
        text = file.read_text("utf-8-sig")
        if file.suffix == ".toml":
            yield from _tables("", tomllib.loads(text))
        else:
            parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
            parser.read_string(text)
            yield from ((name, parser.options(name)) for name in parser.sections())
    except (OSError, ValueError, configparser.Error):
        return


def _tables(name: str, table: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    yield name, [key for key, value in table.items() if not isinstance(value, dict)]
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _tables(f"{name}.{key}" if name else key, value)
