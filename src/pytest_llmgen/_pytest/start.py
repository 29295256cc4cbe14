"""What was known, and how the process looked, when pytest started."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._pytest.coverage.measurement import Measurement, Scope
from pytest_llmgen._pytest.settings import arguments
from pytest_llmgen._pytest.settings.sources import Sources

if TYPE_CHECKING:
    from pytest_llmgen._sandbox.protocol import Launch


@dataclass(frozen=True)
class Start:
    config: pytest.Config
    sources: Sources
    scope: Scope
    measurement: Measurement
    parser: pytest.Parser
    sys_path: tuple[str, ...]
    sys_path_with_conftests: tuple[str, ...]
    """Once the initial conftests were loaded, and before any test module."""
    environment: Mapping[str, str]
    at_terminal: bool
    """A person can answer a question."""

    @property
    def folder(self) -> str:
        """Where pytest was started, from the root."""
        return Path(os.path.relpath(self.config.invocation_params.dir, self.config.rootpath)).as_posix()

    def launch(self, settings: Settings, missing_roots: Sequence[Path]) -> "Launch":
        """How to start a trial worker that is like this process was."""
        from pytest_llmgen._sandbox.protocol import Launch

        return Launch(
            root=settings.root,
            cwd=self.config.invocation_params.dir,
            args=arguments.pytest_options(self.config, self.parser),
            ini_file=self.config.inipath,
            sys_path=(*map(str, missing_roots), *self.sys_path),
            environment=self.environment,
            out=settings.out,
            allow=settings.allow,
            seconds=settings.trial_seconds,
            memory_mb=settings.trial_memory_mb,
            keep_env=settings.keep_env,
        )
