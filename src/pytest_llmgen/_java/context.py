"""What a model is told about a method: itself, what it touches, and what a test can call."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._engine.language import PromptContext
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

_MOST_LISTED = 6
_MOST_USES = 12
_MOST_METHODS = 80
_MOST_FURTHER = 3
_RELATED_DEPTH = 2
_KNOWN_METHODS = {"equals", "hashCode", "toString", "values", "valueOf"}
_LIBRARIES = {
    "org.junit.jupiter.params.ParameterizedTest": "its parameterized tests",
    "org.assertj.core.api.Assertions": "AssertJ",
}
_DOCS_SHARE = 4
_INLINE_TAG = re.compile(r"\{@\w+\s+((?:[^{}]|\{[^{}]*\})*)\}")
_MARKUP = re.compile(r"</?(?:p|b|i|em|strong|ul|ol|li|pre|code|tt|br|a)\b[^<>]*>", re.IGNORECASE)
_IDLE_TAG = re.compile(r"(?m)^\s*@(?:since|author|see|version)\b.*")


def plain_docs(method: Method) -> str:
    """Its Javadoc as a reader sees it."""
    text = _INLINE_TAG.sub(r"\1", _MARKUP.sub("", _IDLE_TAG.sub("", method.docs)))
    return " ".join(html.unescape(text).split())


def build(
    project: Project, method: Method, entry: Method, marks: Mapping[int, str], tokens: int, example: str = ""
) -> PromptContext:
    """`entry` is what a test must call: the method itself, or a caller where it is private."""
    style = project.settings.context
    task = f"Test {entry.owner}.{entry.member} with {_libraries(project)}, in the same package."
    if entry is not method:
        task += f" It leads to the private {method.called}."
    if style == "file":
        return _context([f"```java\n{project.index.files[method.path].text.strip()}\n```"], task)
    if style == "none":
        return _context([_code(entry, "", _signature(entry))], task)
    source = _marked(method, marks, tokens)
    if entry is not method and count_tokens(source + entry.source) < tokens:
        source += f"\n\n{entry.source}"
    parts = [_code(method, _shortened(plain_docs(method), tokens // _DOCS_SHARE), source)]
    left = tokens - count_tokens(parts[0] + task)
    for part in _surroundings(project, method, entry, example):
        if count_tokens(part) < left:
            left -= count_tokens(part) + 1
            parts.append(part)
    return _context(parts, task)


def _context(parts: Sequence[str], task: str) -> PromptContext:
    shared = tuple(mask_secrets(f"{part}\n") for part in parts)
    return PromptContext("java", "".join(shared) + task, "", shared)


def _libraries(project: Project) -> str:
    found = project.existing(_LIBRARIES)
    names = [f"JUnit {project.junit}", *(name for kind, name in _LIBRARIES.items() if kind in found)]
    return ", ".join(names) + (" and Mockito" if project.has_mockito else ", without Mockito")


def interface(method: Method, tokens: int) -> str:
    """What a caller knows of it: its Javadoc and its signature."""
    return mask_secrets(_code(method, _shortened(plain_docs(method), tokens), _signature(method)))


def _signature(method: Method) -> str:
    return method.source.partition("{")[0].strip() + ";"


def _code(method: Method, docs: str, source: str) -> str:
    package = [f"package {method.package};"] if method.package else []
    opening = [f"{header} {{" for header in method.headers]
    comment = [f"/** {docs} */"] if docs else []
    return "\n".join(["```java", *package, *opening, *comment, source, "}" * len(opening), "```"])


def _shortened(docs: str, tokens: int) -> str:
    """What it throws and returns says most about what to test, so the description gives way first."""
    description, *tags = re.split(r" (?=@(?:param|return|throws|exception)\b)", docs)
    kept = " ".join(tag for tag in tags if not tag.startswith("@param"))
    for candidate in (docs, f"{description} {kept}", f"{description.partition('. ')[0]}. {kept}"):
        if count_tokens(candidate) <= tokens:
            return candidate.strip()
    return docs[: tokens * 4].rpartition(" ")[0]


def _marked(method: Method, marks: Mapping[int, str], tokens: int) -> str:
    """A method that is too long keeps its head, and the stretch from just before its first gap."""
    lines = [
        f"{line}  // {marks[number]}" if number in marks else line
        for number, line in enumerate(method.source.split("\n"), method.first_line)
    ]
    if count_tokens("\n".join(lines)) <= tokens:
        return "\n".join(lines)
    head = method.source.partition("{")[0].count("\n") + 1
    start = max(head, min(marks, default=0) - method.first_line - _MOST_LISTED)
    stretch = "\n".join(lines[start:])[: tokens * 3].rpartition("\n")[0]
    return "\n".join([*lines[:head], *["  // ..."] * (start > head), stretch, "  // ...", "}"])


def _surroundings(project: Project, method: Method, entry: Method, example: str) -> Iterator[str]:
    """In the order of their use to a test: how to make its objects, and then what to ask them."""
    uses, entry_uses = project.uses(method.name), project.uses(entry.name)
    needed = entry_uses["types"]
    takes_owner = any(
        re.search(rf"\b{entry.owner.rpartition('.')[2]}\b", kind) for kind, _ in entry.parameters
    )
    if entry.static and not takes_owner:
        needed = [name for name in needed if name != entry.qualified_owner]
    yield from filter(None, (_outline(project.outlines[name]) for name in needed))
    unresolved = [f"{name}(...) (not resolved)" for name in dict.fromkeys(uses["unresolved"])]
    yield from _listed("It calls", [*uses["callees"], *unresolved])
    yield from _listed("It uses the fields", uses["fields"])
    direct = list(dict.fromkeys([*entry_uses["types"], *entry_uses.get("results", ())]))
    yield from filter(None, (_methods(project.outlines[name]) for name in direct))
    if users := project.index.users(entry):
        yield f"{entry.owner.partition('.')[0]} is used by: {' '.join(users[:_MOST_LISTED])}"
    if example:
        yield f"A test of the project:\n```java\n{example}\n```"
    further = [name for name in around(project, direct) if name not in direct]
    yield from filter(None, (_methods(project.outlines[name]) for name in further[:_MOST_FURTHER]))


def around(project: Project, names: Sequence[str]) -> list[str]:
    """These types and those that their methods take and give, nearest first."""
    found = dict.fromkeys(names)
    for _ in range(_RELATED_DEPTH):
        related = [other for name in found for other in project.outlines[name]["related"]]
        found |= dict.fromkeys(name for name in related if name in project.outlines)
    return list(found)


def _listed(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield "\n- ".join([f"{title}:", *items[:_MOST_USES]])


def _methods(outline: dict[str, Any]) -> str:
    """Only their names, which cost far less than their signatures would."""
    names = [name for name in dict.fromkeys(outline["methods"]) if name not in _KNOWN_METHODS]
    if outline["kind"] == "enum" and not names:
        return _outline(outline)
    line = f"{outline['name']} has: {' '.join(names[:_MOST_METHODS])}" if names else ""
    # A model may remember these from an earlier release.
    if line and outline["deprecated"]:
        line += f"; and deprecated, so not to be called: {' '.join(outline['deprecated'][:_MOST_METHODS])}"
    return line


def _outline(outline: dict[str, Any]) -> str:
    name = outline["name"]
    ways = [*outline["makers"][:_MOST_LISTED], *(f"{name}.{each}" for each in outline["constants"][:12])]
    if outline["permits"]:
        ways.append(f"one of {', '.join(outline['permits'])}")
    elif outline["abstracts"] and not ways:
        ways = [f"has {each}" for each in outline["abstracts"][:_MOST_LISTED]]
    return f"{outline['kind']} {name}: {'; '.join(ways)}" if ways else ""
