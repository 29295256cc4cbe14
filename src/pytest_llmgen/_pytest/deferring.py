"""With --llmgen-refresh or --llmgen-prune, the generated tests wait until their files are up to date."""

from collections.abc import Sequence
from pathlib import Path

import pytest


class Deferring:
    """A pytest plugin, for the process that collects."""

    def __init__(self, root: Path, outs: Sequence[str]) -> None:
        self._root, self._outs = root, [root / out for out in outs]
        self.files: list[str] = []
        """Relative to the root."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Module) or not any(
            map(collector.path.is_relative_to, self._outs)
        ):
            return None
        # pytest must find a test that the command line names.
        if any(f"{collector.path.name}::" in arg for arg in collector.config.args):
            return None
        self.files.append(collector.path.relative_to(self._root).as_posix())
        return pytest.CollectReport(collector.nodeid, "passed", None, [])
