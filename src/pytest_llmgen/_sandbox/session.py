"""The Sandbox that jobs see. It is built once in the warm worker, and each trial inherits it."""

import contextlib
import io
import itertools
import os
import sys
import tempfile
import unittest
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager
from os import getpid
from random import seed as seed_random
from typing import Any, TypeVar

import pytest
from _pytest.warnings import catch_warnings_for_item

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._sandbox import database
from pytest_llmgen._sandbox.collector import Collector
from pytest_llmgen._sandbox.environment import scratch_folder
from pytest_llmgen._sandbox.guard import Guard, Stopped
from pytest_llmgen._sandbox.leaks import LeakWatch
from pytest_llmgen._sandbox.outside import Outside
from pytest_llmgen._sandbox.protocol import CANDIDATE_MODULE, Run
from pytest_llmgen._sandbox.runner import Phase, Runner, is_idle
from pytest_llmgen._sandbox.scratch import Scratch
from pytest_llmgen._sandbox.streams import Streams
from pytest_llmgen._sandbox.wire import Assignment, Pulse

T = TypeVar("T")

# A cold import of a large library takes longer than a test may.
_IMPORT_FACTOR = 4
# The project's wider fixtures, which may migrate a database, don't count against the test.
_WIDE_FIXTURE_SECONDS = 300.0
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)
_NOTHING = contextlib.nullcontext()
_WARM_UP = "def test_warm_up():\n    pass\n"
_COMMON_TYPES: tuple[type, ...] = (type(None), bool, int, float, str, bytes, list, tuple, dict, set)
_ABSTRACT_TYPES = (Iterator, Mapping, Sized, io.IOBase, os.PathLike)


class PytestSandbox:
    def __init__(self, session: pytest.Session, assignment: Assignment, pulse: Pulse) -> None:
        self.session = session
        self.launch = launch = assignment.launch
        self.scratch = Scratch(scratch_folder(assignment.folder, assignment.variation), session.config)
        self.guard = Guard(launch, self.scratch.path, pulse)
        self.streams = Streams(assignment.folder, self.guard)
        self.collector = Collector(session, launch.out)
        self.watch = LeakWatch(launch.root, self.scratch)
        self.fault: Rejected | None = None
        self._runner = Runner(session)
        self._default_filters = self._read_filters(None)
        self._marked_filters: dict[pytest.Item, list[Any]] = {}
        self._database_needs: set[str] = set()
        self._seen_fixtures: set[object] = set()
        self.failed_subtest: BaseException | None = None
        self._has_database = False
        self.could_share_database = False
        """This trial has set up a test database, confined, that the worker could set up once for all."""
        self._pid = getpid()
        session.config.pluginmanager.register(_Watch(self))
        Outside.installed().substitute.drops_writes_to = self._is_a_fixtures_own_file
        self.warm_up()

    def warm_up(self) -> None:
        """What Python and pytest cache on first use is then inherited by every trial.

        An import may empty the caches of abstract classes. A trial that fills them visits every subclass.
        """
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            tempfile.gettempdir()
            for kind, abstract in itertools.product(_COMMON_TYPES, _ABSTRACT_TYPES):
                issubclass(kind, abstract)
            self.collector.from_source(_WARM_UP, CANDIDATE_MODULE, {}, reused=True)

    def take_baseline(self) -> None:
        self.watch.reset()

    def _is_a_fixtures_own_file(self, file: object) -> bool:
        """Such as a log that a fixture writes for every test, which is not the candidate's doing."""
        is_a_path = isinstance(file, str | bytes | os.PathLike)
        return (
            is_a_path
            and Outside.installed().askers.is_in_a_conftests_fixture()
            and self.guard.forbids_writing(file)
        )

    def control_source(self, decorator: str = "") -> str:
        """A test that does nothing."""
        name = self.session.config.getini("python_functions")[0].replace("*", "") + "_control"
        return f"import pytest\n\n{decorator}\ndef {name}():\n    pass\n"

    def hold_session_fixtures(self, *, with_database: bool) -> None:
        """Set up in the warm worker what any test would, so that each trial inherits it.

        This is the project's own code, which runs in each of its test runs. It is confined only where a
        candidate could do harm through what it leaves open: a connection, or a database file.
        """
        source = self.control_source(database.MARK if with_database else "")
        # What goes wrong here happens again in the first trial, which tells of it.
        quietly = contextlib.suppress(Exception, pytest.fail.Exception, *_SKIPS)
        with warnings.catch_warnings(action="ignore"), self.guard.only_without_connections(), quietly:
            self.session.items = self.collector.from_source(source, CANDIDATE_MODULE, {}, reused=True)
            self._runner.hold(self.session.items[0], [database.SET_UP] if with_database else [])
        self._has_database |= with_database
        self.scratch.adopt(with_base=True)

    def release(self) -> None:
        self.tear_down()
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Stopped):
            self._runner.release()

    def note_set_up(self, definition: pytest.FixtureDef[object]) -> None:
        if definition.argname == database.SET_UP and "django.db" in sys.modules:
            is_plain = not any(map(database.needs_more_than_the_default, self.session.items))
            self.could_share_database = is_plain and not self.guard.ever_violated and database.is_in_memory()

    def begin(self) -> None:
        self._pid = getpid()
        self.fault = None
        self.session.items = []
        self._database_needs.clear()
        self._seen_fixtures.clear()
        self.streams.capture()
        with Outside.installed().unwatched():
            self.guard.confine()

    def tear_down(self) -> None:
        self.guard.rest()
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Stopped):
            self._runner.tear_down()

    def is_clean(self) -> bool:
        return not self.guard.ever_violated and self.leaks() is None

    def end(self) -> None:
        self.guard.active = False
        self.streams.release()

    def collect(
        self, source: str, namespace: Mapping[str, Any] | None = None, *, explained: bool = False
    ) -> list[pytest.Item]:
        return self.admit(
            self.load(
                lambda: self.collector.from_source(
                    source, CANDIDATE_MODULE, namespace or {}, reused=True, explained=explained
                )
            )
        )

    def collect_existing(self, nodeids: Sequence[str], *, strict: bool = False) -> list[pytest.Item]:
        return self.admit(self.load(lambda: self.collector.existing(nodeids, strict=strict)))

    def load(self, importer: Callable[[], T]) -> T:
        """Run code that imports. A violation or an exit there ends the trial with a fault."""
        self.guard.violation = None
        error: BaseException | None = None
        try:
            with warnings.catch_warnings(record=True), self.watch.importing():
                warnings.filters[:] = self._default_filters  # type: ignore[index]
                self.guard.start_timer(self.launch.seconds * _IMPORT_FACTOR)
                return importer()
        except BaseException as raised:
            error = raised
            raise
        finally:
            self.guard.rest()
            self.streams.take()
            if isinstance(error, SystemExit):
                self.guard.record(Rejected(Rejection.EXIT, "calls sys.exit() on import"))
            if violation := self.guard.verdict(error):
                self.fault = violation
                raise Stopped(violation.detail)

    def admit(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Make items known to the session, as they must be before any fixture runs.

        pytest-django sets up only the test databases that `session.items` need at that moment. An item
        that needs another would get the real one, so the session's fixtures must start again.
        """
        self.session.items.extend(items)
        if "pytest_django" in sys.modules:
            if self._has_database and any(map(database.needs_more_than_the_default, items)):
                self._has_database = False
                self.release()
            needs = set(map(database.need_of, items))
            if not needs <= self._database_needs:
                self._database_needs |= needs
                self.tear_down()
        for item in items:
            if item.get_closest_marker("filterwarnings"):
                self._marked_filters[item] = self._read_filters(item)
        return items

    def run(
        self,
        item: pytest.Item,
        *,
        around: AbstractContextManager[object] | None = None,
        seed: int = 0,
        seconds: float | None = None,
    ) -> Run:
        runner = self._runner
        seconds = seconds or self.launch.seconds
        with warnings.catch_warnings(record=True):
            warnings.filters[:] = self._marked_filters.get(item, self._default_filters)  # type: ignore[index]
            with contextlib.suppress(Stopped):
                runner.approach(item)
            # Candidates share one module name.
            if (module := getattr(item.parent, "_obj", None)) and hasattr(module, "__file__"):
                sys.modules[module.__name__] = module
            self.before_run(seed)
            with around or _NOTHING:
                error = self.attempt(runner.set_up_and_call, item, seconds)
                phase: Phase = runner.phase
                tore_down = runner.needs_teardown
                late = self.attempt(runner.finish, item, seconds) if tore_down else None
            if tore_down and (late or (error and phase == "setup")):
                self.attempt(runner.recover, item, seconds)
        if late and not error:
            error, phase = late, "teardown"
        error = error or self.failed_subtest
        stdout = self.streams.take()
        return Run(error, phase, isinstance(error, _SKIPS), self.guard.verdict(error), stdout)

    def before_run(self, seed: int) -> None:
        self.streams.take()
        self.guard.violation = None
        self.watch.pristine = False
        self.failed_subtest = None
        seed_random(seed)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed(seed % 2**32)

    def leaks(self, *, strict: bool = True) -> Rejected | None:
        self.tear_down()
        return self.watch.first_leak(strict=strict)

    def attempt(self, step: Callable[[Any], None], item: pytest.Item, seconds: float) -> BaseException | None:
        try:
            try:
                self.guard.start_timer(seconds)
                Outside.installed().runs_a_test = True
                step(item)
            finally:
                Outside.installed().runs_a_test = False
                if getpid() != self._pid:  # a child that the test forked must not go on with the job
                    os._exit(0)
                self.guard.rest()
        except BaseException as error:
            return error
        return None

    def _read_filters(self, item: pytest.Item | None) -> list[Any]:
        config = self.session.config
        if not config.pluginmanager.has_plugin("warnings"):
            return list(warnings.filters)
        with catch_warnings_for_item(config, config.hook, "runtest", item):
            return list(warnings.filters)

    def around_fixture(self, definition: pytest.FixtureDef[object]) -> AbstractContextManager[object]:
        """What the project's own fixtures do is not held against a candidate."""
        module = getattr(definition.func, "__module__", None) or ""
        code = getattr(definition.func, "__code__", None)
        if module.startswith(("_pytest.", "pytest_asyncio.", "anyio.")) or is_idle(definition):
            return _NOTHING
        if code and os.path.dirname(code.co_filename) == str(self.launch.out) and "conftest" not in module:
            return _NOTHING
        stack = contextlib.ExitStack()
        wide = definition.scope in ("session", "package", "module")
        if wide and self.guard.active:
            left = self.guard.start_timer(_WIDE_FIXTURE_SECONDS)
            stack.callback(self.guard.start_timer, left or self.launch.seconds)
        if (
            self.guard.active
            and definition not in self._seen_fixtures
            and (wide or module.endswith("conftest"))
        ):
            self._seen_fixtures.add(definition)
            stack.enter_context(self.watch.excusing())
        return stack


class _Watch:
    def __init__(self, sandbox: PytestSandbox) -> None:
        self._sandbox = sandbox

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        """A subtest that fails is only reported. Its test goes on, and raises nothing."""
        if call.excinfo and not isinstance(call.excinfo.value, _SKIPS):
            self._sandbox.failed_subtest = self._sandbox.failed_subtest or call.excinfo.value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        with self._sandbox.around_fixture(fixturedef):
            value = yield
        self._sandbox.note_set_up(fixturedef)
        return value
