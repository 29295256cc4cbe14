"""The jars that we need beside the project's own."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import write_atomically
from pytest_llmgen._java.builds.built import FetchError, Tool

_SYSTEM_JARS = Path("/usr/share/java")
# Each part of ASM is named, so that all are of one release, also from a folder of jars that has no metadata.
_JACOCO = (
    "org.jacoco:org.jacoco.core:0.8.15",
    "org.ow2.asm:asm:9.10.1",
    "org.ow2.asm:asm-commons:9.10.1",
    "org.ow2.asm:asm-tree:9.10.1",
    "org.ow2.asm:asm-analysis:9.10.1",
)
_JUNIT_JAR = re.compile(r"junit-jupiter-(?:api|engine)-(\d+)(\.[\w.-]+)\.jar")


class Jars:
    """They come from the project's classpath, or else from the system, or else through one of the `tools`."""

    def __init__(self, tools: Sequence[Tool], cache: Path) -> None:
        self._tools, self._cache = tools, cache

    def jacoco(self, classpath: Sequence[Path]) -> list[Path]:
        """Any release will do on any JDK: see `ClassFiles.java`."""
        names = [artifact.split(":")[1] for artifact in _JACOCO]
        given = {name: jar for name in names for jar in reversed(classpath) if _is_named(jar, name)}
        if len(given) == len(names):
            return list(given.values())
        system = [_SYSTEM_JARS / f"{name}.jar" for name in names]
        return system if all(jar.exists() for jar in system) else self._fetch(_JACOCO)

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
        listing = folder / "jars.json"
        known = list(map(Path, json.loads(listing.read_bytes()))) if listing.exists() else []
        if known and all(jar.exists() for jar in known):
            return known
        reasons = []
        for tool in self._tools:
            try:
                jars = tool.fetch(artifacts, folder)
            except FetchError as error:
                reasons.append(str(error))
            else:
                write_atomically(listing, json.dumps(list(map(str, jars))).encode())
                return jars
        heading = (
            f"the build cannot fetch {', '.join(artifacts)}. Let it reach a repository once, "
            "or put those jars and their dependencies on the classpath."
        )
        raise SettingsError("\n".join([heading, *reasons]))


def _is_named(jar: Path, name: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(name)}(-(\d.*|debian))?\.jar", jar.name))
