"""A context as it is filled: whatever is offered goes in, if it still fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._python.context.glossary import render_glossary
from pytest_llmgen._python.context.symbols import Symbol
from pytest_llmgen._python.source.index import SourceIndex

Shown = tuple[Symbol, Sequence[Symbol]]
"""A definition, with the members of it to show."""


class Section(Enum):
    """In the order in which they are read. Each has a heading, and the language of its text."""

    ENTRANCES = "Users reach it by:", ""
    CALLERS = "", ""
    DECORATORS = "Its decorators:", "python"
    DEFINITIONS = "Definitions that it needs:", "python"
    TABLES = "Its tables:", "sql"
    NAMES = "Other names in the project:", "python"
    DOCUMENTS = "From the project's documents:", "text"
    FIXTURES = "Fixtures that a test can take:", "python"
    HELPERS = "Helpers and data of the existing tests:", "python"
    TEST = "An existing test:", "python"


@dataclass(frozen=True)
class _Contents:
    texts: dict[tuple[Section, str], str] = field(default_factory=dict)
    definitions: tuple[Shown, ...] = ()
    glossary: str = ""


class Page:
    def __init__(self, index: SourceIndex, module: str, opening: str, budget: int) -> None:
        self._index, self._module, self._opening, self._budget = index, module, opening, budget
        self._contents = _Contents()

    def offer(self, section: Section, *versions: str, key: str = "") -> None:
        """The first version that fits is taken, in place of any earlier text with this key."""
        for text in filter(None, versions):
            texts = {**self._contents.texts, (section, key or text): text}
            if self._take(replace(self._contents, texts=texts)):
                return

    def define(self, shown: Shown) -> None:
        definitions = (*self._contents.definitions, shown)
        glossary = render_glossary(self._index, self._module, definitions)
        self._take(replace(self._contents, definitions=definitions, glossary=glossary))

    def _take(self, contents: _Contents) -> bool:
        fits = count_tokens(self._render(contents)) <= self._budget
        if fits:
            self._contents = contents
        return fits

    def __str__(self) -> str:
        return self._render(self._contents)

    def _render(self, contents: _Contents) -> str:
        parts = [self._opening]
        texts = {(Section.DEFINITIONS, ""): contents.glossary, **contents.texts}
        for section in Section:
            heading, language = section.value
            if body := "\n".join(text for (at, _), text in texts.items() if at is section and text):
                parts.append(fenced(heading, body, language) if language else f"{heading}\n{body}".lstrip())
        return "\n".join(parts)


def fenced(heading: str, code: str, language: str = "python") -> str:
    # A docstring may hold fences of its own.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", code))])
    return f"{heading}\n{fence}{language}\n{code}\n{fence}"
