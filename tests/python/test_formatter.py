"""Which of ruff's fixes reach a test."""

import pytest

from pytest_llmgen._python.write.formatter import formatted

TEST = """\
import os
from datetime import timezone


def test_zone():
    assert "{}".format(timezone.utc) == "UTC"
"""


@pytest.mark.parametrize("settings", [None, "a_key_of_another_release = true"])
def test_without_usable_settings_only_imports_are_fixed(tmp_path, settings):
    if settings:
        (tmp_path / "ruff.toml").write_text(settings)
    assert formatted(TEST, tmp_path / "test_zone.py", tmp_path) == TEST.removeprefix("import os\n")


def test_the_rules_that_a_project_selects_are_applied(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nrequires-python = ">=3.9"\n[tool.ruff.lint]\nselect = ["UP"]'
    )
    assert 'f"{timezone.utc}"' in formatted(TEST, tmp_path / "tests/test_zone.py", tmp_path)
