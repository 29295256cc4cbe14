"""Small pieces of text for people."""

import re
import unicodedata
from urllib.parse import quote

from pytest_llmgen._core.records import Usage

# Controls, invisible formatting (such as a change of direction), surrogates and Unicode's line breaks.
_UNPRINTABLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def printable(text: str) -> str:
    """Safe for a terminal: what could move its cursor or recolour it is shown as an escape."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if char not in "\n\t" and unicodedata.category(char) in _UNPRINTABLE else char
        for char in text
    )


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def web_address(link: str | None) -> str | None:
    """Fit to be a link's destination; None for anything but a web page, such as `javascript:`."""
    if link and re.match(r"https?://\w", link, re.IGNORECASE):
        return quote(link, safe="%/:?#@!$&*+,;=", errors="replace")
    return None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percentage(share: float) -> str:
    """Rounding never turns nearly all into all, or a little into nothing."""
    return f"{min(max(share, 0.1), 99.9) if 0 < share < 100 else share:.1f}%"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def spending(usage: Usage) -> str:
    return f"{counted(usage.requests, 'request')}, {counted(usage.tokens, 'token')}, {dollars(usage.cost)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
