"""New tests look like the project's own, and with --llmgen-join they live beside them."""

import subprocess

from support.project import POSTAGE
from support.scripted_server import ScriptedServer

THEIRS = """\
import os

import pytest

from post import rates

from .weights import LIGHT


@pytest.fixture
def heavy():
    return 10 * LIGHT + 400


def test_light_letter():
    assert rates.postage(LIGHT) == 2


def test_that_a_trial_would_stop():
    assert os.system("true") == 0
"""
PARCEL = "def test_parcel(heavy):\n    assert rates.postage(heavy) == 5\n"
CASES = """
    import unittest

    from post.rates import postage


    class PostageTest(unittest.TestCase):
        def test_light_letter(self):
            self.assertEqual(postage(10), 2)
"""


def test_joined_tests_use_the_files_fixtures_and_are_refreshed_and_pruned_there(project):
    project.write_post_office()
    project.write({"tests/__init__.py": "", "tests/weights.py": "LIGHT = 10\n"})
    theirs, source = project.root / "tests/test_rates.py", project.root / "src/post/rates.py"
    theirs.write_bytes(original := THEIRS.replace("\n", "\r\n").encode())
    subprocess.run(["git", "init", "--quiet"], check=True)

    with ScriptedServer({"post.rates:postage": [f"```python\n{PARCEL}```"]}) as server:
        model = ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"]
        run = project.llmgen("--llmgen-join", "--llmgen-report=new.patch", *model)

    assert run.code == 0
    assert {test["nodeid"].partition("::")[0] for test in run.report["tests"]} == {"tests/test_rates.py"}
    assert theirs.read_bytes().startswith(original)
    added = theirs.read_bytes().removeprefix(original).decode().replace("\r\n", "\n")
    assert PARCEL in added
    assert "def heavy" not in added
    assert "rates.zone(" in added
    subprocess.run(["git", "apply", "--reverse", "--check", "new.patch"], check=True)
    assert "tests/test_rates.py" in (project.root / "new.patch").read_text()

    source.write_text(source.read_text().replace("abroad", "foreign"))
    run = project.llmgen("--llmgen-refresh")
    assert (run.code, len(run.report["refreshed"]), run.report["problems"]) == (0, 1, [])
    assert b"foreign" in theirs.read_bytes()

    source.write_text(source.read_text().partition("def zone")[0])
    run = project.llmgen("--llmgen-prune")
    assert run.code == 0
    assert theirs.read_bytes().startswith(original)
    assert b"zone" not in theirs.read_bytes()
    assert b"test_parcel" in theirs.read_bytes()


def test_beside_test_cases_ours_are_test_cases_and_can_be_refreshed(project):
    project.write_post_office()
    project.write({"tests/test_rates.py": CASES})

    assert project.llmgen().code == 0

    written = project.generated()["test_post_rates.py"].decode()
    assert "class TestZone(unittest.TestCase):" in written
    assert "def test_when_grams_is_above_100(self):" in written
    assert "self.subTest(" in written
    assert written.count("# observed") == 2
    assert "pytest." not in written
    assert "\ndef " not in written

    project.write({"src/post/rates.py": POSTAGE.replace("abroad", "foreign").replace("return 5", "return 6")})
    run = project.llmgen("--llmgen-refresh")
    assert (run.code, len(run.report["refreshed"])) == (0, 2)
    assert project.generated()["test_post_rates.py"].decode() == written.replace("abroad", "foreign").replace(
        " 5)", " 6)"
    )
