"""The files in examples/ci are linted, and their scripts run with a scripted model and a stand-in for gh."""

import json
import os
import shutil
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
ACTION = yaml.safe_load((EXAMPLES.parents[1] / "action.yml").read_text())
HOOKS = EXAMPLES.parents[1] / ".pre-commit-hooks.yaml"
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
        variables = workflow["env"] | step.get("env", {}) | expressions
        return self.shell(step["run"], cwd, variables, code)

    def action(self, name, cwd, code=0, **expressions):
        (step,) = (step for step in ACTION["runs"]["steps"] if step.get("name") == name)
        defaults = {f"${{{{ inputs.{key} }}}}": each["default"] for key, each in ACTION["inputs"].items()}
        variables = {key: defaults.get(value, value) for key, value in step["env"].items()}
        variables |= {"BASE": "origin/main", "REPORTS": str(self.folder / f"{cwd.name}-reports")}
        return self.shell(f"set -o pipefail\n{step['run']}", cwd, variables | expressions, code)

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


def test_a_nightly_job_that_runs_the_project_cannot_write_and_keeps_its_cache():
    workflow = NIGHTLY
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


def test_the_action_is_sound_shell_and_fits_its_example(tmp_path):
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    example = (EXAMPLES / "github-pull-request.yml").read_text().replace("OWNER/pytest-llmgen@main", "./")
    files = {f"{number}.sh": script for number, script in enumerate(scripts)}
    Project(tmp_path).write(files | {".github/workflows/llmgen.yml": example, ".git/HEAD": ""})
    shutil.copy(EXAMPLES.parents[1] / "action.yml", tmp_path)
    schema = [programs.find("check-jsonschema"), "--builtin-schema=vendor.github-actions", "action.yml"]

    for command in (
        [programs.find("shellcheck"), "--shell=bash", *files],
        [programs.find("actionlint")],
        schema,
    ):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert not any("${{" in script for script in scripts)


def test_only_the_comment_gets_the_token_and_only_a_pull_request_runs(runner):
    with_token = [step["name"] for step in ACTION["runs"]["steps"] if "inputs.token" in str(step)]

    assert with_token == ["Write or update the comment"]
    assert set(PULL_REQUEST[True]) == {"pull_request"}
    assert PULL_REQUEST["jobs"]["llmgen"]["steps"][0]["with"]["persist-credentials"] is False
    assert "fork's code" in runner.action("Get ready", runner.folder, 1, EVENT="pull_request_target")
    assert "not chnages" in runner.action(
        "Get ready", runner.folder, 1, EVENT="pull_request", FAIL_ON="chnages"
    )
    runner.action("Get ready", runner.folder, EVENT="pull_request")


def test_without_a_key_the_comment_has_all_four_parts(runner):
    job = runner.checkout("zones")
    rates = job / "src/post/rates.py"
    rates.write_text(rates.read_text().replace("grams > 100", "grams > 150"))
    test = "from post.rates import postage\n\ndef test_parcel():\n    assert postage(500) == 5\n"
    Project(job).write({"tests/test_parcels.py": test})
    options = {"MODEL": "openai/needs-a-key", "OPENAI_API_KEY": "", "FAIL_ON": "changes"}

    runner.action("Review the pull request", job, **options)

    comment = runner.read("summary")
    parts = [
        "## llmgen: 1 behaviour change",
        "  postage(101)\n- 5\n+ 2",
        "- **proved** `tests/test_parcels.py::test_parcel`",
        "- `src/post/rates.py:2`: `if grams > 150:` → ",
        f"`{NEW_TESTS}`\n\n```python",
        "### Results",
    ]
    assert sorted(parts, key=comment.index) == parts
    assert runner.read("output") == "status=1\n"
    author = runner.checkout("zones", restore=[runner.folder / f"{job.name}-reports/tests.patch"])
    runner.shell("git apply tests.patch", author)
    assert (author / NEW_TESTS).read_bytes() == (job / NEW_TESTS).read_bytes()


@pytest.mark.parametrize(
    ("comments", "call"),
    [
        ([], "POST issues/7/comments"),
        ([("Bot", "Deployed."), ("User", "## llmgen: quoted")], "POST issues/7/comments"),
        ([("Bot", "## llmgen: old"), ("Bot", "Up")], "PATCH issues/comments/0"),
    ],
)
def test_only_its_own_comment_is_replaced(runner, comments, call):
    runner.github_has(
        [{"id": n, "user": {"type": who}, "body": body} for n, (who, body) in enumerate(comments)]
    )
    Project(runner.folder).write({"comment.md": "## llmgen: 1 new test\n", "tests.patch": "diff"})

    runner.action("Write or update the comment", runner.folder, ISSUES="issues", NUMBER="7", DOWNLOAD="URL")

    assert runner.read("gh.log") == f"api --silent --method {call} --field body=@comment.md\n"
    assert runner.read("comment.md") == (
        "## llmgen: 1 new test\n\nTo take the tests, [download them](URL) and run `git apply tests.patch`.\n"
    )


def test_the_pre_commit_hooks_judge_what_is_about_to_be_committed(runner):
    hooks = {hook["id"]: hook["entry"] for hook in yaml.safe_load(HOOKS.read_text())}
    job = runner.checkout("zones")
    runner.shell("git reset --soft origin/main", job)

    assert "post.rates:zone" in runner.shell(hooks.pop("llmgen-check"), job, code=1)
    for entry in hooks.values():
        runner.shell(entry, job)
    assert runner.shell("git status --short tests", job) in ("", "?? tests/__pycache__/\n")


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
