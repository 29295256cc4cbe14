"""Where a Java project keeps things.

The session asks this before it knows that the extra is installed, and before any build tool has run.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from pytest_llmgen._engine.codebase import Layout

_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE_SCRIPTS = ("build.gradle", "build.gradle.kts")
_MAIN, _TESTS = "src/main/java", "src/test/java"
_NO_MODULES_INSIDE = ("src", "build", "target", "buildSrc", "node_modules")
_OWN_FOLDER = re.compile(r"\$\{(project\.)?basedir}/")


def find_layout(root: Path, named: Sequence[Path], classpath: Sequence[Path]) -> Layout | None:
    """None where there is no Java. `named` are the sources that the user gave, if any."""
    if classpath:
        sources = list(named) or [folder for folder in (root / _MAIN, root / "src") if folder.is_dir()][:1]
    else:
        sources = [source for each in named for source in _sources_below(each) or [each]]
        sources = sources or _sources_below(root)
    if not any(map(_has_java, sources)):
        return None
    modules = dict.fromkeys(module_of(root, source) for source in (sources[:1] if classpath else sources))
    outs = tuple((module, _declared(module, "testSourceDirectory", _TESTS)) for module in modules)
    return Layout(tuple(dict.fromkeys(sources)), outs[0][1], outs if len(outs) > 1 else ())


def module_of(root: Path, source: Path) -> Path:
    """The folder of the nearest build file. A module of a Gradle build need not have one."""
    inside = [folder for folder in (source, *source.parents) if folder.is_relative_to(root)]
    for folder in inside:
        if _has(folder, "pom.xml", *_GRADLE_SCRIPTS, *_GRADLE_SETTINGS):
            return folder
        if source.is_relative_to(folder / _MAIN) and any(_has(each, *_GRADLE_SETTINGS) for each in inside):
            return folder
    return root


def maven_root(module: Path) -> Path:
    """The outermost folder whose build includes the module. It may lie above pytest's root."""
    return next((each for each in reversed(module.parents) if module in _maven_modules(each)), module)


def gradle_root(module: Path) -> Path | None:
    """As Gradle itself looks for it."""
    with_settings = (each for each in (module, *module.parents) if _has(each, *_GRADLE_SETTINGS))
    return next(with_settings, module if _has(module, *_GRADLE_SCRIPTS) else None)


def _sources_below(folder: Path) -> list[Path]:
    """The main code of each module."""
    if _has(folder, "pom.xml"):
        found = [_declared(module, "sourceDirectory", _MAIN) for module in _maven_modules(folder)]
    elif root := gradle_root(folder):
        modules = _gradle_modules(folder) if _has(root, *_GRADLE_SETTINGS) else [root]
        found = [module / _MAIN for module in modules]
    else:
        found = []
    return [source for source in found if source.is_relative_to(folder) and _has_java(source)]


def _maven_modules(folder: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """With the folder itself. Whether a profile is active only Maven knows, unless it is so by default."""
    if folder in seen or (pom := _pom(folder)) is None:
        return
    yield folder
    profiles = pom.iterfind("{*}profiles/{*}profile")
    usual = [each for each in profiles if each.findtext("{*}activation/{*}activeByDefault") == "true"]
    for holder in (pom, *usual):
        for entry in (*holder.iterfind("{*}modules/*"), *holder.iterfind("{*}subprojects/*")):
            name = (entry.text or "").strip().removesuffix("pom.xml")
            yield from _maven_modules(Path(os.path.normpath(folder / name)), seen | {folder})


def _gradle_modules(top: Path) -> Iterator[Path]:
    """Only a run of the settings would tell which are included. One with its own is another build."""
    for here, folders, _ in os.walk(top):
        yield Path(here)
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _NO_MODULES_INSIDE)
            and not _has(Path(here, name), "pyvenv.cfg", *_GRADLE_SETTINGS)
        )


def _declared(module: Path, element: str, default: str) -> Path:
    """A folder that the module's POM names, or a parent's in the folders above it."""
    for folder in (module, *module.parents):
        if (pom := _pom(folder)) is None:
            break
        text = _OWN_FOLDER.sub("", pom.findtext(f"{{*}}build/{{*}}{element}", "").strip())
        if text and "${" not in text:
            return Path(os.path.normpath(module / text))
        if text or pom.find("{*}parent") is None:
            break
    return module / default


def _pom(folder: Path) -> ElementTree.Element | None:
    if not _has(folder, "pom.xml"):
        return None
    try:
        return ElementTree.parse(folder / "pom.xml").getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError):
        # Maven reads more than XML allows, and will say what it cannot read.
        return ElementTree.Element("project")


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.isfile(folder / name) for name in names)


def _has_java(source: Path) -> bool:
    return source.suffix == ".java" or any(source.rglob("*.java"))
