"""Mutants of SQL text. Each keeps every placeholder, so the query still takes the same values.

A query in source is often a fragment, with the placeholders of any driver, which no SQL parser accepts.
So we match only plain comparisons, and leave alone what we don't recognise.
"""

import re
from collections.abc import Iterator

# Prose has these words too, but not in capitals, and not in these shapes.
_STATEMENT = re.compile(
    r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH|CREATE|ALTER|WHERE|AND|OR|JOIN|ORDER BY)\s"
    r"|\s*(?i:select\s+(distinct\s+)?[\w.*()]+(\s*,[^;]+?)?\s+from\s+\w+\s+(\w+\s+)?(where|join|order by)\s"
    r"|update\s+\w+\s+set\s|delete\s+from\s+\w+\s+where\s|insert\s+into\s+\w+\s*\(|create\s+table\s)"
)
_VALUE = r"""\?\d*|%s|%\(\w+\)s|[:$@]\w+|'[^']*'|[\w."`]+"""
_CONDITION = re.compile(
    rf"""
    \b(?:WHERE|AND|OR|HAVING)\s+\(*
    (?P<condition>
        [\w."`]+\s*(?P<operator><=|>=|<>|!=|=|<|>|\sI?LIKE\s|\sIS\s+NOT\s|\sIS\s)\s*(?:{_VALUE})
    )
    (?=\s*(?:$|[);])|\s+(?:AND|OR|ORDER|GROUP|HAVING|LIMIT|UNION|RETURNING|FOR)\b)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_DESCENDING = re.compile(r"\sDESC\b", re.IGNORECASE)
_TABLE = re.compile(r"\s*(CREATE|ALTER)\s", re.IGNORECASE)
_CONSTRAINT = re.compile(r"\sUNIQUE\b(?!\s*\()|(?<!IS)\sNOT NULL\b", re.IGNORECASE)


def is_sql(text: str) -> bool:
    return _STATEMENT.match(text) is not None


def changed_queries(text: str) -> Iterator[str]:
    """Each condition made always true, each boundary moved, each order reversed, each constraint dropped."""
    if not is_sql(text):
        return

    def replaced(span: tuple[int, int], new: str) -> str:
        return text[: span[0]] + new + text[span[1] :]

    for match in _CONDITION.finditer(text):
        yield replaced(match.span("condition"), f"({match['condition']} OR 1 = 1)")
        if match["operator"] in _BOUNDARIES:
            yield replaced(match.span("operator"), _BOUNDARIES[match["operator"]])
    for match in _DESCENDING.finditer(text):
        yield replaced(match.span(), " ASC")
    if _TABLE.match(text):
        for match in _CONSTRAINT.finditer(text):
            yield replaced(match.span(), "")
