"""The hooks that a conftest or a plugin may implement. See docs/hooks.md. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_llmgen import KeptTest, Model, Target
    from pytest_llmgen._python.frameworks.protocol import Framework


def pytest_llmgen_modify_targets(config: pytest.Config, targets: list[Target]) -> None:
    """Remove, in place, the functions that should get no test."""


def pytest_llmgen_context(config: pytest.Config, target: Target) -> str | None:
    """Return text to add to every request about this function."""


def pytest_llmgen_framework(config: pytest.Config) -> Framework | None:
    """Return an adapter that finds an application's routes or commands. It is called in the sandbox."""


@pytest.hookspec(firstresult=True)
def pytest_llmgen_model(config: pytest.Config, name: str | None) -> Model | None:
    """Return the model to use. `name` is the one that the user asked for, if any."""


@pytest.hookspec(firstresult=True)
def pytest_llmgen_veto(config: pytest.Config, test: KeptTest) -> str | None:
    """Return a reason to leave out a proven test, before it is written."""
