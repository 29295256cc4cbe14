import os
from textwrap import dedent

import pytest

from pytest_llmgen import cli


@pytest.fixture(scope="module", autouse=True)
def _no_model_from_the_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LLMGEN_", "COVERAGE_", "PYTEST_XDIST_")) or name.endswith("_API_KEY"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def write():
    def write(folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return folder

    return write


@pytest.fixture
def llmgen(capsys):
    """The command, in this process: its exit code and all that it printed."""

    def run(*arguments):
        code = cli.main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return run
