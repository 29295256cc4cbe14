"""Short, readable strings that match a regular expression.

Real ones are best, so the project's own texts are searched first. Otherwise one is spelt from the parsed
pattern. That ignores anchors and lookarounds, so each result is checked against the pattern itself.
"""

import functools
import itertools
import re
import string
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# In order of preference, so that samples look like words and numbers.
_ALPHABET = "abc1A -_.:" + string.printable
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_MAX_LENGTH = 80
_ALTERNATIVES = 32
_PASSAGES = 3
_LINES_PER_PASSAGE = 3


@functools.lru_cache(maxsize=256)
def passages_matching(pattern: str, flags: int, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Whole short texts; or for a pattern that works on lines, the lines from a match on."""

    def passages() -> Iterator[str]:
        for text in texts:
            if flags & re.MULTILINE:
                for match in compiled.finditer(text):
                    paragraph = text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n\n")[0]
                    yield "\n".join(paragraph.split("\n")[:_LINES_PER_PASSAGE])
            elif "\n" not in text:
                yield text

    try:
        compiled = re.compile(pattern, flags)
    except re.error:
        return ()
    short = (each for each in dict.fromkeys(passages()) if 0 < len(each) <= _MAX_LENGTH)
    return tuple(itertools.islice(filter(compiled.search, short), _PASSAGES))


@functools.lru_cache(maxsize=256)
def samples_matching(pattern: str, flags: int = 0, word: str = "abc") -> tuple[str, ...]:
    """One for each alternative of a `|`. `word` stands where the pattern takes any run of letters."""
    found = []
    for choice in range(_ALTERNATIVES if "|" in pattern else 1):
        try:
            sample = _Speller(choice, word).spell(_parser.parse(pattern, flags))
            if sample and len(sample) <= _MAX_LENGTH and re.search(pattern, sample, flags):
                found.append(sample)
        except (re.error, StopIteration, RecursionError):
            continue
    return tuple(dict.fromkeys(found))


class _Speller:
    def __init__(self, choice: int, word: str) -> None:
        self._choice, self._word = choice, word
        self._groups: dict[int, str] = {}

    def spell(self, items: Any) -> str:
        text = "".join(self._spell_item(str(kind), argument) for kind, argument in items)
        return text.replace(self._word * 2, self._word)  # one word fits `\w+\S+`

    def _spell_item(self, kind: str, argument: Any) -> str:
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
                alternatives = argument[1]
                return self.spell(alternatives[self._choice % len(alternatives)])
            case "SUBPATTERN":
                number, _, _, body = argument
                self._groups[number] = self.spell(body)
                return self._groups[number]
            case "GROUPREF":
                return self._groups.get(argument, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._spell_repeat(*argument)
        return ""

    def _spell_repeat(self, least: int, most: int, body: Any) -> str:
        once = self.spell(body)
        if once == "a" and 0 < least <= len(self._word) <= most:
            kind, members = body[0]
            if str(kind) != "IN" or all(_in_class(letter, members) for letter in self._word):
                return self._word
        return once * min(int(least), _MAX_LENGTH + 1)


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
