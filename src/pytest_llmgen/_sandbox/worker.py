"""A worker process: a pytest that is configured like the user's, and serves jobs in place of tests."""

import contextlib
import os
import pickle
import sys
import time
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_llmgen._core.secrets.decoys import Decoys
from pytest_llmgen._sandbox import options
from pytest_llmgen._sandbox.askers import Askers
from pytest_llmgen._sandbox.environment import FRESH_CLONE, clock_shift, scratch_folder, stand_ins
from pytest_llmgen._sandbox.listings import vary_listings
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.places import Places
from pytest_llmgen._sandbox.private import Substitute
from pytest_llmgen._sandbox.server import Server
from pytest_llmgen._sandbox.watch_files import FileWatch
from pytest_llmgen._sandbox.watch_variables import VariableWatch
from pytest_llmgen._sandbox.wire import Assignment


class _Host:
    """The plugin that turns a pytest session into a worker."""

    def __init__(self, assignment: Assignment, server: Server, starting: contextlib.ExitStack) -> None:
        self._scratch = scratch_folder(assignment.folder, assignment.variation)
        self._assignment, self._server, self._starting = assignment, server, starting

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        options.disarm_early(early_config)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
        config = yield
        options.disarm(config, self._scratch)
        return config

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        """A finished collection would make pytest forget the conftests that it has not bound yet."""
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._starting.close()
        if self._assignment.variation:  # not before, or plugins would load in another order
            vary_listings([Path.cwd(), session.config.rootpath], self._assignment.folder / "strays")
        self._server.serve(session)
        return True


def _watch_outside(assignment: Assignment) -> None:
    """Before any plugin or conftest is imported, since those load settings too."""
    launch, private, variation = assignment.launch, assignment.private, assignment.variation
    scratch = scratch_folder(assignment.folder, variation)
    private.exempt(scratch)  # a `.env` file that a test writes for itself is no secret
    decoys = Decoys(launch.root, private, variation, launch.keep_env)
    substitute = Substitute(private, decoys, scratch, absent=variation == FRESH_CLONE)
    substitute.replace_exported(launch.root, launch.cwd)
    substitute.install()
    outside = Outside(Askers(launch.root), substitute)
    files = FileWatch(outside, Places(launch, private, scratch), varies=variation > 0)
    outside.install(
        files.install() | VariableWatch(outside, launch.keep_env, stand_ins(launch, variation)).install()
    )


def main(starting: contextlib.ExitStack) -> None:
    """`starting` is closed once the worker is ready for jobs."""
    # The pipes move out of the way of whatever the project reads or prints.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    assignment: Assignment = pickle.load(requests)
    server = Server(assignment, requests, replies)
    _watch_outside(assignment)
    imported_early = [sys.modules["pytest_llmgen"]]
    if assignment.variation:
        import time_machine

        time_machine.travel(time.time() + clock_shift(assignment.variation)).start()
        imported_early.append(time_machine)
    for plugin in imported_early:
        # Or pytest warns that it cannot rewrite them, and the project may turn warnings into errors.
        plugin.__doc__ = "PYTEST_DONT_REWRITE"
    arguments = options.command_line(assignment.launch)
    sys.path[:] = assignment.launch.sys_path
    sys.argv[:] = ["pytest", *arguments]
    with contextlib.closing(server):
        try:
            pytest.main(arguments, plugins=[_Host(assignment, server, starting)])
        finally:
            # The coordinator shows the end of this log if the worker did not get to serve.
            print(Outside.installed().substitute.advice().strip(), file=sys.stderr)
