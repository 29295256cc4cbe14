"""Hides what looks like a credential in text that leaves the machine."""

import re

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


def mask_secrets(text: str) -> str:
    """Every line keeps its number, and code stays code."""
    text = _PRIVATE_KEY.sub(lambda match: match[1] + _KEY_LINE.sub(MASK, match[2]), text)
    text = _KNOWN_SHAPES.sub(MASK, text)
    text = _AFTER_A_LEAD.sub(lambda match: match[match.lastgroup or 0] + MASK, text)
    return _NAMED_VALUE.sub(_mask_value, text)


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
