"""Where a Java project keeps things. The session asks this before it knows that the extra is installed."""

from collections.abc import Sequence
from pathlib import Path

from pytest_llmgen._engine.codebase import Layout

_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts")


def find_layout(root: Path, named: Sequence[Path], classpath: Sequence[Path]) -> Layout | None:
    """None where there is no Java. `named` are the sources that the user gave, if any."""
    usual = [root / "src/main/java", *([root / "src"] if classpath else [])]
    sources = tuple(named) or tuple(folder for folder in usual if folder.is_dir())[:1]
    if not any(source.suffix == ".java" or any(source.rglob("*.java")) for source in sources):
        return None
    return Layout(sources, module_of(root, sources[0]) / "src/test/java")


def module_of(root: Path, source: Path) -> Path:
    """The folder of the nearest build file, since a project may have several modules."""
    inside = (folder for folder in (source, *source.parents) if folder.is_relative_to(root))
    return next((each for each in inside if any((each / name).is_file() for name in _BUILD_FILES)), root)
