"""Saved issues and questions: JSON, JSON Lines, or the pages of an API one after another."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pytest_llmgen._retrieval.records import Document, Malformed, RetrievalError
from pytest_llmgen._retrieval.sources import threads
from pytest_llmgen._retrieval.sources.threads import Record

Skipped = Callable[[str], None]
_Named = tuple[str, Record]
Track = Callable[[list[_Named]], Iterable[_Named]]

_LARGEST_FILE = 500_000_000
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


def saved_issues(path: Path, skipped: Skipped, track: Track = iter) -> list[Document]:
    def convert(record: Record) -> Document | None:
        return threads.issue(record) if threads.is_closed_issue(record) else None

    if documents := _latest(track(_records(path, skipped)), convert, skipped):
        return documents
    raise RetrievalError(
        f"{path} holds no closed issue. Save some with "
        "`gh issue list --state closed --limit 1000 --json number,title,body,comments,url,updatedAt`."
    )


def saved_questions(path: Path, skipped: Skipped, track: Track = iter) -> list[Document]:
    """An answer is in its question's `answers`, or is a record of its own."""
    records = _records(path, skipped)
    answers: dict[str, list[Record]] = {}
    for _, record in records:
        if "answer_id" in record:
            answers.setdefault(str(record.get("question_id")), []).append(record)

    def convert(record: Record) -> Document | None:
        if "answer_id" in record:
            return None
        accepted = threads.field(record, int, "accepted_answer_id")
        own = [
            *(threads.field(record, list, "answers") or ()),
            *answers.get(str(record.get("question_id")), ()),
        ]
        for answer in map(threads.as_record, own):
            if answer.get("answer_id") == accepted if accepted else answer.get("is_accepted"):
                return threads.question(record, answer)
        if accepted:
            raise Malformed(f"its accepted answer, {accepted}, is not in the file")
        return None

    if documents := _latest(track(records), convert, skipped):
        return documents
    raise RetrievalError(f"{path} holds no Stack Exchange question with its accepted answer")


def _latest(
    records: Iterable[_Named], convert: Callable[[Record], Document | None], skipped: Skipped
) -> list[Document]:
    """Of duplicates, the latest and then the fullest, whatever their order."""
    documents: list[Document] = []
    for name, record in records:
        try:
            documents += filter(None, [convert(record)])
        except Malformed as error:
            skipped(f"{name}: {error}")
    documents.sort(key=lambda each: (each.key, each.revision, len(each.text), each.text, each.title))
    return list({each.key: each for each in documents}.values())


def _records(path: Path, skipped: Skipped) -> list[_Named]:
    found: list[_Named] = []
    for line, value in _values(path, skipped):
        value = value["items"] if isinstance(value, dict) and "items" in value else value
        # `gh api --paginate --slurp` saves a list of pages.
        if isinstance(value, list) and all(isinstance(page, list) for page in value):
            value = [record for page in value for record in page]
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            name = f"{path.name}, line {line}" + (f", record {number}" if isinstance(value, list) else "")
            if isinstance(record, dict):
                found.append((name, record))
            else:
                skipped(f"{name}: it is not a JSON object")
    return found


def _values(path: Path, skipped: Skipped) -> Iterator[tuple[int, object]]:
    """Each with the number of its first line."""
    text = _read(path)
    at, counted, line = _after_space(text, 0), 0, 1
    is_json_lines = False
    while at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # In any other layout, there is no telling where the next record starts.
            is_json_lines = is_json_lines or _is_json_lines(text)
            if not is_json_lines:
                raise RetrievalError(f"{path} is neither JSON nor JSON Lines: {error}") from None
            skipped(f"{path.name}, line {line}: it is not valid JSON")
            at = text.find("\n", at) + 1 or len(text)
        else:
            yield line, value
        at = _after_space(text, at)


def _is_json_lines(text: str) -> bool:
    return (
        not text.lstrip().startswith("[") and re.search(r"^\{.*\}[ \t\r]*$", text, re.MULTILINE) is not None
    )


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise RetrievalError(f"{path} is larger than {_LARGEST_FILE // 10**6} MB; split it")
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise RetrievalError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise RetrievalError(f"{path} is not UTF-8 text (byte {error.start:,}); save it as that") from None
