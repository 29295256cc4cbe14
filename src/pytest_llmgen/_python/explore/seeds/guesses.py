"""Values for a parameter, going by its name alone. They serve where the project shows none of its own."""

import re

NUMBERS = ["3", "10", "0"]
ANY_TEXT = "'Hello world'"
_TEXTS = (
    ("email", "ada@example.com"),
    ("url|uri|link", "https://example.com/docs"),
    ("host|domain", "example.com"),
    ("date", "2024-01-31"),
    ("time(?!out)", "12:30:45"),
    ("indent|padding", "    "),
    ("version", "1.2.3"),
    ("currency", "USD"),
    ("country", "NL"),
    ("lang|locale", "en"),
    ("encoding", "utf-8"),
    ("sep|delim", ","),
    ("file|path", "notes.txt"),
    ("name|user|author|owner|member|customer|person|player", "Ada"),
    ("key|id|code|sku|tag|label", "abc"),
)
_NUMERIC_NAME = re.compile(
    r"^[nijkxy]$|count(?!r?y)|size|length|index|(?<!e)num|width|height|limit|amount|start|stop|step"
    r"|offset|idx|depth|level|^pos(?!t)|year|month|day|hour|minute|second|timeout|ttl|capacity|precision"
)
_PROSE_NAME = re.compile(r"^\w$|(^|_)(text|string|message|content|body|title|desc|line|sentence|value)")
# No plain value makes sense for a class.
_CODE_NAME = re.compile(r"(^|_)(cls|klass)$")
_PLURAL_NAME = re.compile(r"items|values|iterable|seq|list|rows|args|numbers")


def texts_for(name: str) -> list[str]:
    for pattern, text in _TEXTS:
        if re.search(rf"(^|_)({pattern})", name):
            return [repr(text)]
    return [ANY_TEXT, "'abc'", "'42'"]


def is_prose(name: str) -> bool:
    return _PROSE_NAME.search(name) is not None


def guesses_for(name: str) -> list[str]:
    if _CODE_NAME.search(name):
        return []
    if _NUMERIC_NAME.search(name):
        return NUMBERS
    if _PLURAL_NAME.search(name):
        return ["[3, 1, 2]", "['a', 'b']"]
    return [texts_for(name)[0], "3", "[3, 1, 2]", "{'a': 1}"]
