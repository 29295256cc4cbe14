"""Switching on, before the first conftest is imported."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from coverage import CoverageException

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.garbage import seldom_collecting
from pytest_llmgen._pytest.coverage.children import leave_outer_run
from pytest_llmgen._pytest.coverage.measurement import Measurement, Scope
from pytest_llmgen._pytest.guards import as_usage_error, without_warnings
from pytest_llmgen._pytest.log_file import Faults, open_log
from pytest_llmgen._pytest.settings import arguments
from pytest_llmgen._pytest.settings.misplaced import refuse_misplaced_settings
from pytest_llmgen._pytest.settings.sources import find_sources, is_copied_by_xdist
from pytest_llmgen._pytest.start import Start


@contextlib.contextmanager
def activated(config: pytest.Config, parser: pytest.Parser) -> Iterator[None]:
    """Encloses the loading of the initial conftests."""
    if arguments.may_have_misled_pytest(config):
        # pytest chooses its root and ini file before it loads any plugin, so it took the path in
        # `--llmgen-flag PATH` for a test path. By now it has acted on that file's plugins and options, which
        # no hook can undo. But nothing of the project has run yet, so it is safe to start again.
        plugins = list(config.invocation_params.plugins or ())
        raise SystemExit(pytest.main(arguments.joined(arguments.typed_args(config)), plugins))

    leave_outer_run()
    sys_path, environment = tuple(sys.path), _environment()
    at_terminal = os.isatty(0) and os.isatty(1)
    with as_usage_error(), without_warnings():
        refuse_misplaced_settings(config)
        try:
            scope = Scope(config)
            sources = find_sources(config, scope)
            measurement = Measurement(config, scope, sources.python, sources.library.files)
        except CoverageException as error:
            raise SettingsError(f"coverage cannot start: {error}") from None
    config.add_cleanup(gc.unfreeze)  # see `own_work`
    config.add_cleanup(measurement.close)
    yield
    paths = (sys_path, tuple(sys.path))
    start = Start(config, sources, scope, measurement, parser, *paths, environment, at_terminal)
    config.pluginmanager.register(_Roles(start), "llmgen-roles")


def _environment() -> dict[str, str]:
    """xdist copies pytest to a remote checkout, which it puts on PYTHONPATH. Trials use the installed one."""
    environment = dict(os.environ)
    if is_copied_by_xdist(Path.cwd() / "pytest"):
        environment["PYTHONPATH"] = environment.get("PYTHONPATH", "").removeprefix(os.getcwd() + os.pathsep)
    return environment


class _Roles:
    """Whether this process is an xdist worker is known only at configure time."""

    def __init__(self, start: Start) -> None:
        self._start = start

    def pytest_runtest_logstart(self) -> None:
        self._start.measurement.recover()

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        measurement = self._start.measurement
        if hasattr(config, "workerinput"):
            with without_warnings(), measurement.paused():
                from pytest_llmgen._pytest.xdist.worker import XdistWorker

                config.pluginmanager.register(XdistWorker(self._start), "llmgen-worker")
            return
        measurement.attach()
        with as_usage_error(), without_warnings(), measurement.paused(), seldom_collecting():
            open_log(config)
            config.pluginmanager.register(Faults(), "llmgen-faults")
            from pytest_llmgen._pytest.controller import Controller

            config.pluginmanager.register(Controller(self._start), "llmgen-controller")
