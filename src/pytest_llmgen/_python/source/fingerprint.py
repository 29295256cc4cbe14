"""Reads code as a run of strings and other text, which is much faster than visiting its syntax tree."""

import hashlib
import re

_STRING_OR_COMMENT = re.compile(
    rb'''(#[^\n]*|"""[^"\\]*+(?:(?:\\.|"(?!""))[^"\\]*+)*+"""|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'''
    rb"""|'''[^'\\]*+(?:(?:\\.|'(?!''))[^'\\]*+)*+'''|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+')""",
    re.DOTALL,
)
_WRAPPING_COMMA = re.compile(rb",\n+(?=[)\]}])")
_NOT_IN_NAMES = bytes(byte for byte in range(128) if not chr(byte).isalnum() and chr(byte) != "_")
_SEPARATE_NAMES = bytes.maketrans(_NOT_IN_NAMES, b" " * len(_NOT_IN_NAMES))


def fingerprint(code: bytes, shape: bytes, docstring: bytes) -> str:
    """Hash a function, whatever its comments, spacing and quotes. `shape` stands in for its indentation."""
    parts = _STRING_OR_COMMENT.split(code)
    strings = []
    for position in range(1, len(parts), 2):
        part = parts[position]
        if part.startswith(b"#"):
            parts[position] = b""
        else:
            parts[position] = b'"'
            quotes = 3 if part.startswith((b'"""', b"'''")) else 1
            strings.append(part[quotes:-quotes].replace(b"\\'", b"'").replace(b'\\"', b'"'))
    plain = _WRAPPING_COMMA.sub(b"", b"".join(parts).translate(None, b" \t\f\\;")).replace(b"\n", b"")
    words = b"".join(docstring.strip(b"\"'").split())
    return hashlib.sha256(b"\0".join([plain, shape, words, *strings])).hexdigest()[:16]


def underscored_words(code: str) -> list[str]:
    """Every word that starts with an underscore, also in strings and comments."""
    spaced = b" " + code.encode().translate(_SEPARATE_NAMES)
    return b"".join(re.findall(rb" _[^ ]*", spaced)).decode().split()


def names_in(code: str) -> frozenset[str]:
    """The names that code may refer to: also those in f-strings, and strings such as `getattr` takes."""
    parts = _STRING_OR_COMMENT.split(code.encode())
    kept = parts[::2]
    for before, part in zip(parts[::2], parts[1::2], strict=False):
        is_formatted = before[-2:].lower().endswith((b"f", b"fr"))
        if not part.startswith(b"#") and (is_formatted or b" " not in part):
            kept.append(part)
    return frozenset(b" ".join(kept).translate(_SEPARATE_NAMES).decode().split())
