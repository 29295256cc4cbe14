"""Short, readable strings that match a regular expression."""

import functools
import re
import string
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# In order of preference, so that samples look like words and numbers.
_ALPHABET = "abc1A -_.:" + string.printable
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_MAX_LENGTH = 80
_ALTERNATIVES = 12


@functools.lru_cache(maxsize=256)
def samples_matching(pattern: str, flags: int = 0) -> tuple[str, ...]:
    """One for each alternative of a `|`."""
    samples = (_sample(pattern, flags, choice) for choice in range(_ALTERNATIVES if "|" in pattern else 1))
    return tuple(dict.fromkeys(filter(None, samples)))


def _sample(pattern: str, flags: int, choice: int) -> str | None:
    try:
        plain = _spell(_parser.parse(pattern, flags), {}, choice)
        samples = (re.sub("(text)+", "example", plain).replace(".aa", ".org"), plain)
        return next((s for s in samples if len(s) <= _MAX_LENGTH and re.search(pattern, s, flags)), None)
    except (re.error, StopIteration, RecursionError):
        return None


def _spell(items: Any, groups: dict[int, str], choice: int) -> str:
    return "".join(_spell_item(str(kind), argument, groups, choice) for kind, argument in items)


def _spell_item(kind: str, argument: Any, groups: dict[int, str], choice: int) -> str:
    match kind:
        case "LITERAL":
            return chr(argument)
        case "NOT_LITERAL":
            return next(letter for letter in _ALPHABET if ord(letter) != argument)
        case "ANY":
            return "a"
        case "IN":
            return next(letter for letter in _ALPHABET if _in_class(letter, argument))
        case "BRANCH":
            return _spell(argument[1][choice % len(argument[1])], groups, choice)
        case "SUBPATTERN":
            groups[argument[0]] = text = _spell(argument[3], groups, choice)
            return text
        case "GROUPREF":
            return groups.get(argument, "")
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = argument
            once = _spell(body, groups, choice)
            if once == "a" and least <= 1 and most > 4:
                return "text" if least else ""
            return once * min(int(least), _MAX_LENGTH + 1)
    return ""


def _in_class(letter: str, members: Any) -> bool:
    negated = found = False
    for kind, argument in members:
        match str(kind):
            case "NEGATE":
                negated = True
            case "LITERAL":
                found |= ord(letter) == argument
            case "RANGE":
                found |= argument[0] <= ord(letter) <= argument[1]
            case "CATEGORY":
                name = str(argument)
                found |= bool(re.match(_CATEGORIES[name.rpartition("_")[2]], letter)) != ("_NOT_" in name)
    return found != negated
