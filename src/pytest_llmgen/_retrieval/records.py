"""What retrieval passes around."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval.clues import Clues

KINDS: tuple[DocumentKind, ...] = ("docs", "issues", "qa")
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class RetrievalError(LlmgenError):
    """A source, the index or the embedding model cannot be used."""


class Malformed(Exception):
    """One record cannot be used. The message goes on from the record's name."""


def model_name(name: str | None, base: Path) -> str | None:
    """A folder is recorded by its absolute path, and the default model under one of its two names."""
    if name and ((base / name).is_dir() or name.startswith((".", "~"))):
        return os.path.abspath(base / os.path.expanduser(name))
    return f"sentence-transformers/{name}" if name and "/" not in name and name.startswith("all-") else name


@dataclass(frozen=True)
class Document:
    key: str
    """Unique in its collection."""
    title: str
    text: str
    """With code between Markdown fences."""
    link: str | None = None
    licence: str | None = None
    api: str | None = None
    """The API whose own page it is."""
    revision: str = ""
    """When its source last changed it. A later revision sorts after an earlier one."""


@dataclass(frozen=True)
class Subject:
    """What documents are wanted for."""

    query: str
    names: tuple[str, ...] = ()
    """Dotted names of one API."""
    owners: tuple[str, ...] = ()
    """For a method, those of its class."""
    callees: tuple[str, ...] = ()
    """The most telling first."""
    clues: Clues | None = None
    """With these, only what bears on them is wanted."""


@dataclass(frozen=True)
class Passage:
    document: int
    position: int
    text: str
    score: float | None = None
    """None where nothing had to be ranked."""


@dataclass(frozen=True)
class Hit:
    """A document, and the part of it that a prompt gets."""

    kind: DocumentKind
    document: Document
    text: str
    score: float | None


class Ranker(Protocol):
    """Both methods return the best passage first."""

    def within(self, query: str, documents: Sequence[int]) -> list[Passage]: ...

    def anywhere(self, query: str, kinds: Sequence[DocumentKind]) -> list[Passage]: ...
