"""Issues and questions as documents, from the records of their services or of a saved file."""

import hashlib
import html
from collections.abc import Mapping
from typing import Any, TypeVar

from pytest_llmgen._retrieval.records import Document, Malformed
from pytest_llmgen._retrieval.sources.markup import LONGEST_TEXT, clean, from_html, from_markdown, one_line

Record = Mapping[str, Any]
_T = TypeVar("_T")


def as_record(value: object) -> Record:
    if not isinstance(value, dict):
        raise Malformed("it is not a JSON object")
    return value


def field(record: Record, kind: type[_T], *names: str) -> _T | None:
    """The first of these that is there and not null."""
    for name in names:
        if (value := record.get(name)) is not None:
            if not isinstance(value, kind):
                raise Malformed(f"its {name} is not {_KINDS[kind]}")
            return value
    return None


_KINDS: dict[type, str] = {str: "text", int: "a whole number", list: "a list"}


def is_closed_issue(record: Record) -> bool:
    """An export may lack the state."""
    state = field(record, str, "state") or "closed"
    return record.get("pull_request") is None and state.lower() == "closed"


def issue(record: Record) -> Document:
    """Reads the REST API's field names, and those of `gh`."""
    title = _title(record)
    # The REST API has only their number there.
    comments = [] if isinstance(record.get("comments"), int) else field(record, list, "comments") or []
    posts = [record, *(each if isinstance(each, dict) else {"body": each} for each in comments)]
    body, *replies = (from_markdown(field(post, str, "body") or "") for post in posts)
    text = clean("\n\n".join([body, *(f"Comment:\n{reply}" for reply in replies if reply)])) or title
    link = one_line(field(record, str, "html_url", "url") or "") or None
    key = str(link or record.get("number") or hashlib.sha256(f"{title}\n{body}".encode()).hexdigest())
    revision = one_line(field(record, str, "updated_at", "updatedAt") or "")
    return Document(one_line(key), title, text, link, revision=revision)


def question(record: Record, answer: Record) -> Document:
    title = html.unescape(_title(record))
    if (number := field(record, int, "question_id")) is None:
        raise Malformed("it has no question_id")
    if not (solution := _post(answer)):
        raise Malformed("its accepted answer has no body; save it with filter=withbody")
    # Posts from different years are under different versions of the licence.
    licences = {one_line(field(post, str, "content_license") or "") for post in (record, answer)} - {""}
    return Document(
        str(number),
        one_line(title),
        clean(f"{_post(record)}\n\nAccepted answer:\n{solution}"),
        one_line(field(record, str, "link") or "") or None,
        ", ".join(sorted(licences)) or "CC BY-SA",
        revision=question_revision(record),
    )


def question_revision(record: Record) -> str:
    return f"{field(record, int, 'last_activity_date') or 0:012} {record.get('accepted_answer_id')!r}"


def _title(record: Record) -> str:
    if not (title := one_line(field(record, str, "title") or "")):
        raise Malformed("it has no title")
    return title


def _post(post: Record) -> str:
    if body := field(post, str, "body"):
        return from_html(clean(body[:LONGEST_TEXT]))
    return from_markdown(html.unescape(field(post, str, "body_markdown") or ""))
