"""Runs one item many times, with as little of pytest's protocol as it needs."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pytest
from _pytest.tmpdir import tmppath_result_key

from pytest_llmgen._sandbox.folders import remove_tree
from pytest_llmgen._sandbox.outside import Outside

Phase = Literal["setup", "call", "teardown"]

_RUN_HOOKS = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown", "pytest_pyfunc_call")
# Their hooks do nothing for a plain function without fixtures and marks, and they need no report.
_BYSTANDERS = (
    "_pytest.",
    "pytest_llmgen.",
    "_hypothesis_pytestplugin",
    "anyio.",
    "pytest_asyncio.",
    "pytest_cov.",
    "pytest_randomly",
    "pytest_timeout",
    "xdist.",
)


class Runner:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._state = session._setupstate
        self._parent: object = None
        self._item: object = None
        # The arguments of items that can be called as they are, now that their wider fixtures are up.
        self._direct: dict[pytest.Item, dict[str, object]] = {}
        self._tmp_path: Path | None = None
        self._held: list[Callable[[], object]] = []
        plugins = map(session.config.pluginmanager.get_plugin, ("unraisableexception", "threadexception"))
        self._stray_error_checks = [plugin.pytest_runtest_call for plugin in plugins if plugin]
        self.phase: Phase = "setup"
        self.needs_teardown = False

    def approach(self, item: Any) -> None:
        """Clear away what the previous run has left, and choose how to run the item."""
        if item.parent is not self._parent:
            self.tear_down(keep=item)
            self._parent = item.parent
        if item is not self._item and item not in self._direct:
            self._item, self._hooks = item, item.ihook
            self._reports = _may_read_reports(item, self._hooks)
            wide = _wide_fixtures_if_plain(item, self._hooks)
            self._plain = wide is not None
            if wide == set():
                parameters = _parameters(item)
                self._direct[item] = {name: parameters[name] for name in item._fixtureinfo.argnames}
        if self._tmp_path:
            # A test may have stayed in it. The check for leaks tells of that, after its last run.
            with Outside.installed().unwatched():
                with contextlib.suppress(FileNotFoundError):
                    if Path.cwd().is_relative_to(self._tmp_path):
                        os.chdir(self._session.config.invocation_params.dir)
                remove_tree(self._tmp_path)
            self._tmp_path = None
        for check in self._stray_error_checks:
            with contextlib.suppress(Exception):
                check(item)

    def set_up_and_call(self, item: Any) -> None:
        arguments = self._direct.get(item)
        if arguments is None:
            self._through_hooks(item)
            return
        self.phase = "call"
        item.obj(**arguments)
        for check in self._stray_error_checks:
            check(item)

    def _through_hooks(self, item: Any) -> None:
        self.phase = "setup"
        self.needs_teardown = True
        item.stash[tmppath_result_key] = {}
        if isinstance(item, pytest.Function):
            item._initrequest()
            if item.cls is not None:  # a fresh instance
                vars(item).pop("_instance", None)
                item._obj = None
        elif hasattr(item, "_initrequest"):
            item._initrequest()
        self._step(item, self._hooks.pytest_runtest_setup)
        if self._plain:
            self._direct[item] = {name: item.funcargs[name] for name in item._fixtureinfo.argnames}
        self.phase = "call"
        self._step(item, self._hooks.pytest_runtest_call)

    def finish(self, item: Any) -> None:
        """Tear down the item's own fixtures."""
        self.phase = "teardown"
        self.needs_teardown = False
        tmp_path = (getattr(item, "funcargs", None) or {}).get("tmp_path")
        try:
            self._step(item, self._hooks.pytest_runtest_teardown, nextitem=item.parent)
        finally:
            item._report_sections.clear()
            self._tmp_path = tmp_path if isinstance(tmp_path, Path) else None

    def recover(self, item: Any) -> None:
        """pytest leaves fixtures half done when something other than an `Exception` passes through."""
        with contextlib.suppress(BaseException):
            self._state.teardown_exact(item.parent)
        request = getattr(item, "_request", None)
        if not request:
            return
        for definitions in request._arg2fixturedefs.values():
            for definition in definitions:
                if definition.scope == "function" or definition.cached_result is None:
                    while definition._finalizers:
                        with contextlib.suppress(BaseException):
                            definition._finalizers.pop()()
                    definition.cached_result = None

    def tear_down(self, keep: pytest.Item | None = None) -> None:
        """Tear down the wider fixtures that `keep` does not share. No single run answers for them."""
        self._direct.clear()
        self._parent = self._item = None
        with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
            self._state.teardown_exact(keep)

    def hold(self, item: Any, more: list[str]) -> None:
        """Set up the item's session fixtures, and these. From now on, only `release` tears them down."""
        self._state.setup(self._session)  # type: ignore[arg-type]
        item._initrequest()
        definitions = item._fixtureinfo.name2fixturedefs
        wide = [
            name
            for name in item.fixturenames
            if name in definitions and definitions[name][-1].scope == "session"
        ]
        try:
            for name in (*wide, *more):
                item._request.getfixturevalue(name)
        finally:
            finalizers = self._state.stack.pop(self._session)[0]
            self._held += finalizers

    def release(self) -> None:
        while self._held:
            with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
                self._held.pop()()

    def _step(self, item: Any, hook: Any, **arguments: object) -> None:
        if self._reports:
            call = pytest.CallInfo.from_call(lambda: hook(item=item, **arguments), self.phase)
            self._hooks.pytest_runtest_makereport(item=item, call=call)
            if call.excinfo:
                raise call.excinfo.value
            return
        hook(item=item, **arguments)
        # A unittest case keeps its errors for the report.
        if errors := getattr(item, "_excinfo", None):
            first = errors[0].value
            errors.clear()
            raise first


def _wide_fixtures_if_plain(item: pytest.Item, hooks: Any) -> set[str] | None:
    """The fixtures that must be up before the item's function may be called as it is. None: never."""
    if type(item) is not pytest.Function or item.cls:
        return None
    if inspect.iscoroutinefunction(item.obj) or hasattr(item.obj, "hypothesis"):
        return None
    if any(mark.name != "parametrize" for mark in item.iter_markers()):
        return None
    if any(_foreign_plugins(getattr(hooks, name)) for name in _RUN_HOOKS):
        return None
    info = item._fixtureinfo
    parameters = _parameters(item)
    wide = set()
    for name in {*info.initialnames, *parameters}:
        if not info.name2fixturedefs.get(name):  # `request`, or an unknown name
            return None
        definition = info.name2fixturedefs[name][-1]
        if name in parameters:
            if definition.func.__name__ != "get_direct_param_fixture_func":
                return None
        elif name in info.argnames or not is_idle(definition):
            if definition.scope in ("function", "class"):
                return None
            wide.add(name)
    return wide


def _parameters(item: pytest.Item) -> dict[str, object]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_idle(definition: pytest.FixtureDef[object]) -> bool:
    """Whether it is a plugin's autouse fixture that does nothing for a plain function."""
    module = getattr(definition.func, "__module__", None)
    if module in ("pytest_django.plugin", "pytest_django.fixtures"):
        return not sys.modules["pytest_django.lazy_django"].django_settings_is_configured()
    return module == "pytest_asyncio.plugin" and definition.argname == "event_loop_policy"


def _may_read_reports(item: Any, hooks: Any) -> bool:
    """Reports are slow to make, but a plugin may keep them for its fixtures to read in their teardown."""
    keepers = _foreign_plugins(hooks.pytest_runtest_makereport)
    if any(module.endswith("conftest") for module in keepers):
        return True
    fixtures = item._fixtureinfo.name2fixturedefs.values() if hasattr(item, "_fixtureinfo") else ()
    packages = {str(definitions[-1].func.__module__).partition(".")[0] for definitions in fixtures}
    return any(module.partition(".")[0] in packages for module in keepers)


def _foreign_plugins(hook: Any) -> list[str]:
    modules = (str(impl.function.__module__) for impl in hook.get_hookimpls())
    return [module for module in modules if not module.startswith(_BYSTANDERS)]
