"""Reads the single file in which format 1 kept the whole ledger. Nothing writes it any more."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_llmgen._engine.ledger_entries import Line

SECTIONS = ("targets", "tests", "deleted", "findings")
_FRAME = re.compile(rf'[{{}}]?,?|"format": 1,|"({"|".join(SECTIONS)})": \{{\}}?,?')
_ENTRY = re.compile(r'".*": \{.+\},?')


def lines_in(text: str) -> dict[str, Line]:
    """Each entry by a digest of what is stored, which no change of layout or newlines alters."""
    lines = {}
    for section, name, stored in _entries(text):
        # An old release takes a test that a new one has pruned or renamed for deleted, and moves its entry to
        # that section. The digest stays the same, so the entry stays replaced.
        key = name.rpartition("@")[0] if section == "deleted" else name
        digest = hashlib.sha256(json.dumps([key, stored], sort_keys=True).encode()).hexdigest()[:12]
        if section != "deleted" or digest not in lines:
            lines[digest] = Line.parse(section, name, stored)
    return lines


def _entries(text: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Read by lines, since keeping both sides of a conflict leaves commas out and repeats keys."""
    rows = [row.strip() for row in text.strip().split("\n")]
    entry_rows = [row for row in rows if not _FRAME.fullmatch(row)]
    is_whole = rows[0] == "{" and rows[-1] == "}" and '"format": 1,' in rows
    if is_whole and all(map(_is_entry, entry_rows)):
        for row in entry_rows:
            ((name, stored),) = json.loads(f"{{{row.removesuffix(',')}}}").items()
            yield _section_of(name, stored), name, stored
        return
    # A formatter has laid it out anew, or it is damaged.
    document = json.loads(text)
    for section in SECTIONS:
        for name, stored in document[section].items():
            yield section, name, stored


def _is_entry(row: str) -> bool:
    return bool(_ENTRY.fullmatch(row)) and row.split('"')[1] not in SECTIONS


def _section_of(name: str, stored: dict[str, Any]) -> str:
    """By its shape: the second side of a conflict may follow a heading that belongs to the first."""
    if "finding" in stored:
        return "findings"
    if "fingerprint" in stored:
        return "targets"
    return "deleted" if "@" in name.partition("::")[2] else "tests"
