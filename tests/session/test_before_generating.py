"""Runs that send nothing: without --llmgen, dry runs, partial runs, and `llmgen context`."""

import json
import sysconfig
from pathlib import Path

import pytest
from support.project import POSTAGE, PYTHON_M_PYTEST, scripted
from support.scripted_server import ScriptedServer

LLMGEN = (str(Path(sysconfig.get_path("scripts"), "llmgen")),)
PRINT_MODULES = """
    import sys


    def pytest_unconfigure():
        print(*sorted(sys.modules))
"""


@pytest.mark.parametrize("in_trial", [False, True])
def test_an_inactive_plugin_imports_nothing_heavy(project, monkeypatch, in_trial):
    project.write_post_office("addopts = --llmgen" if in_trial else "")
    project.write({"conftest.py": PRINT_MODULES})
    if in_trial:
        monkeypatch.setenv("LLMGEN_TRIAL", "1")

    modules = set(project.pytest("-p", "no:pytest_cov").result.outlines[-1].split())

    ours = {name for name in modules if name.startswith("pytest_llmgen.")}
    assert ours == {
        "pytest_llmgen.plugin",
        "pytest_llmgen._core",
        "pytest_llmgen._core.garbage",
        "pytest_llmgen._core.settings",
        "pytest_llmgen.hookspecs",
    }
    assert modules.isdisjoint({"litellm", "jedi", "tree_sitter", "coverage", "torch"})


def test_a_dry_run_lists_the_gaps_and_writes_nothing(project, monkeypatch):
    project.write_post_office()
    project.write({"src/post/broken.py": "def oops(:\n", "src/post/legacy.py": POSTAGE})
    project.write({".coveragerc": "[run]\nomit = src/post/legacy.py\n"})
    monkeypatch.chdir(project.root / "tests")

    with ScriptedServer({}) as server:
        run = project.llmgen("--llmgen-dry-run", server=server)

    assert (run.code, server.requests, run.report["notes"]) == (0, [], [])
    run.result.stdout.fnmatch_lines(
        [
            "gaps *5 missing in post.rates:zone (src/post/rates.py:7)",
            "*2 missing in post.rates:postage (src/post/rates.py:1)",
            "skipped *src/post/broken.py: *",
            "estimate *2 functions; first round: *price unknown",
        ]
    )
    assert [target["status"] for target in run.report["targets"]] == ["planned", "planned"]
    assert run.report["estimate"]["prompt_tokens"] > 0
    assert not (project.root / "tests/generated").exists()
    assert not list(project.root.rglob(".coverage")) + list(project.root.rglob(".llmgen_cache"))


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["-k", "light"], "-k left out"),
        (["-k", "light", "-n1"], "-k left out"),
        (["tests/test_rates.py"], "such as tests/test_wrong.py"),
        (["-x"], "stopped early"),
        (["--collect-only"], "--collect-only runs no test"),
    ],
)
def test_nothing_is_generated_after_a_partial_run(project, options, why):
    project.write_post_office("llmgen_source = src/post")
    project.write({"tests/test_wrong.py": "def test_wrong():\n    assert False\n"})

    run = project.llmgen(*options)

    assert why in run.report["refused"]
    assert why in run.output
    assert not (project.root / "tests/generated").exists()


def test_nothing_is_generated_after_a_collection_error(project):
    project.write_post_office()
    project.write({"tests/test_broken.py": "import missing_module"})

    run = project.llmgen()

    assert run.code == pytest.ExitCode.INTERRUPTED
    assert "could not be collected" in run.report["refused"]


def test_a_path_after_a_space_does_not_move_the_root(project, tmp_path):
    project.write_post_office("llmgen_dry_run = true\nllmgen_model = none")
    report = tmp_path / "old report.json"
    report.write_text("{}")

    run = project.pytest("--llmgen", "--llmgen-report", str(report), command=PYTHON_M_PYTEST)

    assert (run.code, run.outcomes) == (0, {"passed": 1})
    assert json.loads(report.read_text())["targets"][0]["path"] == "src/post/rates.py"


def test_source_that_is_imported_from_elsewhere_is_not_taken_for_a_gap(project, monkeypatch, tmp_path):
    project.write_post_office()
    (project.root / "pytest.ini").write_text("[pytest]\n")
    project.write({tmp_path / "post/__init__.py": "", tmp_path / "post/rates.py": POSTAGE})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    run = project.llmgen()

    assert (run.code, run.outcomes) == (1, {"passed": 1})
    assert "pip install -e ." in run.report["error"]


def test_context_prints_what_is_sent(project):
    project.write_post_office()
    with ScriptedServer({}) as server:
        shown = project.pytest("context", "post.rates:zone", *scripted(server), command=LLMGEN)
        assert (shown.code, server.requests) == (0, [])
        project.llmgen("--llmgen-target=post.rates:zone", "--llmgen-rounds=1", server=server)

    shown.result.stdout.fnmatch_lines(["===== post.rates:zone: about * tokens"])
    for message in server.requests[0].body["messages"]:
        assert f"----- {message['role']}\n{message['content']}" in shown.output


def test_context_names_a_close_target(project):
    project.write_post_office()

    run = project.pytest("context", "post.rates:zome", "--llmgen-model=none", command=LLMGEN)

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "did you mean post.rates:zone" in run.output


def test_version(project):
    run = project.pytest("--version", command=LLMGEN)
    run.result.stdout.re_match_lines([r"llmgen \d+\.\d+"])
