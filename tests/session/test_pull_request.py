"""What a CI job does: check a branch, fill its gaps, and fail on findings."""

import sys
from contextlib import closing

import pytest
from coverage import CoverageData
from support.project import POSTAGE

INSURANCE = """

    def insurance(value):
        if value < 50:
            return 0
        return value // 10
"""
INSURANCE_TESTS = """```python
from post.rates import insurance

def test_cheap_parcel():
    assert insurance(49) == 0

def test_dear_parcel():
    assert insurance(200) == 20
```"""


def test_a_pull_request_run(project, git, model):
    project.write_post_office()
    project.write({".gitignore": "__pycache__\nreport.*\n.coverage\n"})
    git("add", ".")
    git("commit", "-m", "Begin")
    git("switch", "-c", "feature")
    project.write({"src/post/rates.py": POSTAGE + INSURANCE})
    git("commit", "-am", "Insure parcels")
    model.answer({"post.rates:insurance": [INSURANCE_TESTS]})

    check = project.llmgen(*model.flags, "--llmgen-diff=main", "--llmgen-check")
    assert (check.code, check.report["untested"]) == (1, ["post.rates:insurance"])
    assert (model.requests, project.generated()) == ([], {})

    reports = ("--llmgen-report=report.md", "--llmgen-report=report.patch")
    job = project.llmgen(*model.flags, "--llmgen-diff=main", *reports)
    assert (job.code, model.asked) == (0, {"post.rates:insurance"})
    assert "100.0%" in (project.root / "report.md").read_text()

    written = project.generated()
    git("clean", "-fdx", "tests/generated")
    git("apply", "report.patch")
    assert project.generated() == written
    again = project.llmgen("--llmgen-diff=main", "--llmgen-check")
    assert (again.code, again.report["untested"]) == (0, [])


def test_a_check_that_cannot_be_made_fails(project):
    project.write_post_office()
    project.write({"tests/test_more.py": "def test_more():\n    pass\n"})

    run = project.llmgen("--llmgen-check", "-k", "more")

    assert run.code == 1
    assert "Nothing was checked: -k left out" in run.report["error"]


@pytest.mark.parametrize("branch", [True, False])
def test_gaps_come_from_a_data_file_of_another_machine(project, model, branch):
    project.write_post_office()
    project.write({"on_windows.py": "from post.rates import zone\nzone('NL')\nzone('FR')\n"})
    command = (sys.executable, "-m", "coverage", "run", "--source=src", *["--branch"] * branch)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", "src")
        project.pytest("on_windows.py", command=command)
    with closing(CoverageData()) as local, closing(CoverageData("ci.coverage")) as elsewhere:
        local.read()
        elsewhere.update(local, lambda path: path.replace(str(project.root), "D:/a/post").replace("/", "\\"))

    run = project.llmgen(*model.flags, "--llmgen-coverage=ci.coverage")

    assert (run.code, run.outcomes) == (0, {"passed": 2, "deselected": 1})
    assert model.asked == {"post.rates:postage"}
    assert (run.report["coverage"]["after"], run.report["coverage"]["branch"]) == (100, branch)


@pytest.mark.parametrize(
    ("content", "message"), [("<coverage/>\n" * 9, "not an XML or JSON report"), ("", "has measured none")]
)
def test_a_file_that_is_no_coverage_data_is_refused_and_left_alone(project, content, message):
    project.write_post_office()
    (file := project.root / "coverage.xml").write_text(content)

    run = project.llmgen("--llmgen-coverage=coverage.xml")

    assert (run.code, file.read_text()) == (pytest.ExitCode.USAGE_ERROR, content)
    assert message in run.output


def test_a_finding_fails_the_run_only_when_asked_to(project):
    project.write_post_office()
    wrong_example = '\n        """\n        >>> zone("NL")\n        \'abroad\'\n        """'
    project.write({"src/post/rates.py": POSTAGE.replace("(country):", f"(country):{wrong_example}")})
    options = ("--llmgen-target=zone", "--llmgen-skip=seeds,explore")

    lenient = project.llmgen(*options)
    strict = project.llmgen(*options, "--llmgen-fail-on-findings")

    assert [finding["target"] for finding in strict.report["findings"]] == ["post.rates:zone"]
    assert (lenient.code, strict.code) == (0, 1)
