"""Flags, ini keys and the environment, checked and turned into Settings."""

import glob
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import OPTIONS, Allowances, Settings
from pytest_llmgen._pytest.settings.sources import TEST_FOLDERS, Sources
from pytest_llmgen._pytest.settings.values import Value

NO_MODEL_NAMED = ""
"""`Settings.model` until `models.choose` has filled it in."""

_CONVENTIONS_CHARACTERS = 8_000
_FILE_NAME = re.compile(r"\S+\.\w{1,4}")


def read_settings(config: pytest.Config, sources: Sources) -> Settings:
    value = partial(Value, config)
    model = value("model").text() or os.environ.get("LLMGEN_MODEL", "").strip() or NO_MODEL_NAMED
    # An option that is not here is read as its type says.
    readers: dict[str, Callable[[Value], object]] = {
        "sources": lambda _: sources.paths,
        "targets": Value.texts,
        "coverage_file": _existing_file,
        "classpath": Value.classpath,
        "out": partial(_out, config=config, sources=sources),
        "cache": partial(_cache, root=config.rootpath),
        "reports": _reports,
        "log": _log,
        "model": lambda _: model,
        "api_base": partial(_api_base, model=model),
        "prompt": _prompt,
        "conventions": _conventions,
        "retrieval_tokens": lambda budget: None if budget.text() == "whole" else budget.count(),
        "allow": _allowances,
        "keep_env": Value.words,
    }
    given: dict[str, Any] = {}
    for option in OPTIONS:
        setting = readers.get(option.attribute, Value.read)(value(option.name))
        if setting is not None or value(option.name).is_given:
            given[option.attribute] = setting
    settings = Settings(config.rootpath, **given)
    if settings.check and (settings.refresh or settings.prune):
        raise SettingsError(
            "--llmgen-check changes no file; run --llmgen-refresh or --llmgen-prune apart from it"
        )
    return settings


def _log(value: Value) -> Path | None:
    text = value.text()
    return value.path(text) if text else None


def _cache(value: Value, root: Path) -> Path:
    text = value.text()
    return value.writable(text, folder=True) if text else root / ".llmgen_cache"


def configured_test_paths(config: pytest.Config) -> list[Path]:
    """pytest's `testpaths`, expanded."""
    root = config.rootpath
    return [
        Path(os.path.abspath(root / match))
        for pattern in config.getini("testpaths")
        for match in sorted(glob.glob(pattern, root_dir=root, recursive=True))
    ]


def _out(value: Value, config: pytest.Config, sources: Sources) -> Path:
    default = sources.java.out if sources.java else _test_folder(config, sources.python) / "generated"
    out = value.writable(value.text() or str(default), folder=True)
    if not out.is_relative_to(config.rootpath):
        raise value.error(f"{out} is outside the project, {config.rootpath}, where its conftests don't apply")
    return out


def _test_folder(config: pytest.Config, sources: tuple[Path, ...]) -> Path:
    root = config.rootpath
    configured = [path for path in configured_test_paths(config) if path.is_relative_to(root)]
    candidates = [
        *(path for path in configured if path.name in TEST_FOLDERS),
        *(path / name for path in configured for name in TEST_FOLDERS),
        *(path for path in configured if "test" in path.relative_to(root).as_posix()),
        *(path for path in configured if not any(_overlap(path, source) for source in sources)),
        *(path / name for path in (root, *sources) for name in TEST_FOLDERS),
    ]
    return next((path for path in candidates if path.is_dir()), root / "tests")


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _api_base(value: Value, model: str) -> str | None:
    url = value.text()
    if url and model == NO_MODEL_NAMED:
        raise value.error("also name the server's model, such as --llmgen-model=openai/NAME")
    return url


def _reports(value: Value) -> tuple[Path, ...]:
    if not value.texts():
        return ()
    from pytest_llmgen._report.formats import FORMATS

    for text in value.texts():
        if Path(text).suffix.lower() not in FORMATS:
            raise value.error(f"{text} must end in one of {', '.join(FORMATS)}")
    return tuple(value.writable(text, folder=False) for text in value.texts())


def _prompt(value: Value) -> str | None:
    text = value.text()
    return str(value.path(text)) if text and os.path.isfile(value.path(text)) else text


def _existing_file(value: Value) -> Path | None:
    text = value.text()
    if text and not os.path.isfile(value.path(text)):
        raise value.error(f"{text} is no file")
    return value.path(text) if text else None


def _conventions(value: Value) -> str | None:
    text = value.text()
    if text and os.path.isfile(value.path(text)):
        try:
            with value.path(text).open(encoding="utf-8-sig") as stream:
                text = stream.read(_CONVENTIONS_CHARACTERS + 1)
        except UnicodeDecodeError:
            raise value.error(f"{text} is not UTF-8 text; save it as that") from None
    elif text and _FILE_NAME.fullmatch(text):
        raise value.error(f"{text} is no file")
    if text and len(text) > _CONVENTIONS_CHARACTERS:
        raise value.error(f"every request holds them, so keep them to {_CONVENTIONS_CHARACTERS:,} characters")
    return text and text.strip()


def _allowances(value: Value) -> Allowances:
    words, write, read = set(), [], []
    for text in value.texts():
        if text.startswith("write:") and (path := text.removeprefix("write:")):
            write.append(value.path(path))
        elif text.startswith("read:") and (path := text.removeprefix("read:")):
            read.append(value.path(path))
        else:
            allowed = ("network", "subprocess", "write:PATH", "read:PATH")
            words |= {value.one_of(word, allowed) for word in text.replace(",", " ").split()}
    return Allowances("network" in words, "subprocess" in words, tuple(write), tuple(read))
