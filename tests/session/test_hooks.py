"""The examples of docs/hooks.md, run as they stand."""

import re
from pathlib import Path

import pytest
from support.project import POSTAGE, REPLIES

from pytest_llmgen import hookspecs

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "hooks.md").read_text()
EXAMPLES = re.findall(r"```python\n(.+?)```", PAGE, re.DOTALL)
CLIENT = f"""
    from pathlib import Path


    def ask(prompt):
        with Path(__file__).with_name("prompts.txt").open("a") as log:
            log.write(prompt)
        return "\\n".join(replies[0] for replies in {REPLIES!r}.values())
"""


@pytest.fixture
def documented_project(project):
    project.write_post_office()
    (project.root / "pytest.ini").unlink()
    conventions = re.search(r"```toml\n(.+?)```", PAGE, re.DOTALL)[1]
    project.write(
        {
            "pyproject.toml": f'{conventions}pythonpath = ["src"]\n',
            "tests/conftest.py": "\n\n".join(EXAMPLES),
            "tests/house_client.py": CLIENT,
            "src/post/parcel_pb2.py": POSTAGE,
        }
    )
    return project


def test_every_hook_has_an_example():
    hooks = [name for name in vars(hookspecs) if name.startswith("pytest_llmgen_")]
    pages = PAGE + (DOCS / "applications.md").read_text()

    assert sorted(re.findall(r"^def (pytest_llmgen_\w+)", pages, re.MULTILINE)) == sorted(hooks)


def test_the_examples_do_what_the_page_says(documented_project):
    project = documented_project

    run = project.llmgen("--llmgen-model=in-house", "--llmgen-skip=seeds,explore")

    assert run.code == 0
    assert "asking in-house; code is sent to our own cluster" in run.output
    assert run.report["usage"]["prompt_tokens"] > 0
    assert [target["name"] for target in run.report["targets"]] == ["post.rates:postage", "post.rates:zone"]
    prompts = (project.root / "tests/prompts.txt").read_text()
    assert "Countries are ISO 3166 codes" in prompts
    assert "Never mock the database." in prompts
    vetoed = next(each for each in run.report["rejections"] if each["reason"] == "vetoed")
    assert vetoed["details"] == ["we don't test foreign mail here"]
    written = project.generated()["test_post_rates.py"]
    assert (b"postage(500)" in written, b"abroad" in written) == (True, False)
    assert project.pytest("-p", "no:llmgen").code == 0


def test_an_unusable_model_of_a_hook_fails_the_run(documented_project):
    documented_project.write(
        {"tests/house_client.py": "def ask(prompt):\n    raise PermissionError('no badge')"}
    )

    run = documented_project.llmgen("--llmgen-model=in-house", "--llmgen-skip=seeds,explore")

    assert (run.code, run.report["error"]) == (1, "the cluster refused: no badge")


def test_a_mistake_in_a_hook_is_one_message(project):
    project.write_post_office()
    project.write({"conftest.py": "def pytest_llmgen_modify_targets(targets):\n    targets[0].nmae\n"})

    run = project.llmgen()

    assert run.code == 1
    assert re.match(
        r"pytest_llmgen_modify_targets failed at .*conftest.py:2: AttributeError", run.report["error"]
    )
    assert "Traceback" not in run.output
