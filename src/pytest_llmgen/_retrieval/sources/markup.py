"""Text as the index keeps it: Markdown-like, with code between fences."""

import re
import warnings

from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning

from pytest_llmgen._retrieval.records import Malformed

# Longer texts are logs and data. The limit also bounds the time that one record can take.
LONGEST_TEXT = 200_000

_UNREAD = "script, style, nav, footer, head, template, noscript, button, .headerlink, .viewcode-link"
_AROUND = {
    "code": ("`", "`"),
    "li": ("- ", "\n"),
    **dict.fromkeys(["br", "tr", "dt"], ("", "\n")),
    **dict.fromkeys(["td", "th"], ("", " | ")),
    **dict.fromkeys(["p", "div", "dl", "dd", "ul", "ol", "table", "blockquote", "section"], ("\n\n", "\n\n")),
}
_FENCE_LINE = re.compile(r"^[ \t]*```[^`\n]*$", re.MULTILINE)
_CODE_OR_COMMENT = re.compile(r"(```.*?```|`[^`\n]*`)|<!--(?:(?!<!--).)*?-->", re.DOTALL)


def clean(text: str) -> str:
    """The same whichever system saved it, and fit for SQLite."""
    text = text[:LONGEST_TEXT].encode(errors="replace").decode().replace("\0", "")
    lines = (line.rstrip() for line in re.split(r"\r\n?|\n", text))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def one_line(text: str) -> str:
    return " ".join(clean(text).split())[:300]


def from_markdown(text: str) -> str:
    """Without what its readers never see, such as an issue template's hints."""
    text = clean(_CODE_OR_COMMENT.sub(lambda match: match[1] or "", clean(text)))
    # Else the next comment would count as code.
    return f"{text}\n```" if len(_FENCE_LINE.findall(text)) % 2 else text


def from_html(markup: str | bytes) -> str:
    try:
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            page = BeautifulSoup(markup, "html.parser")
    except ParserRejectedMarkup:
        raise Malformed("its HTML cannot be parsed") from None
    main = page.select_one("article, main, [role=main]") or page
    # Only the insides of tags are changed: finding a tag among its siblings would take quadratic time.
    for tag in main.select(_UNREAD):
        tag.clear()
    for tag in main.find_all("pre"):
        tag.string = f"\n\n```\n{tag.get_text().strip(chr(10))}\n```\n\n"
    # Sphinx gives each API's signature the dotted name as its id.
    for tag in main.select("dl:is(.py, .function, .class, .method) > dt[id]"):
        tag.string = f"\n\n## {tag['id']}\n\n{one_line(tag.get_text())}\n\n"
    for tag in main.find_all(re.compile("^h[1-6]$")):
        tag.string = f"\n\n{'#' * int(tag.name[1])} {one_line(tag.get_text())}\n\n"
    for tag in main.find_all(list(_AROUND)):
        before, after = _AROUND[tag.name]
        tag.insert(0, before)
        tag.append(after)
    return clean(main.get_text())
