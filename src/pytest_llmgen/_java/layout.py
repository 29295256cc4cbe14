"""Where a Java project keeps things. The session asks this before it knows that the extra is installed."""

from collections.abc import Sequence
from pathlib import Path

_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts")


def holds_java(path: Path) -> bool:
    if path.is_file():
        return path.suffix == ".java"
    return not any(path.rglob("*.py")) and any(path.rglob("*.java"))


def default_sources(root: Path) -> tuple[Path, ...]:
    usual = root / "src/main/java"
    return (usual,) if usual.is_dir() else ()


def default_out(root: Path, sources: Sequence[Path]) -> Path:
    return module_of(root, sources[0]) / "src/test/java"


def module_of(root: Path, source: Path) -> Path:
    """The folder of the nearest build file, since a project may have several modules."""
    inside = (folder for folder in (source, *source.parents) if folder.is_relative_to(root))
    return next((each for each in inside if any((each / name).is_file() for name in _BUILD_FILES)), root)
