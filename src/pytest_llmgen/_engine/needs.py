"""The line with which a model asks for definitions: `# need: Name, Class.method`."""

import re

_LINE = re.compile(r"^[ \t]*#[ \t]*need:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_MOST = 6


def needs_in(reply: str) -> tuple[str, ...]:
    parts = (part.strip(" `()\r") for line in _LINE.findall(reply) for part in line.split(","))
    return tuple(dict.fromkeys(filter(_NAME.fullmatch, parts)))[:_MOST]


def without_needs(reply: str) -> str:
    """Or the line would be kept as a comment of the test below it. A comment in words stays."""
    return _LINE.sub(lambda line: "" if needs_in(line[0]) else line[0], reply)
