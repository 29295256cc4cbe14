"""Small pieces of text for people."""

import unicodedata

from pytest_llmgen._domain import Usage

# Controls, invisible formatting (such as a change of direction), surrogates and Unicode's line breaks.
_UNPRINTABLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def printable(text: str) -> str:
    """Safe for a terminal: what could move its cursor or recolour it is shown as an escape."""
    return "".join(
        ascii(char)[1:-1] if char not in "\n\t" and unicodedata.category(char) in _UNPRINTABLE else char
        for char in text
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def spending(usage: Usage) -> str:
    return f"{counted(usage.requests, 'request')}, {counted(usage.tokens, 'token')}, {dollars(usage.cost)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
