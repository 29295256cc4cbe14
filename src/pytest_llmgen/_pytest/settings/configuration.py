"""Flags, ini keys and the environment, checked and turned into Settings."""

import glob
import os
import re
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import Allowances, DocumentKind, Settings, Step
from pytest_llmgen._pytest.settings.sources import TEST_FOLDERS, Sources
from pytest_llmgen._pytest.settings.values import Value

NO_MODEL_NAMED = ""
"""`Settings.model` until `models.choose` has filled it in."""

_CONVENTIONS_CHARACTERS = 8_000
_FILE_NAME = re.compile(r"\S+\.\w{1,4}")


def read_settings(config: pytest.Config, sources: Sources) -> Settings:
    value = partial(Value, config)
    root = config.rootpath
    model = value("model").text() or os.environ.get("LLMGEN_MODEL", "").strip() or NO_MODEL_NAMED
    choices = {name: get_args(hint) for name, hint in get_type_hints(Settings).items()}
    cache, skip, documents = value("cache"), value("skip"), value("documents")
    given: dict[str, Any] = {
        "targets": value("target").texts(),
        "model": model,
        "model_size": value("model-size").choice(choices["model_size"]),
        "api_base": _api_base(value("api-base"), model),
        "reports": _reports(value("report")),
        "dry_run": value("dry-run").switch(),
        "max_cost": value("max-cost").number(zero=True),
        "max_tokens": value("max-tokens").count(),
        "max_time": value("max-time").number(),
        "max_tests": value("max-tests").count(),
        "rounds": value("rounds").count(),
        "concurrency": value("concurrency").count(),
        "request_timeout": value("request-timeout").number(),
        "mode": value("mode").choice(choices["mode"]),
        "prompt": _prompt(value("prompt")),
        "context": value("context").choice(choices["context"]),
        "context_tokens": value("context-tokens").count(),
        "temperature": value("temperature").number(zero=True),
        "skip": frozenset(skip.one_of(word, get_args(Step)) for word in skip.words()),
        "oracle": value("oracle").choice(choices["oracle"]),
        "allow": _allowances(value("allow")),
        "allow_private": not value("no-private").switch(),
        "keep_env": tuple(value("keep-env").words()),
        "dismiss": frozenset(value("dismiss").words()),
        "trial_seconds": value("trial-seconds").number(),
        "trial_memory_mb": value("trial-memory").count(),
        "fail_on_findings": value("fail-on-findings").switch(),
        "diff": value("diff").text(),
        "coverage_file": _existing_file(value("coverage")),
        "check": value("check").switch(),
        "review": value("review").switch(),
        "refresh": value("refresh").switch(),
        "prune": value("prune").switch(),
        "style": value("style").choice(choices["style"]),
        "conventions": _conventions(value("conventions")),
        "classpath": value("classpath").classpath(),
        "retrieval": value("retrieval").choice(("off", "basic", "api")),
        "documents": frozenset(documents.one_of(word, get_args(DocumentKind)) for word in documents.words()),
        "embedding_model": value("embedding-model").text(),
    }
    given = {name: setting for name, setting in given.items() if setting is not None}
    if (budget := value("retrieval-tokens")).text():
        given["retrieval_tokens"] = None if budget.text() == "whole" else budget.count()
    if given["check"] and (given["refresh"] or given["prune"]):
        raise SettingsError(
            "--llmgen-check changes no file; run --llmgen-refresh or --llmgen-prune apart from it"
        )
    cache_name = cache.text()
    return Settings(
        root=root,
        sources=sources.paths,
        out=_out(value("out"), config, sources),
        cache=cache.writable(cache_name, folder=True) if cache_name else root / ".llmgen_cache",
        **given,
    )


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
