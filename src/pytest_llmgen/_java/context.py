"""What a model is told about a method: itself, and the signatures of what it touches."""

import html
import re
from collections.abc import Mapping
from typing import Any

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

_MOST_LISTED = 6
_DOCS_SHARE = 4
_INLINE_TAG = re.compile(r"\{@\w+\s+((?:[^{}]|\{[^{}]*\})*)\}")
_MARKUP = re.compile(r"</?(?:p|b|i|em|strong|ul|ol|li|pre|code|tt|br|a)\b[^<>]*>", re.IGNORECASE)
_IDLE_TAG = re.compile(r"(?m)^\s*@(?:since|author|see|version)\b.*")


def plain_docs(method: Method) -> str:
    """Its Javadoc as a reader sees it."""
    text = _INLINE_TAG.sub(r"\1", _MARKUP.sub("", _IDLE_TAG.sub("", method.docs)))
    return " ".join(html.unescape(text).split())


def build(project: Project, method: Method, entry: Method, marks: Mapping[int, str], tokens: int) -> str:
    """`entry` is what a test must call: the method itself, or a caller where it is private."""
    style = project.settings.context
    libraries = f"JUnit {project.junit}" + (" and Mockito" if project.has_mockito else ", without Mockito")
    task = f"Test {entry.owner}.{entry.member} with {libraries}, in the same package."
    if entry is not method:
        task += f" It leads to the private {method.called}."
    if style == "file":
        return mask_secrets(f"```java\n{project.index.files[method.path].text.strip()}\n```\n{task}")
    if style == "none":
        return mask_secrets(f"{_code(entry, '', _signature(entry))}\n{task}")
    source = _marked(method, marks, tokens)
    if entry is not method and count_tokens(source + entry.source) < tokens:
        source += f"\n\n{entry.source}"
    code = _code(method, _shortened(plain_docs(method), tokens // _DOCS_SHARE), source)
    left = tokens - count_tokens(code + task)
    lines = []
    for title, items in _sections(project, method, entry):
        for number, item in enumerate(items):
            line = f"- {item}" if number else f"{title}:\n- {item}"
            if count_tokens(line) >= left:
                break
            left -= count_tokens(line) + 1
            lines.append(line)
    return mask_secrets("\n".join([code, *lines, task]))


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


def _sections(project: Project, method: Method, entry: Method) -> list[tuple[str, list[str]]]:
    uses = project.uses(method.name)
    needed = project.uses(entry.name)["types"]
    takes_owner = any(
        re.search(rf"\b{entry.owner.rpartition('.')[2]}\b", kind) for kind, _ in entry.parameters
    )
    if entry.static and not takes_owner:
        needed = [name for name in needed if name != entry.qualified_owner]
    unresolved = [f"{name}(...) (not resolved)" for name in dict.fromkeys(uses["unresolved"])]
    return [
        ("Objects", [line for name in needed if (line := _outline(project.outlines[name]))]),
        ("It calls", [*uses["callees"], *unresolved]),
        ("It uses the fields", uses["fields"]),
    ]


def _outline(outline: dict[str, Any]) -> str:
    name = outline["name"]
    ways = [*outline["makers"][:_MOST_LISTED], *(f"{name}.{each}" for each in outline["constants"][:12])]
    if outline["permits"]:
        ways.append(f"one of {', '.join(outline['permits'])}")
    elif outline["abstracts"] and not ways:
        ways = [f"has {each}" for each in outline["abstracts"][:_MOST_LISTED]]
    return f"{outline['kind']} {name}: {'; '.join(ways)}" if ways else ""
