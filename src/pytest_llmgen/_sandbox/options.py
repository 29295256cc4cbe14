"""The user's pytest options, less those that would harm a worker or the user's files."""

import os
from pathlib import Path

import pytest

from pytest_llmgen._sandbox.protocol import Launch

# Options are reset after parsing, because they may come from `addopts` or the environment too.
_HARMLESS: dict[str, object] = {
    # Selecting, ordering and stopping.
    "keyword": "",
    "markexpr": "",
    "deselect": None,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "maxfail": 0,
    "pyargs": False,
    # Doing something else than running tests.
    "collectonly": False,
    "setuponly": False,
    "setupplan": False,
    "setupshow": False,
    "usepdb": False,
    "trace": False,
    # Output. A trial captures its own.
    "capture": "no",
    "tbstyle": "no",
    "showlocals": False,
    "debug": None,
    "log_file": os.devnull,
    "log_cli_level": None,
    "pastebin": None,
    "xmlpath": None,
    "cacheclear": False,
    # pytest-cov, pytest-xdist, pytest-timeout, pytest-rerunfailures.
    "cov_source": [],
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    "timeout": 0,
    "session_timeout": None,
    "reruns": 0,
    # pytest-randomly, pytest-random-order, pytest-testmon.
    "randomly_reorganize": False,
    "randomly_reset_seed": False,
    "random_order_enabled": False,
    "testmon": False,
    # pytest-django: a worker's test database must not outlive it.
    "reuse_db": False,
    # pytest-html, pytest-json-report, pytest-reportlog, allure.
    "htmlpath": None,
    "json_report": False,
    "report_log": None,
    "allure_report_dir": None,
}


def command_line(launch: Launch) -> list[str]:
    """The path only tells pytest which conftests to load first; nothing is collected from it."""
    anchor = next(folder for folder in (launch.out, *launch.out.parents) if folder.is_dir())
    ini = ["-c", str(launch.ini_file)] if launch.ini_file else []
    return [str(anchor), *launch.args, *ini, f"--rootdir={launch.root}"]


def disarm_early(config: pytest.Config) -> None:
    """For the plugins that act before the command line is fully parsed."""
    early = config.known_args_namespace
    _reset(early)
    # Their conftests may define options that the user has given.
    for pattern in config.getini("testpaths"):
        if not os.path.isabs(pattern) and Path(pattern).parts:
            early.file_or_dir = [*early.file_or_dir, *map(str, sorted(config.rootpath.glob(pattern)))]


def disarm(config: pytest.Config, scratch: Path) -> None:
    _reset(config.option)
    config.option.basetemp = str(scratch / "pytest")
    config._inicache.update(
        cache_dir=str(scratch / "pytest-cache"), log_cli=False, faulthandler_timeout=0, timeout="0"
    )


def _reset(namespace: object) -> None:
    for name, value in _HARMLESS.items():
        if hasattr(namespace, name):
            setattr(namespace, name, value)
