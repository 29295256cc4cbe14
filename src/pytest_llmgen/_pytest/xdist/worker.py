"""Our part in an xdist worker: send the controller what ran, then stay to help it."""

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from pytest_llmgen._pytest.deferring import Deferring
from pytest_llmgen._pytest.guards import without_warnings
from pytest_llmgen._pytest.narrowing import Narrowing
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.xdist.executor import INPUT_KEY

OUTPUT_KEY = "llmgen"


def shape_collection(start: Start, orders: dict[str, Any]) -> tuple[Narrowing | None, Deferring | None]:
    """Carry out `XdistExecutor.orders` in a process that collects."""
    names, deferred = orders.get("names"), orders.get("defer")
    narrowing = None if names is None else Narrowing(names, start.sources.paths, start.measurement)
    deferring = None if deferred is None else Deferring(start.config.rootpath, deferred)
    for plugin in filter(None, (narrowing, deferring)):
        start.config.pluginmanager.register(plugin)
    return narrowing, deferring


def account(deselected: int, narrowing: Narrowing | None, deferring: Deferring | None) -> dict[str, Any]:
    """What became of the collection, for `History.add`."""
    return {
        "deselected": deselected,
        "left_out": narrowing.left_out if narrowing else [],
        "deferred": deferring.files if deferring else [],
    }


class XdistWorker:
    def __init__(self, start: Start) -> None:
        self._start = start
        self._orders = start.config.workerinput.get(INPUT_KEY, {})  # type: ignore[attr-defined]
        self._shaping = shape_collection(start, self._orders)
        self._deselected = 0

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += len(items)

    # Innermost, since pytest-cov stops measuring in its own wrapper.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._start.measurement.attach()
        result = yield
        with without_warnings():
            output = account(self._deselected, *self._shaping)
            output |= {"executed": self._start.measurement.executed(), "folder": self._start.folder}
        session.config.workeroutput[OUTPUT_KEY] = output  # type: ignore[attr-defined]
        return result

    # xdist counts this worker as finished by now, so the controller's run loop ends, and a death is harmless.
    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        if channel := self._orders.get("channel"):
            with without_warnings(), self._start.measurement.paused():
                from pytest_llmgen._pytest.xdist.solver import help_controller

                help_controller(channel, self._start)
