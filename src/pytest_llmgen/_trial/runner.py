"""Runs one item many times, with as little of pytest's protocol as it needs."""

import contextlib
import inspect
from pathlib import Path
from typing import Any, Literal

import pytest
from _pytest.tmpdir import tmppath_result_key

from pytest_llmgen._trial.folders import remove_tree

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
        # The arguments of items that can be called as they are, now that their wider fixtures are up.
        self._direct: dict[pytest.Item, dict[str, object]] = {}
        self._tmp_path: Path | None = None
        plugins = map(session.config.pluginmanager.get_plugin, ("unraisableexception", "threadexception"))
        self._stray_error_checks = [plugin.pytest_runtest_call for plugin in plugins if plugin]
        self.phase: Phase = "setup"
        self.needs_teardown = False

    def approach(self, item: pytest.Item) -> None:
        """Clear away what the previous run has left."""
        if item.parent is not self._parent:
            self.tear_down(keep=item)
            self._parent = item.parent
        if self._tmp_path:
            remove_tree(self._tmp_path)
            self._tmp_path = None
        for check in self._stray_error_checks:
            with contextlib.suppress(Exception):
                check(item)

    def set_up_and_call(self, item: Any) -> None:
        arguments = self._direct.get(item)
        if arguments is not None:
            self.phase = "call"
            item.obj(**arguments)
            for check in self._stray_error_checks:
                check(item)
            return
        self.phase = "setup"
        self.needs_teardown = True
        self._hooks = item.ihook
        self._reports = _has_foreign(self._hooks.pytest_runtest_makereport)
        item.stash[tmppath_result_key] = {}
        if isinstance(item, pytest.Function):
            item._initrequest()
            if item.cls is not None:  # a fresh instance
                vars(item).pop("_instance", None)
                item._obj = None
        elif hasattr(item, "_initrequest"):
            item._initrequest()
        self._step(item, self._hooks.pytest_runtest_setup)
        if self._is_plain(item):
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
        self._parent = None
        with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
            self._state.teardown_exact(keep)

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

    def _is_plain(self, item: pytest.Item) -> bool:
        if type(item) is not pytest.Function or item.cls or self._reports:
            return False
        if inspect.iscoroutinefunction(item.obj) or hasattr(item.obj, "hypothesis"):
            return False
        if any(mark.name != "parametrize" for mark in item.iter_markers()):
            return False
        if "request" in item._fixtureinfo.argnames:
            return False
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        for name, definition in item._request._fixture_defs.items():
            is_value = definition.func.__name__ == "get_direct_param_fixture_func"
            if not is_value and (definition.scope in ("function", "class") or name in parameters):
                return False
        return not any(_has_foreign(getattr(self._hooks, name)) for name in _RUN_HOOKS)


def _has_foreign(hook: Any) -> bool:
    return any(not impl.function.__module__.startswith(_BYSTANDERS) for impl in hook.get_hookimpls())
