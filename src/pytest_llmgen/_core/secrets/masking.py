"""Hides credentials in text that leaves the machine, or is written down."""

import re
from collections.abc import Iterable

from pytest_llmgen._core.secrets.credentials import (
    AFTER_A_LEAD,
    KNOWN_FORMATS,
    NAME_ENDING,
    PRIVATE_KEY,
    is_credential,
)

MASK = "<masked>"

_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{8,}={0,2}")
_NAMED_VALUE = re.compile(
    rf"""(?P<name>{NAME_ENDING})
    (?: ["']\]?\s{{0,40}}(?:[:,]|[=!]?=) | (?::[\w .|\[\]]{{1,40}})?\s{{0,40}}[=!]?= )
    \s{{0,40}}(?:\w{{0,20}}\(\s{{0,40}})?[rbu]{{0,2}}
    (?P<quote>"{{3}}|'{{3}}|["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n])++)(?=(?P=quote))""",
    re.VERBOSE | re.IGNORECASE,
)
_LISTED = re.compile(r"""[\w-]+["'],""")
_PLACEHOLDER = re.compile(r"\$?\{[\w.!]*\}|%\(\w+\)s")
# A server's message is not code that must stay readable, so any value in these places goes.
_IN_A_MESSAGE = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=Bearer )\S+|(?<=key=)[^&\s]+")
_LONGEST_MESSAGE = 300


def mask_secrets(text: str, made_up: str = "") -> str:
    """Every line keeps its number, and code stays code. What occurs in `made_up` is no secret."""

    def hidden(value: str) -> str:
        return value if value in made_up else MASK

    def after_lead(match: re.Match[str]) -> str:
        point = match[match.lastgroup or 0]
        return point + hidden(match[0].removeprefix(point))

    def named(match: re.Match[str]) -> str:
        value = match["value"]
        return match[0].removesuffix(value) + hidden(value) if _names_a_credential(match) else match[0]

    text = PRIVATE_KEY.sub(lambda key: key[1] + _KEY_LINE.sub(lambda line: hidden(line[0]), key[2]), text)
    text = KNOWN_FORMATS.sub(lambda key: hidden(key[0]), text)
    text = AFTER_A_LEAD.sub(after_lead, text)
    return _NAMED_VALUE.sub(named, text)


def redact(text: str, secrets: Iterable[str]) -> str:
    """A server's or library's words as one short line, without secrets or terminal control characters."""
    for secret in secrets:
        text = text.replace(secret, "***")
    text = text[: 10 * _LONGEST_MESSAGE]
    text = " ".join(_IN_A_MESSAGE.sub("***", KNOWN_FORMATS.sub("***", text)).split())
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."


def _names_a_credential(match: re.Match[str]) -> bool:
    if _PLACEHOLDER.fullmatch(match["value"]) or (_LISTED.match(match[0]) and not _is_default(match)):
        return False
    return is_credential(match["name"], match["value"])


def _is_default(match: re.Match[str]) -> bool:
    """As in `os.getenv("DB_PASSWORD", "...")`, unlike `("password", "email")`."""
    before = match.string[max(match.start() - 80, 0) : match.start()]
    return re.search(r"""(?:get|getenv|setdefault|setenv|env|config)\(\s*["'][\w.-]*\Z""", before) is not None
