"""What was known, and how the process looked, when pytest started."""

from collections.abc import Mapping
from dataclasses import dataclass

import pytest

from pytest_llmgen._session.measurement import Measurement, Scope
from pytest_llmgen._settings import Settings


@dataclass(frozen=True)
class Start:
    settings: Settings
    scope: Scope
    measurement: Measurement
    parser: pytest.Parser
    sys_path: tuple[str, ...]
    sys_path_with_conftests: tuple[str, ...]
    """Once the initial conftests were loaded, and before any test module."""
    environment: Mapping[str, str]
    at_terminal: bool
    """A person can answer a question."""
