"""`pytest --llmgen`, from the gaps to new tests that pass in the same session."""

import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from support.project import BARE_PYTEST, POSTAGE, REPLIES, scripted
from support.scripted_server import REFUSED_KEY, ScriptedServer, Stall

LOGGING_CONFTEST = """
    from pathlib import Path

    import pytest


    def pytest_sessionstart(session):
        session.config.ran = []


    @pytest.fixture(autouse=True)
    def remember_test(request):
        request.config.ran.append(request.node.nodeid)


    def pytest_terminal_summary(terminalreporter, config):
        for nodeid in config.ran:
            terminalreporter.write_line(f"fixture saw {nodeid}")
"""


@pytest.fixture
def server():
    with ScriptedServer(REPLIES) as server:
        yield server


def seen_by_fixture(run):
    return [
        line.removeprefix("fixture saw ") for line in run.result.outlines if line.startswith("fixture saw ")
    ]


def test_new_tests_count_in_the_session_and_a_second_run_is_free(project, server):
    project.write_post_office("filterwarnings = error\naddopts = --strict-markers")
    project.write({"tests/conftest.py": LOGGING_CONFTEST})

    first = project.llmgen("-q", "--junitxml=junit.xml", server=server)

    assert first.code == 0
    assert (first.report["coverage"]["before"], first.report["coverage"]["after"]) == (41.67, 100)
    assert {target["name"]: target["status"] for target in first.report["targets"]} == {
        "post.rates:postage": "done",
        "post.rates:zone": "done",
    }
    assert first.report["usage"]["requests"] == len(server.requests) > 0
    first.result.stdout.fnmatch_lines(
        [
            "llmgen: asking openai/scripted; code is sent to *",
            "coverage *41.7% -> 100.0% of lines and branches",
        ]
    )
    total = first.outcomes["passed"]
    assert total == 4
    assert len(ElementTree.parse(project.root / "junit.xml").findall(".//testcase")) == total
    assert len(seen_by_fixture(first)) == total

    files, asked = project.generated(), len(server.requests)
    second = project.llmgen(server=server)
    assert (second.code, second.outcomes, second.report["tests"]) == (0, {"passed": total}, [])
    assert (project.generated(), len(server.requests)) == (files, asked)
    assert "code is sent" not in second.output

    nodeids = [test["nodeid"] for test in first.report["tests"]]
    assert project.pytest("-p", "no:llmgen", *nodeids).outcomes == {"passed": total - 1}


@pytest.mark.parametrize("import_mode", ["prepend", "importlib"])
def test_a_file_that_gains_tests_runs_each_test_once(project, model, import_mode):
    project.write_post_office(f"addopts = --import-mode={import_mode}")
    project.write({"tests/conftest.py": LOGGING_CONFTEST})
    project.llmgen("--llmgen-target", "post.rates:postage", *model.flags)

    run = project.llmgen(*model.flags)

    assert (run.code, run.outcomes) == (0, {"passed": 4})
    assert len(seen_by_fixture(run)) == len(set(seen_by_fixture(run))) == 4
    assert run.report["coverage"]["after"] == 100


def test_a_flat_project_without_tests_gets_tests_that_run_without_the_plugin(project, model):
    project.write({"post/__init__.py": "", "post/rates.py": POSTAGE})

    run = project.llmgen(*model.flags)

    assert (run.code, run.outcomes) == (0, {"passed": 4})
    assert (run.report["coverage"]["before"], run.report["coverage"]["after"]) == (0, 100)
    assert "tests/generated/conftest.py was written too" in run.output
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 4}


@pytest.mark.parametrize(
    "options",
    [["--cov"], ["-n2"], ["--cov", "-n2"]],
    ids=" ".join,
)
def test_with_pytest_cov_and_xdist(project, model, options):
    project.write_post_office()
    project.write(
        {
            "tests/conftest.py": LOGGING_CONFTEST,
            ".coveragerc": """
                [run]
                source = post
                branch = true
                relative_files = true
                [paths]
                source =
                    src
                    /elsewhere/src
                [report]
                fail_under = 100
            """,
        }
    )

    run = project.llmgen(*options, *model.flags)

    assert (run.code, run.outcomes) == (0, {"passed": 4})
    assert (run.report["coverage"]["before"], run.report["coverage"]["after"]) == (41.67, 100)
    assert len([nodeid for nodeid in seen_by_fixture(run) if "generated" in nodeid]) == 3
    assert ("Total coverage: 100.00%" in run.output) == ("--cov" in options)


def test_under_coverage_run_with_lines_only(project, model):
    project.write_post_office()
    coverage = (sys.executable, "-m", "coverage")

    run = project.llmgen(*model.flags, command=(*coverage, "run", "--source=src", "-m", "pytest"))

    assert run.code == 0
    assert [run.report["coverage"][key] for key in ("before", "after", "branch")] == [50, 100, False]
    assert project.pytest("report", "--format=total", command=coverage).output.strip() == "100"


def test_a_new_test_that_fails_after_the_suite_is_withdrawn(project, model):
    project.write_post_office()
    project.write(
        {
            "tests/test_untidy.py": """
                from post import rates


                def test_leaves_a_patch_behind():
                    rates.zone = lambda country: "nowhere"
            """
        }
    )

    run = project.llmgen("-x", *model.flags)

    assert (run.code, run.outcomes) == (0, {"passed": 3})
    assert [test["target"] for test in run.report["tests"]] == ["post.rates:postage"]
    assert run.report["withdrawn"][0]["reason"].startswith("AssertionError at test_")
    run.result.stdout.fnmatch_lines(["withdrawn *fails after your suite*"])
    assert not any(b"zone(" in text for name, text in project.generated().items() if name.endswith(".py"))


def test_an_explicit_source_generates_after_a_partial_run(project, model):
    project.write_post_office()
    project.write({"tests/test_broken.py": "import missing_module"})

    run = project.llmgen("--llmgen-source", "src/post", "-k", "light", "--lf", *model.flags)

    assert (run.code, run.outcomes) == (1, {"passed": 4, "errors": 1})
    assert "Tested code may look untested" in run.output


def test_a_refused_key_fails_the_run_with_one_message(project):
    project.write_post_office()
    with ScriptedServer(lambda request: REFUSED_KEY) as server:
        run = project.llmgen(server=server)

    assert (run.code, run.outcomes) == (1, {"passed": 1})
    assert run.report["stopped"] == "model_error"
    assert run.output.count(run.report["error"]) == 1
    assert "Traceback" not in run.output


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot deliver SIGTERM")
def test_sigterm_ends_the_run_like_ctrl_c(project):
    project.write_post_office()
    with ScriptedServer(lambda request: Stall()) as server:
        command = [*BARE_PYTEST, "--llmgen", "--llmgen-report=report.json", *scripted(server)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            while not server.requests and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGTERM)
            output, _ = process.communicate(timeout=60)

    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    assert '"stopped": "interrupted"' in (project.root / "report.json").read_text()
    assert "Traceback" not in output
