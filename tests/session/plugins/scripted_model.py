"""A scripted model inside the pytest run, for tests that need no HTTP. It saves litellm's import."""

import json
from pathlib import Path

from pytest_llmgen import Model, Reply


class Scripted(Model):
    name = "scripted"

    def __init__(self, script):
        self._script = script
        self._replies = json.loads(script.read_text())

    def complete(self, request):
        if request.disputes:
            verdict = self._replies.get("disputes", "test: I misread the code")
            return Reply("\n".join(f"{number}: {verdict}" for number in range(1, request.disputes + 1)))
        prompt = "\n".join(message.content for message in request.messages)
        with self._script.with_suffix(".log").open("a") as log:
            log.write(json.dumps({"targets": request.targets, "prompt": prompt}) + "\n")
        return Reply("\n\n".join(text for name in request.targets for text in self._replies.get(name, [])))


def pytest_llmgen_model(name):
    return Scripted(Path(name.removeprefix("scripted:"))) if name and name.startswith("scripted:") else None
