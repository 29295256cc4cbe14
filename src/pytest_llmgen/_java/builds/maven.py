"""Maven, run from the root of the build, with `MavenSpy.java` as a core extension."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import write_atomically
from pytest_llmgen._java.builds import surefire
from pytest_llmgen._java.builds.built import Built, FetchError, Outcome, paths, with_errors
from pytest_llmgen._java.jvm import PROGRAMS, compiled, joined
from pytest_llmgen._java.source.toolchain import Toolchain

_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>llmgen</groupId><artifactId>tools</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
_NO_MAVEN = "there is no mvnw in the project, and no mvn on PATH"


@dataclass(frozen=True)
class Maven:
    toolchain: Toolchain
    root: Path
    cache: Path

    def compile(self, modules: Sequence[Path]) -> Outcome:
        if not (command := self._command):
            raise SettingsError(f"Maven is needed, but {_NO_MAVEN}. Install it, or give --llmgen-classpath.")
        spy = compiled(self.toolchain, self.cache, ["builds/MavenSpy.java"], [PROGRAMS / "builds/api"])
        chosen = ["--non-recursive"]
        if list(modules) != [self.root]:
            listed = ",".join(Path(os.path.relpath(each, self.root)).as_posix() for each in modules)
            chosen = ["--projects", listed, "--also-make", "--fail-at-end"]
        with tempfile.TemporaryDirectory(prefix="llmgen-") as reports:
            ours = [f"-Dmaven.ext.class.path={joined([spy, PROGRAMS / 'builds/plexus'])}"]
            done = self.toolchain.run(
                [*command, *chosen, *ours, f"-Dllmgen.reports={reports}", "test-compile"], self.root
            )
            found = [json.loads(file.read_bytes()) for file in sorted(Path(reports).iterdir())]
        by_folder = {Path(each["folder"]).resolve(): each for each in found}
        built = {
            each: _built(by_folder[each.resolve()], found) for each in modules if each.resolve() in by_folder
        }
        heading = "Maven cannot build the project. Make `mvn test-compile` pass, or give --llmgen-classpath"
        return Outcome(built, with_errors(heading, _errors(done.stdout)) if done.returncode else None)

    def fetch(self, artifacts: Sequence[str], folder: Path) -> list[Path]:
        if not (command := self._command):
            raise FetchError(_NO_MAVEN)
        dependencies = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
        write_atomically(folder / "pom.xml", _POM.format(dependencies).encode())
        listing = folder / "maven.txt"
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
        done = self.toolchain.run([*command, "--file", folder / "pom.xml", *goal], self.root)
        if done.returncode:
            raise FetchError(with_errors("Maven says", _errors(done.stdout)))
        return [Path(entry) for entry in os.fsdecode(listing.read_bytes()).strip().split(os.pathsep)]

    @property
    def _command(self) -> list[str]:
        program = self.toolchain.build_tool("mvnw", "mvn", self.root)
        return [*program, "--batch-mode", "--quiet"] if program else []


def _built(module: Mapping[str, Any], reactor: Sequence[Mapping[str, Any]]) -> Built:
    own = (module["classes"], module["testClasses"])
    makers = {folder: each for each in reactor for folder in (each["classes"], each["testClasses"])}
    classpath = [entry for entry in module["classpath"] if entry not in own]
    neighbours = [entry for entry in classpath if entry in makers]
    needed = [module, *(makers[folder] for folder in neighbours)]
    return Built(
        classes=Path(module["classes"]),
        test_classes=Path(module["testClasses"]),
        libraries=paths([entry for entry in classpath if entry not in makers]),
        neighbours=paths(neighbours),
        resources=paths(neighbours),
        sources=paths(
            [
                root
                for each in needed
                for root in (f"{each['folder']}/src", *each["sources"], *each["testSources"])
            ]
        ),
        test_sources=paths(module["testSources"]),
        outputs=paths([each["output"] for each in reactor]),
        task=surefire.task_of(module["surefire"], module["properties"], Path(module["folder"])),
    )


def _errors(output: str) -> list[str]:
    plain = re.sub(r"\x1b\[[\d;]*m", "", output).partition("-> [Help")[0]
    errors = re.findall(r"(?m)^\[ERROR\] (?!COMPILATION ERROR)(.*\S)", plain) or plain.splitlines()
    return [error for error in errors if re.match(r"\S.*\.java:\[\d", error)] or errors
