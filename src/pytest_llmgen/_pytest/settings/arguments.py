"""The user's command line, as typed."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pytest

from pytest_llmgen._core.settings import OPTIONS

_FLAGS_WITH_VALUE = frozenset(option.flag for option in OPTIONS if option.kind != "bool")


def joined(args: Sequence[str]) -> list[str]:
    """`args` with each `--llmgen-flag value` spelled `--llmgen-flag=value`."""
    result: list[str] = []
    for arg in args:
        if result and result[-1] in _FLAGS_WITH_VALUE:
            result[-1] += f"={arg}"
        else:
            result.append(arg)
    return result


def typed_args(config: pytest.Config) -> list[str]:
    return [os.fspath(arg) for arg in config.invocation_params.args]


def may_have_misled_pytest(config: pytest.Config) -> bool:
    """pytest finds its root and ini file before it knows our flags, and takes their values for test paths."""
    args = typed_args(config)
    here = config.invocation_params.dir
    values = [value for flag, value in pairwise(args) if flag in _FLAGS_WITH_VALUE]
    paths = [Path(os.path.abspath(here / value)) for value in values if os.path.exists(here / value)]
    if not paths:
        return False
    return bool(
        config.known_args_namespace.file_or_dir
        or not here.is_relative_to(config.rootpath)
        or not all(path.is_relative_to(here) for path in paths)
    )


def pytest_options(config: pytest.Config, parser: pytest.Parser) -> tuple[str, ...]:
    """The command line without test paths, node ids and our own flags."""
    args = joined(typed_args(config))
    paths = set(config.option.file_or_dir or ())
    return tuple(
        arg
        for position, arg in enumerate(args)
        if arg != "--"
        and not arg.startswith("--llmgen")
        and not (arg in paths and _is_positional(parser, args, position))
    )


def _is_positional(parser: pytest.Parser, args: list[str], position: int) -> bool:
    """In `--ignore a a`, only the parser can tell which `a` is the test path."""
    marker = "llmgen-marker"
    try:
        parsed = parser.parse_known_args([*args[:position], marker, *args[position + 1 :]])
    except pytest.UsageError:
        return False
    return marker in parsed.file_or_dir
