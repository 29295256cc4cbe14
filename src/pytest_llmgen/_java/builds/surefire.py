"""Surefire's configuration, as Maven has merged it from parents and profiles."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._java.builds.built import TestTask, ant_pattern, class_file, has_usual_name, passed_on

# Maven leaves those in place that a plugin sets during the build.
_LATE_PROPERTY = re.compile(r"[$@]\{([^}]+)}")
_USER_PROPERTIES = {
    "includes": "surefire.includes",
    "excludes": "surefire.excludes",
    "includesFile": "surefire.includesFile",
    "excludesFile": "surefire.excludesFile",
}
"""Any other parameter that is read here has a property of its own name."""


@dataclass(frozen=True)
class _Pattern:
    """Two regular expressions. Without `methods` it stands for whole classes."""

    files: str
    methods: str

    @classmethod
    def parse(cls, text: str) -> "_Pattern":
        if found := re.fullmatch(r"%regex\[(.*)]", text):
            files, _, methods = found[1].partition("#")
            return cls(files or ".*", methods)
        name, _, names = text.partition("#")
        stem = re.sub(r"\.(java|class|\*)$", "", name or "*").replace(".", "/").lstrip("/")
        methods = "|".join(ant_pattern(each.strip()) for each in names.split("+") if each.strip())
        return cls(ant_pattern(f"**/{stem}") + r"\.class", methods)

    def matches(self, class_name: str) -> bool:
        try:
            return bool(re.fullmatch(self.files, class_file(class_name)))
        except re.error as error:
            raise SettingsError(
                f"Surefire's pattern %regex[{self.files}] is not understood: {error}"
            ) from None


class _Configuration:
    def __init__(self, xml: str, properties: Mapping[str, str], folder: Path) -> None:
        self._root = ElementTree.fromstring(xml or "<configuration/>")
        self._properties, self._folder = {**properties, "surefire.forkNumber": "1"}, folder

    def text(self, name: str) -> str:
        given = self._root.findtext(name, "").strip()
        return self._filled(given or self._properties.get(_USER_PROPERTIES.get(name, name), ""))

    def items(self, name: str) -> list[str]:
        texts = [self._filled(each.text or "") for each in self._root.iterfind(f"{name}/*")]
        return _split(texts or [self.text(name)])

    def pairs(self, name: str) -> dict[str, str]:
        return {each.tag: self._filled(each.text or "").strip() for each in self._root.iterfind(f"{name}/*")}

    def old_style_properties(self) -> dict[str, str]:
        entries = self._root.iterfind("systemProperties/property")
        return {each.findtext("name", ""): self._filled(each.findtext("value", "")) for each in entries}

    def patterns(self, name: str) -> list[str]:
        file = self._folder / self.text(f"{name}File")
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        return self.items(name) + _split([line for line in lines if not line.strip().startswith("#")])

    def _filled(self, text: str) -> str:
        return _LATE_PROPERTY.sub(lambda found: self._properties.get(found[1], found[0]), text)


def task_of(xml: str, properties: Mapping[str, str], folder: Path) -> TestTask:
    configuration = _Configuration(xml, properties, folder)
    listed = configuration.patterns("includes")
    includes = [_Pattern.parse(text) for text in listed if not text.startswith("!")]
    refused = [text[1:] for text in listed if text.startswith("!")] + configuration.patterns("excludes")
    excludes = list(map(_Pattern.parse, refused))

    def runs_class(name: str) -> bool:
        if any(each.matches(name) for each in excludes if not each.methods):
            return False
        if includes:
            return any(each.matches(name) for each in includes)
        return bool(listed) or has_usual_name(name)

    system = {"basedir": str(folder)} | configuration.old_style_properties()
    system |= configuration.pairs("systemPropertyVariables")
    words = [*_words(configuration.text("argLine")), *(f"-D{name}={value}" for name, value in system.items())]
    return TestTask(
        options=passed_on([word for word in words if not _LATE_PROPERTY.search(word)]),
        variables=configuration.pairs("environmentVariables"),
        folder=folder / configuration.text("workingDirectory"),
        runs_class=runs_class,
        left_out=tuple(_single_tests(each) for each in excludes if each.methods),
        tags=tuple(configuration.items("groups")),
        excluded_tags=tuple(configuration.items("excludedGroups")),
    )


def _single_tests(pattern: _Pattern) -> str:
    """A test's name has dots where its class's file has slashes."""
    classes = re.sub(r"\\?\.class\$?$", "", pattern.files).replace("/", r"\.")
    return f"(?:{classes})#(?:{pattern.methods})"


def _split(texts: Sequence[str]) -> list[str]:
    """A regular expression may have commas of its own."""
    found = (item for text in texts for item in re.findall(r"\s*(!?%regex\[.*?](?=\s*(?:,|$))|[^,]+)", text))
    return [item.strip() for item in found if item.strip()]


def _words(line: str) -> list[str]:
    """Quotes group them, as in a shell, but a backslash is an ordinary character."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise SettingsError(f"Surefire's argLine cannot be read: {error}") from None
