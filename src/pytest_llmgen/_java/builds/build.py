"""What the modules of one run share: the JDK, the cache, and one run of their build tool."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import ignored_folder
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._java.builds.built import Outcome, Tool
from pytest_llmgen._java.builds.gradle import Gradle
from pytest_llmgen._java.builds.jars import Jars
from pytest_llmgen._java.builds.maven import Maven
from pytest_llmgen._java.source import layout
from pytest_llmgen._java.source.toolchain import Toolchain


class Build:
    def __init__(self, settings: Settings, environment: Mapping[str, str]) -> None:
        self._root = settings.root
        self.cache = ignored_folder(settings.cache) / "java"
        self.cache.mkdir(exist_ok=True)
        self.toolchain = Toolchain(environment, settings.root)
        self.modules: Sequence[Path] = ()
        """Those that will be asked for, so that the tool need start only once."""
        self._outcomes: dict[Path, Outcome] = {}

    def outcome(self, module: Path) -> Outcome:
        if module not in self._outcomes:
            by_tool: dict[Tool | None, list[Path]] = defaultdict(list)
            for each in dict.fromkeys([module, *self.modules]):
                by_tool[self._tool(each)].append(each)
            if (tool := self._tool(module)) is None:
                raise SettingsError(
                    f"there is no pom.xml or build.gradle in {module}. "
                    "Give the libraries, JUnit among them, with --llmgen-classpath."
                )
            self._outcomes |= dict.fromkeys(by_tool[tool], tool.compile(by_tool[tool]))
        return self._outcomes[module]

    def jars(self, module: Path) -> Jars:
        """A Gradle build may name no repository, and then Maven is tried."""
        tool = self._tool(module)
        maven = [] if isinstance(tool, Maven) else [Maven(self.toolchain, self._root, self.cache)]
        return Jars([*filter(None, [tool]), *maven], self.cache)

    def _tool(self, module: Path) -> Tool | None:
        if (module / "pom.xml").is_file():
            return Maven(self.toolchain, layout.maven_root(module), self.cache)
        root = layout.gradle_root(module)
        return Gradle(self.toolchain, root) if root else None
