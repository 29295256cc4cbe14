"""--llmgen-target with an installed library's API."""

import os

import pytest
from support.project import POSTAGE, REPLIES

GCD_TESTS = "```python\nimport math\n\ndef test_common_factor():\n    assert math.gcd(12, 18) == 6\n```"


@pytest.fixture
def library(project, model, tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    exports = "from os.path import join\n\nfrom mail._rates import postage, zone\n"
    project.write({site / "mail/__init__.py": exports, site / "mail/_rates.py": POSTAGE})
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    replies = {"mail._rates:zone": [REPLIES["post.rates:zone"][0].replace("post.rates", "mail")]}
    model.answer(replies | {"math:gcd": [GCD_TESTS]})


def test_an_api_is_measured_where_it_is_defined_and_native_code_needs_no_source(project, model, library):
    options = (*model.flags, "--llmgen-target=mail.zone", "--llmgen-target=math.gcd")

    run = project.llmgen(*options)

    assert (run.code, run.outcomes) == (0, {"passed": 3})
    assert model.asked == {"mail._rates:zone", "math:gcd"}
    assert "Greatest Common Divisor" in "".join(request["prompt"] for request in model.requests)
    assert [(file["total"], file["before"], file["after"]) for file in run.report["coverage"]["files"]] == [
        (5, 0, 100)
    ]
    files, asked = project.generated(), len(model.requests)
    assert b"from mail import zone" in files["test_mail_rates.py"]
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 3}

    second = project.llmgen(*options)
    assert (second.code, project.generated(), len(model.requests)) == (0, files, asked)


def test_a_glob_stands_for_the_librarys_own_functions(project, library):
    run = project.llmgen("--llmgen-target=mail.*", "--llmgen-dry-run")

    assert [target["name"] for target in run.report["targets"]] == ["mail._rates:postage", "mail._rates:zone"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("mail.zome", "did you mean mail.zone?"),
        ("nowhere.zone", "is in no installed library"),
        ("collections.deque", "of native code, only functions are tested"),
    ],
)
def test_an_api_that_cannot_be_tested_is_a_usage_error(project, library, target, message):
    run = project.llmgen(f"--llmgen-target={target}")

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert message in run.output
