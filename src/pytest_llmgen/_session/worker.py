"""Our part in an xdist worker: send the controller what ran."""

from collections.abc import Generator, Sequence

import pytest

from pytest_llmgen._session.guards import without_warnings
from pytest_llmgen._session.measurement import Measurement

OUTPUT_KEY = "llmgen"


class XdistWorker:
    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement
        self._deselected = 0

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += len(items)

    # Innermost, since pytest-cov stops measuring in its own wrapper.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._measurement.attach()
        result = yield
        with without_warnings():
            output = {"executed": self._measurement.executed(), "deselected": self._deselected}
        session.config.workeroutput[OUTPUT_KEY] = output  # type: ignore[attr-defined]
        return result
