"""The rules on expected values that hold in every language.

Running the code shows what it does, and never what it should do. So a result may be recorded in a test
only while nothing speaks against it. These rules say what does. A language supplies the facts: the docs as
plain text, values as source, and the simple names of errors.
"""

import hashlib
import re
from collections.abc import Iterable

_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”')
_AFTER_LABEL = re.compile(r"\bdoc(?:s|string|umentation)?(?: says)?:\s*(.+)", re.IGNORECASE)
# Fewer words than this occur in any docs by chance.
_SHORTEST_QUOTE = 3
_DECIMAL = re.compile(r"(-?\d+(\.\d+)?(?:[eE][-+]?\d+)?)[fFdD]?")
_ROUNDING = 1e-9
_ROOT_ERRORS = {"BaseException", "Exception", "Throwable"}


def quoted_from(comment: str, docs: str) -> str | None:
    """The part of the comment that is marked as a quote and really is in the docs."""
    labelled = [found[1].strip().strip("\"'“”") for found in _AFTER_LABEL.finditer(comment)]
    for quote in (*labelled, *("".join(found) for found in _QUOTED.findall(comment))):
        if len(words(quote).split()) >= _SHORTEST_QUOTE and f" {words(quote)} " in f" {words(docs)} ":
            return quote
    return None


def words(text: str) -> str:
    """What is compared of a quote. Case, punctuation and Javadoc's inline tags make no difference."""
    return " ".join(re.findall(r"\w+|[<>=%+]", re.sub(r"\{@\w+", "", text).lower()))


def is_rounding(expected: str, got: str) -> bool:
    """The code gave a fraction that differs only as floating point does, which contradicts nobody."""
    wanted, found = _DECIMAL.fullmatch(expected), _DECIMAL.fullmatch(got)
    if not (wanted and found and found[2]):
        return False
    return abs(float(wanted[1]) - float(found[1])) < _ROUNDING


def is_broad(error: str) -> bool:
    """Expecting it passes for any mistake, also for one in the test."""
    return error in _ROOT_ERRORS


def documents(docs: str, error: str) -> bool:
    """Then raising it is no crash, and not raising it may be a bug, which must not be recorded."""
    return bool(error) and re.search(rf"\b{re.escape(error)}\b", docs) is not None


def may_record_error(error: str, docs: str, *, deliberate: bool) -> bool:
    """For an error that nobody expected. One that a test's author expects needs no such support."""
    return not is_broad(error) and (deliberate or documents(docs, error))


def finding_id(target: str, kind: str, about: str) -> str:
    """`about` tells a finding from others in its function. Users list these ids, so they never change."""
    return hashlib.sha256(f"{target} {kind} {about}".encode(errors="replace")).hexdigest()[:8]


def suspects(kind: str, target: str, ran: Iterable[str]) -> tuple[str, ...]:
    """A wrong result may come from any function that ran. A crash or a hang shows its own place."""
    return () if kind in ("crash", "hang") else tuple(sorted(set(ran) - {target}))
