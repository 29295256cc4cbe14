"""The pytest plugin's entry point. Without --llmgen it only declares itself. PYTEST_DONT_REWRITE"""

import os
import sys
from collections.abc import Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest

from pytest_llmgen import hookspecs
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._core.settings import DAILY, OPTIONS, Option


class _PlainImports:
    """pytest would rewrite the asserts in all our modules, which takes seconds where it can cache nothing."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_llmgen.") else None


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    daily = parser.getgroup("llmgen", "llmgen, generating tests with a language model")
    daily.addoption("--llmgen", action="store_true", help="Fill coverage gaps with proven tests")
    by_name = {option.name: option for option in OPTIONS}
    for name in DAILY:
        _declare(daily, by_name[name])
    for option in OPTIONS:
        if option.name not in DAILY:
            _declare(parser.getgroup(f"llmgen, {option.group}"), option)
        parser.addini(option.key, f"Default for {option.flag}", type=option.kind, default=None)


def _declare(group: pytest.OptionGroup, option: Option) -> None:
    if option.kind == "bool":
        group.addoption(option.flag, action="store_true", default=None, help=option.help)
    elif option.kind == "args":
        help = f"{option.help}; repeatable"
        group.addoption(option.flag, action="append", metavar=option.metavar, help=help)
    else:
        group.addoption(option.flag, metavar=option.metavar, help=option.help)


# Outermost, so that the project's import-time lines are measured whichever plugin imports it first.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> Generator[None]:
    options = early_config.known_args_namespace
    in_trial = os.environ.get("LLMGEN_TRIAL")
    if (options.llmgen or in_trial) and _PlainImports not in sys.meta_path:
        sys.meta_path.insert(0, _PlainImports)
    if not options.llmgen or options.help or options.version or in_trial:
        return (yield)

    with seldom_collecting():
        from pytest_llmgen._pytest.activation import activated

    with activated(early_config, parser):
        return (yield)
