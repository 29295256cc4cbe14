"""The names and formats by which a credential is recognised, where its origin does not tell."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

# Whatever is stored under one of these is a secret.
_SURE = (
    r"password|passwd|passphrase|(?<![a-z])(?<!^)pwd|_pass|secret|credentials?|connection_?string"
    r"|(?:api|access|secret|private|signing|encryption|auth|license|master|client|account)[_-]?key"
)
# Parsers have tokens and tables have keys, so under these the value must look the part too.
_LIKELY = r"tokens?|(?<![a-z])(?:keys?|pass|pat|auth|authorization|cookie|dsn|webhook|headers|sig)(?![a-z])"
_SUFFIX = r"(?:_?(?:base|hex|value|prod|dev|test|\d+))?"
NAME_ENDING = rf"(?:{_SURE}|{_LIKELY}|(?<![a-z])pwd){_SUFFIX}"
"""A pattern for the end of a credential's name. Match it without regard to case."""

_ENDS_SURE = re.compile(rf"(?:{_SURE}|^pwd){_SUFFIX}\Z", re.IGNORECASE)
_ENDS_LIKELY = re.compile(rf"(?:{_LIKELY}){_SUFFIX}\Z", re.IGNORECASE)
_MENTIONS = re.compile(rf"{_SURE}|(?:{_LIKELY})(?![a-z])", re.IGNORECASE)

PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)((?:(?!-----BEGIN|-----END).)*+)(?=-----END|\Z)",
    re.S,
)
KNOWN_FORMATS = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w*-]{0,200}[\d*])[\w*-]{16,}                                 # OpenAI, Anthropic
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
AFTER_A_LEAD = re.compile(
    rf"""(?P<url>://[\w.%+~{{}}-]{{0,100}}:)(?![{{$%<])[^\s/'"]{{1,200}}(?=@)
      | (?P<header>\b(?:Bearer|Basic|Token)\ )(?=[\w.+/=-]{{0,200}}[\d=])[\w.+/=-]{{16,}}
      | (?P<hook>hooks\.slack\.com/services/)[\w/]{{20,}}
      | (?P<query>[?&;]\w{{0,30}}?(?i:{NAME_ENDING})=)[\w.+/=~-][\w.+/=~%-]{{5,}}
    """,
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(://[^/:@\s]*):[^/\s]*@")

_SHORTEST_PASSWORD = 4
_SHORTEST_TOKEN = 12
# A shorter value is part of too many innocent strings to be searched for.
_SHORTEST_SEARCHED = 6
# Enough for `DATABASES["default"]["OPTIONS"]["password"]`.
_SETTINGS_DEPTH = 3


def is_credential(name: str, value: str) -> bool:
    """Whether code that stores this value under this name holds a credential."""
    if _ENDS_SURE.search(name):
        return len(value) >= _SHORTEST_PASSWORD
    looks_the_part = len(value) >= _SHORTEST_TOKEN and " " not in value and not _is_words(value)
    return looks_the_part and bool(_ENDS_LIKELY.search(name))


def harmless_part(name: str, value: str) -> str | None:
    """An environment variable without its credential; None if that is all of it.

    A variable costs a trial little to lose, so a mention anywhere in the name is enough.
    """
    bare = _URL_PASSWORD.sub(r"\1@", value)
    has_format = KNOWN_FORMATS.search(bare) or PRIVATE_KEY.search(bare) or bare.startswith("Bearer ")
    return None if _MENTIONS.search(name) or has_format else bare


def secrets_in(environ: Mapping[str, str], url: str | None) -> list[str]:
    """The credentials in an environment and in a URL, longest first."""
    values = [value.strip() for name, value in environ.items() if harmless_part(name, value) is None]
    if url:
        parts = urlsplit(url)
        values += [parts.password or "", unquote(parts.password or "")]
        values += [value for name, value in parse_qsl(parts.query) if _MENTIONS.search(name)]
    long_enough = {value for value in values if len(value) >= _SHORTEST_SEARCHED}
    return sorted(long_enough, key=lambda value: (-len(value), value))


def held_credentials(packages: Collection[str] = ()) -> frozenset[str]:
    """The credentials in the environment and in these packages' loaded modules."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
    values = secrets_in(os.environ, None)
    for module in modules:
        values += _named_credentials(getattr(module, "__dict__", {}), _SETTINGS_DEPTH)
    return frozenset(value for value in values if len(value) >= _SHORTEST_SEARCHED and not _is_words(value))


def credential_start(text: str, held: Collection[str], made_up: str = "") -> int:
    """Where the first of these values, or the first key in a known format, begins; else the text's length.

    A key that occurs in `made_up` is the test's own invention.
    """
    starts = [text.index(value) for value in held if value in text]
    keys = (*KNOWN_FORMATS.finditer(text), *PRIVATE_KEY.finditer(text))
    starts += [key.start() for key in keys if key[0] not in made_up]
    return min(starts, default=len(text))


def _named_credentials(namespace: Mapping[str, object], depth: int) -> Iterator[str]:
    # By type, since `isinstance` would wake lazy objects such as Django's settings.
    for name, value in list(namespace.items()):
        if type(value) is str and type(name) is str:
            if is_credential(name, value):
                yield value
        elif depth and type(value) is dict and name != "__builtins__":
            yield from _named_credentials(value, depth - 1)
        elif depth == _SETTINGS_DEPTH and issubclass(type(value), type):
            yield from _named_credentials(vars(value), 0)


def _is_words(value: str) -> bool:
    return re.fullmatch(r"[a-z_.-]+|[A-Z_]+", value) is not None
