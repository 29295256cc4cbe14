"""The JDK, and the programs that run on it."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError

_OLDEST_JDK = 17


class Toolchain:
    def __init__(self, environment: Mapping[str, str], root: Path) -> None:
        self.environment, self._root = environment, root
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

    def run(
        self, command: Sequence[str | Path], folder: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=folder or self._root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def build_tool(self, wrapper: str, program: str, folder: Path) -> list[str]:
        """The command for the build in `folder`: the project's wrapper, or else the machine's. Or nothing."""
        for place in (folder, *(each for each in folder.parents if each.is_relative_to(self._root))):
            if found := shutil.which(wrapper, path=place):
                return [found]
            # An archive, or a commit from Windows, loses the permission to run it.
            if os.name == "posix" and (place / wrapper).is_file():
                return ["sh", str(place / wrapper)]
        found = shutil.which(program, path=self.environment.get("PATH", ""))
        return [found] if found else []
