"""Text as the index keeps it: Markdown-like, with code between fences."""

import re
import warnings

from bs4 import BeautifulSoup, UnusualUsageWarning

# Longer texts are logs and data. The limit also bounds the time that one record can take.
LONGEST_TEXT = 200_000

_UNREAD = "script, style, nav, footer, head, template, noscript, button, .headerlink, .viewcode-link"
_BLOCKS = ["p", "div", "dl", "dd", "ul", "ol", "table", "blockquote", "section", "hr"]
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
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(markup, "html.parser")
    main = page.select_one("article, main, [role=main]") or page
    for tag in main.select(_UNREAD):
        tag.extract()
    for tag in main.find_all("pre"):
        tag.replace_with(f"\n\n```\n{tag.get_text().strip(chr(10))}\n```\n\n")
    # Sphinx gives each API's signature the dotted name as its id.
    for tag in main.select("dl:is(.py, .function, .class, .method) > dt[id]"):
        tag.replace_with(f"\n\n## {tag['id']}\n\n{one_line(tag.get_text())}\n\n")
    for tag in main.find_all(re.compile("^h[1-6]$")):
        tag.replace_with(f"\n\n{'#' * int(tag.name[1])} {one_line(tag.get_text())}\n\n")
    for names, before, after in (
        (["code"], "`", "`"),
        (["li"], "- ", "\n"),
        (["br", "tr", "dt"], "", "\n"),
        (["td", "th"], "", " | "),
        (_BLOCKS, "\n\n", "\n\n"),
    ):
        for tag in main.find_all(names):
            tag.insert_before(before)
            tag.insert_after(after)
    return clean(main.get_text())
