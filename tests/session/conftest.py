import json
import os
import subprocess
from pathlib import Path

import pytest
from support.project import REPLIES

# Each costs every run and every trial worker some start-up time, and none is what these tests are about.
UNUSED_PLUGINS = ("anyio", "asyncio", "django", "hypothesispytest", "pytest_mock", "timeout")


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS), prepend=" ")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return project


class ScriptedModel:
    def __init__(self, script):
        self._script = script
        self.flags = ("-pscripted_model", f"--llmgen-model=scripted:{script}", "--llmgen-skip=seeds,explore")
        self.answer(REPLIES)

    def answer(self, replies):
        self._script.write_text(json.dumps(replies))

    @property
    def requests(self):
        log = self._script.with_suffix(".log")
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    @property
    def asked(self):
        return {name for request in self.requests for name in request["targets"]}


@pytest.fixture
def model(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("plugins")), prepend=os.pathsep)
    return ScriptedModel(tmp_path / "replies.json")


@pytest.fixture
def git(project):
    def run(*arguments, cwd=project.root):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True)

    run("init", "--initial-branch=main")
    return run
