"""Makes a server's or library's words safe to show."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Shorter values, such as "1" or "true", are ordinary words.
_SHORTEST_SECRET = 6
_SECRET_SHAPE = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=Bearer )\S+|(?<=key=)[^&\s]+|\bsk-[\w*-]{6,}")
_LONGEST_MESSAGE = 300


def secrets_in(environ: Mapping[str, str], url: str | None) -> list[str]:
    values = [value.strip() for name, value in environ.items() if _SECRET_NAME.search(name)]
    if url:
        parts = urlsplit(url)
        values += [parts.password or "", unquote(parts.password or "")]
        values += [value for name, value in parse_qsl(parts.query) if _SECRET_NAME.search(name)]
    long_enough = {value for value in values if len(value) >= _SHORTEST_SECRET}
    return sorted(long_enough, key=lambda value: (-len(value), value))


def redact(text: str, secrets: list[str]) -> str:
    """One short line, without secrets or terminal control characters."""
    for secret in secrets:
        text = text.replace(secret, "***")
    text = " ".join(_SECRET_SHAPE.sub("***", text[: 10 * _LONGEST_MESSAGE]).split())
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
