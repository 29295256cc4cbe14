"""A built project with its JVMs warm, which takes replies without a pytest session or a model."""

import contextlib
import os
import re
from dataclasses import replace

from pytest_llmgen._core.records import Reply
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._java.codebase import open_codebase


class OpenProject:
    def __init__(self, codebase, survey, language, main):
        """The methods of the class `main` go by their own names, the others by `Class.method`."""
        self.codebase, self.survey, self.language = codebase, survey, language
        self.root = codebase.project.settings.root
        self.targets = {
            target.name.partition(":")[2].removeprefix(f"{main}."): target for target in survey.targets
        }

    def context(self, name):
        return self.language.context_for(self.targets[name], self.targets[name].goals, 900).context

    def reply(self, name, code, **options):
        return self.language.from_reply([self.targets[name]], Reply(f"```java\n{code}\n```", **options))

    def bodies(self, name, code):
        tests = self.reply(name, code).tests
        unwrapped = (re.sub(r"(?<=\()\n {12}", "", test.code).replace("\n" + " " * 12, " ") for test in tests)
        return [[line.strip() for line in code.split("\n")[2:-1]] for code in unwrapped]


@contextlib.contextmanager
def opened(root, classpath, main="", variables=(), **more_settings):
    settings = Settings(root, (root / "src/main/java",), root / "src/test/java", root / "cache")
    settings = replace(settings, classpath=classpath, trial_seconds=2, trial_memory_mb=256, **more_settings)
    with contextlib.closing(open_codebase(settings, None, {**os.environ, **dict(variables)})) as codebase:
        survey = codebase.survey()
        with codebase.language() as language:
            language.prepare(survey.targets)
            yield OpenProject(codebase, survey, language, main)
