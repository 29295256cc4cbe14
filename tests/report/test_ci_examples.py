"""The files in examples/ci are linted, and their scripts run with a scripted model and a stand-in for gh."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from support import programs
from support.project import POSTAGE, REPLIES, Project
from support.scripted_server import ScriptedServer

EXAMPLES = Path(__file__).parents[2] / "examples/ci"
PULL_REQUEST, NIGHTLY, GITLAB = (
    yaml.safe_load((EXAMPLES / name).read_text())
    for name in ("github-pull-request.yml", "github-nightly.yml", "gitlab.yml")
)
# It answers a query from gh.json, and logs any other call.
GH = """\
#!/bin/bash
if [ "${*: -2:1}" = --jq ]; then exec jq --raw-output "${*: -1}" "$(dirname "$0")/gh.json"; fi
echo "$*" >> "$(dirname "$0")/gh.log"
"""
NEW_TESTS = "tests/generated/test_post_rates.py"


class Runner:
    """A repository whose branch `zones` adds a function to `main`. Each job gets a fresh checkout."""

    def __init__(self, folder):
        self.folder, self.origin = folder, folder / "origin.git"
        (folder / "gh").write_text(GH)
        (folder / "gh").chmod(0o755)
        self._checkouts = 0
        self._environment = {
            "PATH": f"{folder}{os.pathsep}{programs.search_path()}",
            "HOME": str(folder),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_REF_NAME": "main",
        }
        project = Project(folder / "author")
        project.write_post_office()
        project.write({"src/post/rates.py": POSTAGE.partition("\n\n    def zone")[0]})
        commit = "git add . && git -c user.name=test -c user.email=test@example.org commit -qm change"
        self.shell(f"git init -qb main && {commit} && git switch -qc zones", project.root)
        project.write({"src/post/rates.py": POSTAGE})
        self.shell(f"{commit} && git clone -q --bare . ../origin.git", project.root)

    def shell(self, script, cwd, variables=None, code=0):
        environment = self._environment | (variables or {})
        done = subprocess.run(
            ["bash", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def checkout(self, branch, restore=()):
        """`restore` stands for a cache or an artifact."""
        self._checkouts += 1
        self.shell(f"git clone -qb {branch} origin.git job{self._checkouts}", self.folder)
        job = self.folder / f"job{self._checkouts}"
        for path in restore:
            self.shell('cp -R "$SAVED" .', job, {"SAVED": str(path)})
        return job

    def step(self, workflow, name, cwd, code=0, **expressions):
        """`expressions` has the values of the variables that GitHub would work out."""
        (step,) = (
            step for job in workflow["jobs"].values() for step in job["steps"] if step.get("name") == name
        )
        variables = workflow["env"] | step.get("env", {}) | {"BASE": "origin/main"} | expressions
        return self.shell(step["run"], cwd, variables, code)

    def github_has(self, answer):
        (self.folder / "gh.json").write_text(json.dumps(answer))
        (self.folder / "gh.log").write_text("")

    def read(self, name):
        return (self.folder / name).read_text()


def asking(server):
    options = f"--llmgen-api-base={server.url} --llmgen-skip=seeds,explore"
    return {"OPENAI_API_KEY": "scripted", "PYTEST_ADDOPTS": options}


@pytest.fixture
def runner(tmp_path):
    programs.find("jq")
    return Runner(tmp_path)


def test_actionlint_accepts_the_workflows():
    command = [programs.find("actionlint"), f"-shellcheck={programs.find('shellcheck')}"]
    workflows = sorted(EXAMPLES.glob("github-*.yml"))

    done = subprocess.run([*command, *workflows], capture_output=True, text=True)
    misspelt = workflows[0].read_text().replace("outputs.open ==", "outputs.opne ==")
    control = subprocess.run([*command, "-"], input=misspelt, capture_output=True, text=True)

    assert (len(workflows), done.returncode, done.stdout) == (2, 0, "")
    assert 'property "opne" is not defined' in control.stdout


def test_the_gitlab_job_fits_the_schema():
    command = [
        programs.find("check-jsonschema"),
        "--builtin-schema=vendor.gitlab-ci",
        EXAMPLES / "gitlab.yml",
    ]

    assert subprocess.run(command).returncode == 0


@pytest.mark.parametrize("workflow", [PULL_REQUEST, NIGHTLY], ids=["pull request", "nightly"])
def test_a_job_that_runs_the_project_cannot_write_and_keeps_its_cache(workflow):
    assert set(workflow[True]) <= {"pull_request", "schedule", "workflow_dispatch"}  # YAML reads `on` as true
    assert workflow["permissions"] == {}
    for job in workflow["jobs"].values():
        scripts = "\n".join(step.get("run", "") for step in job["steps"])
        actions = {step["uses"].partition("@")[0]: step for step in job["steps"] if "uses" in step}
        assert "${{" not in scripts
        if "pip " in scripts or "pytest " in scripts:
            assert job["permissions"] == {"contents": "read"}
            assert actions["actions/checkout"]["with"]["persist-credentials"] is False
        if "secrets." in str(job):
            assert "--llmgen-max-cost" in scripts
            saved, restored = actions["actions/cache/save"], actions["actions/cache/restore"]
            assert saved["if"] == "always()"
            assert saved["with"]["key"].startswith(restored["with"]["restore-keys"])


def test_a_pull_request_from_the_failed_check_to_the_applied_patch(runner):
    check = "Check that the changed functions are tested"
    assert "post.rates:zone" in runner.step(PULL_REQUEST, check, runner.checkout("zones"), code=1)

    with ScriptedServer(REPLIES) as server:
        first = runner.checkout("zones")
        runner.step(PULL_REQUEST, "Generate tests", first, **asking(server))
        again = runner.checkout("zones", restore=[first / ".llmgen_cache"])
        runner.step(PULL_REQUEST, "Generate tests", again, **asking(server))
    assert [request.targets for request in server.requests] == [("post.rates:zone",)]
    reports = first / "llmgen-reports"
    assert (again / "llmgen-reports/tests.patch").read_bytes() == (reports / "tests.patch").read_bytes()

    runner.step(PULL_REQUEST, "Show the report", first)
    assert runner.read("summary").startswith("## llmgen: ")
    assert NEW_TESTS in runner.read("summary")
    assert 'data-mark="new"' in (reports / "report.html").read_text()

    author = runner.checkout("zones", restore=[reports / "tests.patch"])
    runner.shell("git apply tests.patch", author)
    assert (author / NEW_TESTS).read_bytes() == (first / NEW_TESTS).read_bytes()
    assert "no selected function is untested" in runner.step(PULL_REQUEST, check, author)


def test_a_fork_gets_tests_without_a_key(runner):
    job = runner.checkout("zones")

    runner.step(PULL_REQUEST, "Generate tests", job, OPENAI_API_KEY="")

    assert f"+++ b/{NEW_TESTS}" in (job / "llmgen-reports/tests.patch").read_text()


@pytest.mark.parametrize(
    ("comments", "call"),
    [
        ([], "POST issues/7/comments"),
        ([("github-actions[bot]", "Deployed."), ("author", "## llmgen: quoted")], "POST issues/7/comments"),
        (
            [("github-actions[bot]", "## llmgen: old"), ("github-actions[bot]", "Up")],
            "PATCH issues/comments/0",
        ),
    ],
)
def test_only_its_own_comment_is_replaced(runner, comments, call):
    runner.github_has(
        [{"id": n, "user": {"login": who}, "body": body} for n, (who, body) in enumerate(comments)]
    )
    job = Project(runner.folder)
    job.write({"llmgen-reports/report.md": "## llmgen: 1 new test\n", "llmgen-reports/tests.patch": "diff"})

    runner.step(
        PULL_REQUEST, "Write or update the comment", job.root, ISSUES="issues", NUMBER="7", REPORTS="URL"
    )

    assert runner.read("gh.log") == f"api --silent --method {call} --field body=@comment.md\n"
    assert runner.read("comment.md") == (
        "## llmgen: 1 new test\n\nTo take the tests, [download them](URL) and run `git apply tests.patch`.\n"
    )


@pytest.mark.parametrize(("from_forks", "count"), [([], 0), ([True], 0), ([True, False], 1)])
def test_the_night_waits_only_for_its_own_pull_request(runner, from_forks, count):
    runner.github_has([{"isCrossRepository": each} for each in from_forks])

    runner.step(NIGHTLY, "Count the open pull requests", runner.folder)

    assert runner.read("output") == f"open={count}\n"


def test_a_night_opens_a_pull_request_and_the_next_one_is_free(runner):
    runner.github_has([])
    with ScriptedServer(REPLIES) as server:
        for branch in ("main", "llmgen/nightly"):
            job = runner.checkout(branch)
            runner.step(NIGHTLY, "Generate tests", job, **asking(server))
            runner.step(NIGHTLY, "Open a pull request", runner.checkout(branch, [job / "llmgen-reports"]))

    assert len(server.requests) == 1
    assert runner.read("gh.log") == (
        "pr create --base main --head llmgen/nightly --title llmgen: 1 new test "
        "--body-file llmgen-reports/report.md\n"
    )
    changed = runner.shell("git diff --name-only main llmgen/nightly", runner.origin)
    assert changed.split() == ["tests/generated/llmgen-ledger/post.rates.ndjson", NEW_TESTS]


def test_the_gitlab_job_leaves_its_artifacts(runner):
    definition, job = GITLAB["llmgen"], runner.checkout("zones")
    base = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": runner.shell("git rev-parse origin/main", job).strip()}

    with ScriptedServer(REPLIES) as server:
        runner.shell("\n".join(definition["script"]), job, definition["variables"] | base | asking(server))

    assert [request.targets for request in server.requests] == [("post.rates:zone",)]
    assert "test_post_rates" in (job / definition["artifacts"]["reports"]["junit"]).read_text()
    assert len(list((job / definition["artifacts"]["paths"][0]).iterdir())) == 3
    assert list((job / definition["cache"]["paths"][0]).rglob("*.json"))
