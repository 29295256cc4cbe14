"""Settings where pytest does not look for them."""

from types import SimpleNamespace

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._pytest.settings.misplaced import refuse_misplaced_settings

INI_OPTIONS = "[tool.pytest.ini_options] in pyproject.toml"


def message(root, files, ini=None):
    for name, text in files.items():
        (root / name).write_bytes(text.encode())
    try:
        refuse_misplaced_settings(SimpleNamespace(rootpath=root, inipath=ini and root / ini))
    except SettingsError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("files", "ini", "place"),
    [
        ({"pyproject.toml": "[tool.llmgen]\nmax-cost = 1"}, "pyproject.toml", INI_OPTIONS),
        ({"pyproject.toml": "\ufeff[tool.pytest-llmgen]\r\nmax_cost = 1"}, None, INI_OPTIONS),
        ({"pyproject.toml": "[tool.pytest.ini_options.llmgen]\nmax_cost = 1"}, "pyproject.toml", INI_OPTIONS),
        ({"pyproject.toml": "[tool]\nllmgen.budget.max_cost = 1"}, "pyproject.toml", INI_OPTIONS),
        (
            {"pyproject.toml": "[tool.pytest]\nstrict = true\n[tool.pytest_llmgen]\nmax_cost = 1"},
            "pyproject.toml",
            "[tool.pytest] in pyproject.toml",
        ),
        ({"pyproject.toml": "[tool.llmgen]\nmax_cost = 1"}, "pytest.ini", "[pytest] in pytest.ini"),
        ({"tox.ini": "[pytest]\n[llmgen]\nmax_cost = 1"}, "tox.ini", "[pytest] in tox.ini"),
        ({"setup.cfg": "[tool:llmgen]\nmax-cost: 1"}, None, "[tool:pytest] in setup.cfg"),
        ({"llmgen.toml": "max_cost = 1"}, None, INI_OPTIONS),
    ],
)
def test_the_message_has_the_right_place_and_key(tmp_path, files, ini, place):
    text = message(tmp_path, files, ini)

    assert f"to {place}: " in text
    assert text.endswith("cost as llmgen_max_cost")


def test_keys_that_are_not_ours_are_told_apart(tmp_path):
    text = message(tmp_path, {"pyproject.toml": "[tool.llmgen]\nround = 1\ncolour = 1"})

    assert text.endswith("round perhaps as llmgen_rounds, colour (there is no such setting)")


def test_other_tables_and_broken_files_are_left_alone(tmp_path):
    files = {
        "pyproject.toml": "[tool.uv.sources.pytest-llmgen]\npath = '.'\n[tool.llmgenius]\na = 1",
        "tox.ini": "[testenv:llmgen]\ncommands = pytest --llmgen",
        "setup.cfg": "no section",
    }

    assert message(tmp_path, files) is None


def test_it_stops_only_a_run_with_llmgen(project):
    project.write_post_office()
    project.write({"pyproject.toml": "[tool.llmgen]\nrounds = 1\n"})

    run = project.llmgen()

    assert (run.code, project.pytest().code) == (pytest.ExitCode.USAGE_ERROR, 0)
    assert "[pytest] in pytest.ini: rounds as llmgen_rounds" in run.output
