"""Joins the start that a model was given to what its server returned."""

import ast
import re

_FENCE = re.compile(r"^[ \t]*```[ \t]*(\w*).*$", re.MULTILINE)
_PROSE = re.compile(
    r"\s*(<think>|[A-Z][\w'`]*[,!]? (?!(if|for|and|or|in|is not) )[\w'`]+ [^\"\n=]*[.:!][ \t]*(\n|$))"
)
_TOP_LEVEL_CODE = re.compile(r"\n*(import \w|from [\w.]+ import |(async )?def \w|class \w|@\w|# )")


def whole_reply(start: str, returned: str) -> str:
    """A server returns the continuation alone, or the start with it, or ignores the start."""
    if not start or not returned.strip():
        return returned
    if returned.lstrip().startswith(start.strip()) or _begins_afresh(start, returned):
        return returned
    return start + returned


def _begins_afresh(start: str, returned: str) -> bool:
    if _PROSE.match(returned):
        return True
    if fence := _FENCE.search(returned):
        # A continuation's first fence closes the code, so it follows some and names no language.
        before = returned[: fence.start()].strip()
        if fence[1] or not before:
            return True
    return bool(_TOP_LEVEL_CODE.match(returned)) and not _is_whole_code(start)


def _is_whole_code(start: str) -> bool:
    try:
        ast.parse(_FENCE.split(start)[-1])
    except (SyntaxError, ValueError):
        return False
    return start.endswith("\n")
