"""Long lines of our own tests, broken to the length that the project asks for."""

import re
from pathlib import Path

_USUAL_LENGTH = 100
# Below this, a setting is more likely a mistake than a wish.
_SHORTEST_LENGTH = 40
# A pom.xml may hold the rules itself, or name their file anywhere.
_CHECKSTYLE_FILES = (
    "pom.xml",
    "checkstyle.xml",
    "config/checkstyle/checkstyle.xml",
    "src/checkstyle/checkstyle.xml",
)
_NAMED_FILE = re.compile(r">\s*(?:\$\{[\w.]*(?:dir|Directory)}/)?(\w[\w./-]*\.xml)\s*<")
_CHECKSTYLE = re.compile(r'<module\s+name="LineLength"\s*(?:/>|>(.*?)</module>)', re.DOTALL)
_CHECKSTYLE_DEFAULT = 80
_CONTINUATION = " " * 8
_DEEPEST = 2
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])+\'|//.*|/\*.*?\*/|\(\)|[(){}]|, |(?<= )(?:=|->) ')


def line_length(root: Path, module: Path) -> int:
    """From Checkstyle's rules or an `.editorconfig`. The nearest to the module counts."""
    for folder in (each for each in (module, *module.parents) if each.is_relative_to(root)):
        if length := _from_checkstyle(folder) or _from_editorconfig(folder):
            return max(length, _SHORTEST_LENGTH)
    return _USUAL_LENGTH


def wrapped(code: str, width: int) -> str:
    """A line with no place to break, such as one long string, stays as it is."""
    if '"""' in code:
        return code
    return "\n".join(part for line in code.split("\n") for part in _broken(line, width))


def _broken(line: str, width: int) -> list[str]:
    """Each break is as far out as possible, and of those as late as possible. One further in is indented."""
    margin = line[: len(line) - len(line.lstrip())]
    places, lines = _places(line), []
    start, indentation = 0, ""
    depths: list[int] = []
    while len(indentation + line[start:]) > width:
        fitting = [
            (depth, -at)
            for depth, at in places
            if at > start + len(_CONTINUATION) and len(indentation + line[start:at].rstrip()) <= width
        ]
        if not fitting:
            break
        depth, at = min(fitting)[0], -min(fitting)[1]
        lines.append(indentation + line[start:at].rstrip())
        depths = [*(each for each in depths if each < depth), depth]
        start, indentation = at, margin + _CONTINUATION * min(len(depths), _DEEPEST)
    return [*lines, indentation + line[start:]]


def _places(line: str) -> list[tuple[int, int]]:
    """Where it may be broken, each with its depth in brackets."""
    depth, places = 0, []
    for token in _TOKEN.finditer(line):
        if token[0] in ("(", "{"):
            depth += 1
        elif token[0] in (")", "}"):
            depth -= 1
        is_call = token[0] == "(" and line[: token.start()][-1:].isalnum()
        if is_call or token[0] in ("{", ", ", "= ", "-> "):
            # A lambda's arrow stays with its body where it can.
            places.append((depth + (token[0] == "-> "), token.end()))
    return places


def _from_checkstyle(folder: Path) -> int | None:
    for name in (*_NAMED_FILE.findall(_text(folder / "pom.xml")), *_CHECKSTYLE_FILES):
        rules = re.sub(r"(?s)<!--.*?-->", "", _text(folder / name))
        if module := _CHECKSTYLE.search(rules):
            most = re.search(r'name="max"\s+value="(\d+)"', module[1] or "")
            return int(most[1]) if most else _CHECKSTYLE_DEFAULT
    return None


def _from_editorconfig(folder: Path) -> int | None:
    """A later section overrides an earlier one."""
    length, applies = None, False
    for line in _text(folder / ".editorconfig").splitlines():
        if section := re.fullmatch(r"\s*\[(.*)]\s*", line):
            applies = section[1] in ("*", "**") or bool(re.search(r"[.{,]java\b", section[1]))
        elif applies and (setting := re.fullmatch(r"\s*max_line_length\s*=\s*(\w+)\s*", line)):
            length = int(setting[1]) if setting[1].isdecimal() else None
    return length


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
