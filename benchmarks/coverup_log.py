"""Reads the log of a CoverUp run: the model's replies, and the tests that CoverUp kept.

Each entry opens with `---- TIME FILE:FIRST-LAST ----`. Below it stands a request or a response as JSON, or a
remark such as `Saved as FILE`.
"""

import ast
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

_HEADING = re.compile(r"^---- \d{4}-\d\d-\d\dT[\d:]+ (.+) ----$", re.MULTILINE)
_SEGMENT = re.compile(r"(?P<file>.+\.py):(?P<first>\d+)-(?P<last>\d+)")
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Log:
    replies: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """In the order of their arrival, by `module:Class.method`, `module:Class` or `module:`."""
    kept: list[str] = field(default_factory=list)
    """Paths from the log's folder."""


def read_log(file: Path, project: Path) -> Log:
    """`project` holds the source that the log's line numbers refer to."""
    log = Log()
    _, *parts = _HEADING.split(file.read_text("utf-8-sig"))
    for heading, body in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if not (segment := _SEGMENT.fullmatch(heading)):
            continue
        if body.startswith("Saved as "):
            log.kept.append(body.removeprefix("Saved as "))
        elif text := _reply_in(body):
            target = _target(project, segment["file"], int(segment["first"]), int(segment["last"]))
            log.replies[target].append(text)
    return log


def _reply_in(body: str) -> str | None:
    """None for a request, a remark, and a response that only calls CoverUp's `get_info` tool."""
    try:
        entry = json.loads(body)
    except ValueError:
        return None
    match entry:
        case {"choices": [{"message": {"content": str(text)} as message}, *_]}:
            return None if message.get("tool_calls") else text
    return None


def _target(project: Path, file: str, first: int, last: int) -> str:
    """The innermost definition that holds the lines."""
    names, node = [], ast.parse((project / file).read_bytes())
    while inner := next((each for each in _definitions(node) if _holds(each, first, last)), None):
        names.append(inner.name)
        node = inner
    # No request names a class without methods, so its replies go with the module's.
    if not any(isinstance(part, _FUNCTION) for part in ast.walk(node)):
        names = []
    module = ".".join(Path(file).with_suffix("").parts).removesuffix(".__init__")
    return f"{module}:{'.'.join(names)}"


def _definitions(node: ast.AST) -> list[_FUNCTION | ast.ClassDef]:
    """Those of one scope, also under an `if` or a `try`."""
    found = []
    for child in ast.iter_child_nodes(node):
        found += [child] if isinstance(child, _FUNCTION | ast.ClassDef) else _definitions(child)
    return found


def _holds(node: _FUNCTION | ast.ClassDef, first: int, last: int) -> bool:
    start = min(part.lineno for part in (node, *node.decorator_list))
    return start <= first and last <= (node.end_lineno or start)
