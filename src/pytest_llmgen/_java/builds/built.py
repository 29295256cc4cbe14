"""What a build has made of one module."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pytest_llmgen._core.errors import SettingsError

# What changes the behaviour of tests. The rest tunes the JVM, and may clash with our own options.
_PASSED_ON = re.compile(
    r"-D(?!java\.io\.tmpdir=).+|-Xss.+|-Xmx.+|-(ea|da|enableassertions|disableassertions)(:.*)?|--enable-preview"
    r"|--(add-opens|add-exports|enable-native-access)=.+|--add-modules=(java\.|jdk\.|ALL-).+"
    r"|-XX:[+-](EnableDynamicAgentLoading|ShowCodeDetailsInExceptionMessages)"
    # JaCoCo's agent would measure our copies of the classes, and overwrite the user's data.
    r"|-javaagent:(?![^=]*jacoco[^=/\\]*\.jar).+",
    re.DOTALL,
)
_TAKES_NEXT_WORD = ("--add-opens", "--add-exports", "--add-modules", "--enable-native-access")
_ANT_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_ERRORS_SHOWN = 5


def has_usual_name(class_name: str) -> bool:
    """Surefire runs these classes, unless it is told otherwise."""
    return bool(re.fullmatch(r"Test.*|.*(Tests?|TestCase)", class_name.rpartition(".")[2]))


@dataclass(frozen=True)
class TestTask:
    """How the build runs the module's tests."""

    __test__ = False

    options: tuple[str, ...] = ()
    """For the JVM."""
    variables: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None
    runs_class: Callable[[str], bool] = has_usual_name
    left_out: tuple[str, ...] = ()
    """Regular expressions for single tests, which are named as in `com.acme.CartTest#adds`."""
    tags: tuple[str, ...] = ()
    """JUnit 5's tag expressions, or JUnit 4's categories."""
    excluded_tags: tuple[str, ...] = ()
    junit: tuple[int, ...] = (5, 4)
    """The versions whose tests it can run, the preferred one first."""


@dataclass(frozen=True)
class Built:
    classes: Path
    test_classes: Path
    libraries: tuple[Path, ...]
    """What the tests run with, beside the folders here."""
    visible: tuple[Path, ...] | None = None
    """What the tests are compiled against, where that differs."""
    processors: tuple[Path, ...] = ()
    """Jars that only the compiler gets."""
    neighbours: tuple[Path, ...] = ()
    """The project's other classes that the tests see: those of other modules, or in other languages."""
    other_test_classes: tuple[Path, ...] = ()
    """Those of the neighbours that hold this module's tests."""
    resources: tuple[Path, ...] = ()
    sources: tuple[Path, ...] = ()
    """The folders that all these classes and resources come from."""
    test_sources: tuple[Path, ...] = ()
    outputs: tuple[Path, ...] = ()
    """The folders that the build has written to."""
    task: TestTask = field(default_factory=TestTask)


@dataclass(frozen=True)
class Outcome:
    modules: Mapping[Path, Built]
    """After a failure too: those of which at least the main code was compiled."""
    failure: str | None


class Tool(Protocol):
    def compile(self, modules: Sequence[Path]) -> Outcome:
        """With their tests, and with the modules that they need."""

    def fetch(self, artifacts: Sequence[str], folder: Path) -> list[Path]:
        """The jars of each `group:name:version`, and of what it needs. `folder` is for working in."""


class FetchError(SettingsError):
    """The message says only what the tool has said."""


def passed_on(words: Sequence[str]) -> tuple[str, ...]:
    """Of a build's options for the JVM, those that our JVMs get too."""
    remaining = iter(words)
    options = [f"{word}={next(remaining, '')}" if word in _TAKES_NEXT_WORD else word for word in remaining]
    return tuple(filter(_PASSED_ON.fullmatch, options))


def ant_pattern(pattern: str) -> str:
    """As a regular expression. Both tools choose class files by such patterns."""
    pattern = pattern.replace("\\", "/")
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", f"{pattern}**" if pattern.endswith("/") else pattern)
    return "".join(_ANT_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)


def class_file(class_name: str) -> str:
    return f"{class_name.replace('.', '/')}.class"


def with_errors(heading: str, errors: Sequence[str]) -> str:
    return "\n  ".join([f"{heading}:", *list(dict.fromkeys(errors))[:_ERRORS_SHOWN]])


def paths(texts: Sequence[str]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(map(Path, texts)))
