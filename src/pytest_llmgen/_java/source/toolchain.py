"""The JDK, the user's Maven, and the jars that we need beside the project's own."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import write_atomically

_OLDEST_JDK = 17
_SYSTEM_JARS = Path("/usr/share/java")
# The release of ASM is the one that JaCoCo brings, which leaves out the analyzer.
_JACOCO = ("org.jacoco:org.jacoco.core:0.8.14", "org.ow2.asm:asm-analysis:9.9")
_SYSTEM_JACOCO = ("org.jacoco.core.jar", "asm.jar", "asm-commons.jar", "asm-tree.jar", "asm-analysis.jar")
_JUNIT_JAR = re.compile(r"junit-jupiter-(?:api|engine)-(\d+)(\.[\w.-]+)\.jar")
_ERRORS_SHOWN = 5
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>llmgen</groupId><artifactId>tools</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


class Toolchain:
    def __init__(self, environment: Mapping[str, str], module: Path, cache: Path) -> None:
        self.environment = environment
        self._module, self._cache = module, cache
        home = environment.get("JAVA_HOME")
        javac = shutil.which("javac", path=str(Path(home, "bin")) if home else environment.get("PATH", ""))
        if not javac:
            where = f"JAVA_HOME ({home}) has no bin/javac" if home else "there is no javac on PATH"
            raise SettingsError(
                f"Java needs a JDK, and {where}. Install JDK {_OLDEST_JDK} or later, and set JAVA_HOME to it."
            )
        self.javac = Path(javac).resolve()
        self.java = self.javac.with_stem("java")
        said = self.run([self.java, "-version"]).stdout
        found = re.search(r'version "(?:1\.)?(\d+)', said)
        if not found:
            raise SettingsError(f"{self.java} does not start: {said.strip()}")
        self.version = int(found[1])
        if self.version < _OLDEST_JDK:
            raise SettingsError(
                f"{self.javac} is of JDK {self.version}. Set JAVA_HOME to JDK {_OLDEST_JDK} or later; "
                "the project itself may target an older Java."
            )

    def run(self, command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self._module,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def build_with_maven(self, listing: Path) -> list[Path]:
        """Compiles the project and its tests, and returns the libraries that those see."""
        return self._classpath(
            listing,
            ["test-compile"],
            "Maven cannot build the project. Make `mvn test-compile` pass, or give --llmgen-classpath",
        )

    def jacoco(self, classpath: Sequence[Path]) -> list[Path]:
        given = [jar for jar in classpath if re.match(r"org\.jacoco\.core|asm\b", jar.name)]
        if all(
            any(jar.name.startswith(name) for jar in given) for name in ("org.jacoco.core", "asm-analysis")
        ):
            return given
        system = [_SYSTEM_JARS / name for name in _SYSTEM_JACOCO]
        if all(jar.exists() for jar in system):
            return system
        return self._fetch(_JACOCO)

    def junit_launcher(self, classpath: Sequence[Path]) -> list[Path]:
        """Build tools bring the launcher and the engine themselves. Both must match the project's JUnit."""
        jars = [jar.resolve() for jar in classpath]
        version = next(filter(None, (_JUNIT_JAR.fullmatch(jar.name) for jar in jars)), None)
        wanted = ("junit-platform-launcher", "junit-jupiter-engine")
        if all(any(jar.name.startswith(name) for jar in jars) for name in wanted):
            return []
        if any(jar.name.startswith("junit-platform-console-standalone") for jar in jars):
            return []
        if any(jar.parent == _SYSTEM_JARS and jar.name.startswith("junit-jupiter-api") for jar in jars) or (
            version and (_SYSTEM_JARS / version[0]).exists()
        ):
            return [_SYSTEM_JARS / f"{name}.jar" for name in (*wanted, "junit-platform-engine")]
        if not version:
            raise SettingsError(
                "the version of JUnit cannot be told from its jar's name. "
                f"Add {' and '.join(wanted)} to the classpath."
            )
        platform = "1" if version[1] == "5" else version[1]
        return self._fetch(
            [
                f"org.junit.platform:{wanted[0]}:{platform}{version[2]}",
                f"org.junit.jupiter:{wanted[1]}:{version[1]}{version[2]}",
            ]
        )

    def _fetch(self, artifacts: Sequence[str]) -> list[Path]:
        folder = self._cache / f"tools-{hashlib.sha256(repr(artifacts).encode()).hexdigest()[:12]}"
        listing = folder / "classpath.txt"
        if listing.exists() and (jars := _listed(listing)) and all(jar.exists() for jar in jars):
            return jars
        dependencies = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
        write_atomically(folder / "pom.xml", _POM.format(dependencies).encode())
        return self._classpath(
            listing,
            ["--file", str(folder / "pom.xml")],
            f"Maven cannot fetch {' and '.join(artifacts)}. Let it reach a repository once, "
            "or put those jars and their dependencies on the classpath",
        )

    def _classpath(self, listing: Path, arguments: Sequence[str], failure: str) -> list[Path]:
        search = self.environment.get("PATH", "")
        maven = shutil.which("mvnw", path=self._module) or shutil.which("mvn", path=search)
        if not maven:
            raise SettingsError(f"{failure}: there is no mvn on PATH.")
        listing.unlink(missing_ok=True)
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
        done = self.run([maven, "--batch-mode", "--quiet", "--non-recursive", *arguments, *goal])
        if done.returncode:
            plain = re.sub(r"\x1b\[[\d;]*m", "", done.stdout).partition("-> [Help")[0]
            errors = re.findall(r"(?m)^\[ERROR\] (?!COMPILATION ERROR)(.*\S)", plain) or plain.splitlines()
            located = [error for error in errors if re.match(r"\S.*\.java:\[\d", error)]
            shown = list(dict.fromkeys(located or errors))[:_ERRORS_SHOWN]
            raise SettingsError("\n  ".join([f"{failure}:", *shown]))
        return _listed(listing) if listing.exists() else []


def _listed(listing: Path) -> list[Path]:
    return [Path(entry) for entry in os.fsdecode(listing.read_bytes()).strip().split(os.pathsep) if entry]
