"""Hides what looks like a credential in text that leaves the machine, or is written down."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping

MASK = "<masked>"

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)((?:(?!-----BEGIN|-----END).)*+)(?=-----END|\Z)",
    re.S,
)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{8,}={0,2}")
_KNOWN_SHAPES = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w-]{0,200}\d)[\w-]{20,}                                      # OpenAI, Anthropic
      | [sr]k_(?:live|test)_\w{16,} | whsec_\w{16,}                          # Stripe
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b                                          # AWS
      | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
      | xox[abeprs]-[\w-]{10,}                                               # Slack
      | AIza[\w-]{35} | ya29\.[\w-]{20,}                                     # Google
      | (?:hf|gsk|npm)_[A-Za-z0-9]{30,} | pypi-[\w-]{50,}
      | SG\.[\w-]{16,}\.[\w-]{16,}                                           # SendGrid
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}                                 # JSON web tokens
    )""",
    re.VERBOSE,
)
_AFTER_A_LEAD = re.compile(
    r"""(?P<url>://[\w.%+~{}-]{0,100}:)(?![{$%<])[^\s/'"]{1,200}(?=@)
      | (?P<header>\b(?:Bearer|Basic|Token)\ )(?=[\w.+/=-]{0,200}[\d=])[\w.+/=-]{16,}
      | (?P<hook>hooks\.slack\.com/services/)[\w/]{20,}
      | (?P<query>[?&;](?i:password|pwd|secret|api_?key|(?:access_)?token|sig|AccountKey)=)
        [\w.+/=~-][\w.+/=~%-]{5,}
    """,
    re.VERBOSE,
)
_SECRET_NAME = (
    r"(?P<name>password|passwd|passphrase|(?<![a-z])pwd|_pass|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|auth|license|master|client)[_-]?key)"
    r"(?:_?(?:base|hex|value|prod|dev|test|\d+))?"
)
_NAMED_VALUE = re.compile(
    rf"""{_SECRET_NAME}
    (?: ["']\]?\s{{0,40}}(?:[:,]|[=!]?=) | (?::[\w .|\[\]]{{1,40}})?\s{{0,40}}[=!]?= )
    \s{{0,40}}(?:\w{{0,20}}\(\s{{0,40}})?[rbu]{{0,2}}
    (?P<quote>"{{3}}|'{{3}}|["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n])++)(?=(?P=quote))""",
    re.VERBOSE | re.IGNORECASE,
)
_LISTED = re.compile(r"""[\w-]+["'],""")
_PLACEHOLDER = re.compile(r"\$?\{[\w.!]*\}|%\(\w+\)s")
_SHORTEST_PASSWORD = 4
_SHORTEST_TOKEN = 12
_ENDS_IN_SECRET_NAME = re.compile(rf"(?:{_SECRET_NAME}|_key)\Z", re.IGNORECASE)
# A shorter value is part of too many innocent strings.
_SHORTEST_HELD = 6
# Enough for `DATABASES["default"]["OPTIONS"]["password"]`.
_SETTINGS_DEPTH = 3


def mask_secrets(text: str) -> str:
    """Every line keeps its number, and code stays code."""
    text = _PRIVATE_KEY.sub(lambda match: match[1] + _KEY_LINE.sub(MASK, match[2]), text)
    text = _KNOWN_SHAPES.sub(MASK, text)
    text = _AFTER_A_LEAD.sub(lambda match: match[match.lastgroup or 0] + MASK, text)
    return _NAMED_VALUE.sub(_mask_value, text)


def held_credentials(packages: Collection[str] = ()) -> frozenset[str]:
    """The values with a credential's name, in the environment and in these packages' loaded modules."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
    namespaces = [dict(os.environ), *(getattr(module, "__dict__", {}) for module in modules)]
    return frozenset(value for names in namespaces for value in _named_secrets(names, _SETTINGS_DEPTH))


def credential_start(text: str, held: Collection[str]) -> int:
    """Where the first of these values, or the first key in a known format, begins; else the text's length."""
    shapes = (_KNOWN_SHAPES.search(text), _PRIVATE_KEY.search(text))
    starts = [text.index(value) for value in held if value in text]
    return min([len(text), *starts, *(found.start() for found in shapes if found)])


def mask_held(text: str) -> str:
    """For what unconfined code has said, since that sees the keys in the environment."""
    for value in sorted(held_credentials(), key=len, reverse=True):
        text = text.replace(value, MASK)
    return mask_secrets(text)


def _named_secrets(namespace: Mapping[str, object], depth: int) -> Iterator[str]:
    # By type, since `isinstance` would wake lazy objects such as Django's settings.
    for name, value in list(namespace.items()):
        if type(value) is str and len(value) >= _SHORTEST_HELD and type(name) is str:
            if _ENDS_IN_SECRET_NAME.search(name) and not _is_words(value):
                yield value
        elif depth and type(value) is dict and name != "__builtins__":
            yield from _named_secrets(value, depth - 1)
        elif depth == _SETTINGS_DEPTH and issubclass(type(value), type):
            yield from _named_secrets(vars(value), 0)


def _mask_value(match: re.Match[str]) -> str:
    name, value = match["name"].lower(), match["value"]
    if _PLACEHOLDER.fullmatch(value) or (_LISTED.match(match[0]) and not _is_default(match)):
        is_secret = False
    elif name == "token":
        # Parsers have tokens too, and a test needs to see those.
        is_secret = len(value) >= _SHORTEST_TOKEN and " " not in value and not _is_words(value)
    else:
        is_secret = len(value) >= _SHORTEST_PASSWORD
    return match[0].removesuffix(value) + MASK if is_secret else match[0]


def _is_default(match: re.Match[str]) -> bool:
    """As in `os.getenv("DB_PASSWORD", "...")`, unlike `("password", "email")`."""
    before = match.string[max(match.start() - 80, 0) : match.start()]
    return re.search(r"""(?:get|getenv|setdefault|setenv|env|config)\(\s*["'][\w.-]*\Z""", before) is not None


def _is_words(value: str) -> bool:
    return re.fullmatch(r"[a-z_.-]+|[A-Z_]+", value) is not None
