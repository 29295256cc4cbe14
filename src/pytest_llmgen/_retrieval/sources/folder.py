"""Guides in Markdown, reST, HTML and notebooks, with a document for each section; and example scripts."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._retrieval.records import Document, Malformed, RetrievalError
from pytest_llmgen._retrieval.sources.markup import clean, from_html, one_line

SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".html", ".htm", ".ipynb")

_LARGEST_FILE = 10_000_000
# Built copies of the pages beside them, and other people's files.
_NOT_DOCS = {"_build", "_modules", "_sources", "_static", "node_modules", "site-packages"}
_EXAMPLES = re.compile(r"(\w+[-_])?examples?|tutorials?|gallery", re.IGNORECASE)
_TESTS = re.compile(r"tests?|testing|test_.*|.*_tests?\.py|tests\.py|conftest\.py")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_HEADING = re.compile(r"#{1,3} +(\S.*)")
_RULE = re.compile(r"([=\-~^\"#*+])\1{2,}")
_DIRECTIVE = re.compile(r"\s*\.\. (?:py:)?(module|currentmodule|function|class|method):: *([\w.]+)")
_API_HEADING = re.compile(r"`*(\w+(?:\.\w+)+)`*(?:\(.*\))?`*")


def files_in(path: Path) -> list[Path]:
    found = [path] if path.is_file() else []
    private = PrivateFiles(path) if path.is_dir() else ()
    for folder, inside, names in os.walk(path):
        inside[:] = [name for name in inside if not name.startswith(".") and name not in _NOT_DOCS]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    wanted = [file for file in found if file.suffix.lower() in SUFFIXES or is_example(file, path)]
    pages = sorted(file for file in wanted if file not in private)
    if not pages:
        raise RetrievalError(
            f"{path} holds no page that ends in {', '.join(SUFFIXES)}, and no examples folder"
        )
    return pages


def is_example(file: Path, named: Path) -> bool:
    """A script in a folder of examples. That folder is the one that the user has `named`, or is within it."""
    parts = file.relative_to(named.parent.parent if file == named else named.parent).parts
    is_script = file.suffix == ".py" and not any(map(_TESTS.fullmatch, parts))
    return is_script and any(map(_EXAMPLES.fullmatch, parts[:-1]))


def read_page(file: Path, name: str, skipped: Callable[[str], None]) -> list[Document] | None:
    """`name` is its path as reports show it. None if it cannot be read."""
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            skipped(f"{name}: it is not a file of up to {_LARGEST_FILE // 10**6} MB")
            return None
        if file.suffix.lower() in (".html", ".htm"):
            text = from_html(file.read_bytes())
        else:
            text = file.read_text("utf-8-sig")
        if file.suffix.lower() == ".ipynb":
            text = _from_notebook(text)
    except UnicodeDecodeError:
        skipped(f"{name}: it is not UTF-8 text; save it as that")
        return None
    except (OSError, Malformed) as error:
        skipped(f"{name}: {getattr(error, 'strerror', error)}")
        return None
    if file.suffix == ".py":
        return [Document(name, name, f"```python\n{clean(text)}\n```", name)] if text.strip() else []
    lines = [line.rstrip() for line in text.split("\n")]
    sections = list(_sections(_rest_headings(lines) if file.suffix.lower() == ".rst" else _headings(lines)))
    page = next((heading for heading, _ in sections if heading), file.stem)
    documents = []
    for number, (heading, body) in enumerate(sections):
        api = _API_HEADING.fullmatch(heading)
        title = api[1] if api else page if heading in ("", page) else f"{page}: {heading}"
        if body:
            documents.append(Document(f"{name}#{number}", title, body, name, api=api[1] if api else None))
    return documents


def _from_notebook(text: str) -> str:
    """As Markdown, without the outputs."""
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Malformed("it is not a Jupyter notebook") from None
    return "\n\n".join(f"```python\n{source}\n```" if kind == "code" else source for kind, source in cells)


def _sections(lines: Iterator[tuple[str | None, str]]) -> Iterator[tuple[str, str]]:
    heading, body = "", list[str]()
    for opened, line in lines:
        if opened is not None:
            yield heading, clean("\n".join(body))
            heading, body = one_line(opened), []
        body.append(line)
    yield heading, clean("\n".join(body))


def _headings(lines: list[str]) -> Iterator[tuple[str | None, str]]:
    """For each line, the heading that it opens, and the text that it adds."""
    fence = ""
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if (marker := _FENCE.match(line)) and marker[1].startswith(fence) and "`" not in line[marker.end() :]:
            fence = "" if fence else marker[1]
        if fence:
            yield None, line
        elif heading := _HEADING.fullmatch(line):
            yield heading[1].rstrip("# "), ""
        elif line and below and not below.strip("="):
            yield line, ""
        elif not line or line.strip("="):
            yield None, line


def _rest_headings(lines: list[str]) -> Iterator[tuple[str | None, str]]:
    module = owner = ""
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if _RULE.fullmatch(line):
            continue
        if directive := _DIRECTIVE.match(line):
            kind, name = directive.groups()
            if kind.endswith("module"):
                module = name
                continue
            scope = owner if kind == "method" and "." not in name else module
            name = name if not scope or name.startswith(f"{scope}.") else f"{scope}.{name}"
            owner = name if kind == "class" else owner
            yield name, line.partition("::")[2].strip()
        elif line[:1].strip() and _RULE.fullmatch(below):
            yield line, ""
        else:
            yield None, line
