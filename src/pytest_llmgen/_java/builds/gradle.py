"""Gradle, run from the root of the build, with `report.gradle` as an init script."""

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._java.builds.built import (
    Built,
    FetchError,
    Outcome,
    TestTask,
    ant_pattern,
    class_file,
    passed_on,
    paths,
    with_errors,
)
from pytest_llmgen._java.jvm import PROGRAMS
from pytest_llmgen._java.source.toolchain import Toolchain

# Our tasks read the whole build while they run. A Gradle that lacks one of these ignores it.
_PLAIN_RUN = tuple(
    f"-Dorg.gradle.{name}=false"
    for name in (
        "configuration-cache",
        "unsafe.configuration-cache",
        "isolated-projects",
        "unsafe.isolated-projects",
        "configureondemand",
    )
)
_NO_GRADLE = "there is no gradlew in the project, and no gradle on PATH"
_JUNIT = {"platform": (5, 4), "junit": (4,), "other": ()}


@dataclass(frozen=True)
class Gradle:
    toolchain: Toolchain
    root: Path

    def compile(self, modules: Sequence[Path]) -> Outcome:
        if not self._command:
            raise SettingsError(
                f"Gradle is needed, but {_NO_GRADLE}. Install it, or give --llmgen-classpath."
            )
        folders = [str(each.resolve()) for each in modules]
        done, found = self._run({"modules": folders}, "--continue", ":llmgenReport")
        by_folder = {Path(each["folder"]): each for each in found}
        built = {each: _built(by_folder[each.resolve()]) for each in modules if each.resolve() in by_folder}
        heading = (
            "Gradle cannot build the project. Make `gradle testClasses` pass, or give --llmgen-classpath"
        )
        return Outcome(built, with_errors(heading, _errors(done.stdout)) if done.returncode else None)

    def fetch(self, artifacts: Sequence[str], folder: Path) -> list[Path]:
        if not self._command:
            raise FetchError(_NO_GRADLE)
        done, found = self._run({"artifacts": list(artifacts)}, ":llmgenFetch")
        if done.returncode:
            raise FetchError(with_errors("Gradle says", _errors(done.stdout)))
        return list(map(Path, found[0]))

    @property
    def _command(self) -> list[str]:
        return self.toolchain.build_tool("gradlew", "gradle", self.root)

    def _run(self, request: object, *arguments: str) -> tuple[subprocess.CompletedProcess[str], list[Any]]:
        with tempfile.TemporaryDirectory(prefix="llmgen-") as folder:
            Path(folder, "request").write_text(json.dumps(request), encoding="ascii")
            ours = ["--init-script", str(PROGRAMS / "builds/report.gradle"), f"-Pllmgen.folder={folder}"]
            command = [*self._command, "--quiet", "--console=plain", *_PLAIN_RUN, *ours, *arguments]
            done = self.toolchain.run(command, self.root)
            return done, [json.loads(file.read_bytes()) for file in sorted(Path(folder).glob("*.json"))]


def _built(module: Mapping[str, Any]) -> Built:
    own = (module["classes"], module["testClasses"])
    return Built(
        classes=Path(module["classes"]),
        test_classes=Path(module["testClasses"]),
        libraries=paths(module["libraries"]),
        visible=paths(module["visible"]),
        processors=paths(module["processors"]),
        neighbours=paths([folder for folder in module["classFolders"] if folder not in own]),
        other_test_classes=paths([folder for folder in module["testClassFolders"] if folder not in own]),
        resources=paths(module["resources"]),
        sources=paths(module["sources"]),
        test_sources=paths(module["testSources"]),
        outputs=paths(module["outputs"]),
        task=_task(module["test"]),
    )


def _task(test: Mapping[str, Any]) -> TestTask:
    includes, refused = list(map(ant_pattern, test["includes"])), set(test["refused"])
    excludes = list(map(ant_pattern, test["excludes"]))
    left_out = list(map(_filter_pattern, test["excludedTests"]))

    def runs_class(name: str) -> bool:
        file = class_file(name)
        if file in refused or any(re.fullmatch(each, file) for each in excludes):
            return False
        if any(re.fullmatch(each, name) for each in left_out):
            return False
        return not includes or any(re.fullmatch(each, file) for each in includes)

    wanted = "|".join(map(_filter_pattern, test["includedTests"]))
    return TestTask(
        options=passed_on(test["options"]),
        variables=test["variables"],
        folder=Path(test["folder"]),
        runs_class=runs_class,
        left_out=(*left_out, *([f"(?!(?:{wanted})$).*"] if wanted else [])),
        tags=tuple(test["tags"]),
        excluded_tags=tuple(test["excludedTags"]),
        junit=_JUNIT[test["framework"]],
    )


def _filter_pattern(pattern: str) -> str:
    """It names a class or a method. With a capital at its start, it leaves out the package."""
    package = r"(?:.*\.)?" if pattern[:1].isupper() else ""
    name = ".*".join(re.escape(part).replace(r"\.", "[.#]") for part in pattern.split("*"))
    return f"{package}{name}(?:[$#].*)?"


def _errors(output: str) -> list[str]:
    if located := re.findall(r"(?m)^\s*(\S.*\.java:\d+: error: .*\S)", output):
        return located
    said = re.search(r"\* What went wrong:\n(.*?)\n\s*(\* Try:|\Z)", output, re.DOTALL)
    return [line.strip() for line in (said[1] if said else output).splitlines() if line.strip()]
