"""Made-up contents for private files.

No trial sees what a private file really holds, so no value, message or encoding can carry it out. The project
must still start, so a decoy has the layout of its file, and keeps the words that are public anyway: the names
and choices that tracked code spells out. Each variation gets other words of another length. So a result that
derives from a decoy differs between two trials, and is not recorded.
"""

import ast
import os
import random
import re
import sys
import zoneinfo
from collections.abc import Collection
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pytest_llmgen._core.secrets.credentials import is_credential
from pytest_llmgen._core.secrets.files import PrivateFiles

# A backslash escape or a %-code stays as it is, or the file would no longer parse.
_WORD = re.compile(r"\\(?:u\w{4}|x\w\w|.)|%[0-9A-F]{2}|(?P<word>\w+(?:[.+/-]\w+)*)")
_NAME_AT_LINE_START = re.compile(r"[ \t]*(?:export[ \t]+)?(?P<name>[A-Z][A-Z0-9_]*)[ \t]*=(?![=\s]*\Z)")
_AFTER_A_NAME = re.compile(r"""["']?[ \t]*[:=]|\]\s*\Z""")
_TEST_FILE = re.compile(r"test_|.*_test\.py|.*_generated\.py")
_QUOTED = re.compile(r"""(["'])([\w.+/-]+)\1""")
# Words that choose between a few known things, and so are no one's secret.
_SWITCHES = frozenset(
    "0 1 true false yes no on off none null export localhost 127.0.0.1 0.0.0.0 memory utf-8 "  # noqa: SIM905
    "debug info warning error critical hs256 rs256".split()
)
# Keys of these lengths are refused at any other.
_KEY_LENGTHS = (16, 24, 32, 36, 64)
# A multiple of four keeps hexadecimal and base64 valid.
_PADDING = 4
# A number in Python code is mostly a size or a code. From this on, it may be a PIN or an account.
_SMALLEST_PRIVATE_NUMBER = 1000


class Decoys:
    def __init__(
        self, root: Path, private: PrivateFiles, variation: int, kept_names: Collection[str]
    ) -> None:
        """The values of `kept_names` stay as they are: the user says that the tests need them."""
        self._root, self._private = root, private
        self._variation, self._kept_names = variation, kept_names
        self._made_up: dict[str, str] = {}

    def text(self, text: str) -> str:
        """For a file of any format."""
        return "".join(map(self._line, text.splitlines(keepends=True)))

    def value(self, name: str, value: str) -> str:
        """For one setting."""
        if name in self._kept_names:
            return value
        # A weak password may be a word that the code happens to use.
        trusting = not is_credential(name, value)
        return _WORD.sub(lambda match: self._word(match, trusting=trusting), value)

    def module(self, source: bytes) -> ast.Module:
        """For Python source. Only literals change."""
        tree = ast.parse(source)
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        names |= {getattr(node, "name", "") for node in ast.walk(tree)}
        for parent in ast.walk(tree):
            name = _name_given_by(parent)
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, ast.Constant) and node.value not in names:
                    node.value = self._literal(name, node.value, parent)
        return tree

    def _literal(self, name: str, value: Any, parent: ast.AST) -> Any:
        if isinstance(parent, ast.Subscript):  # a key that other code looks up
            return value
        if type(value) is str:
            return self.value(name, value)
        if type(value) is bytes:
            return self.value(name, value.decode("latin-1")).encode("latin-1")
        if type(value) is int and value >= _SMALLEST_PRIVATE_NUMBER:
            return int(self.value(name, str(value)))
        return value

    def _line(self, line: str) -> str:
        if setting := _NAME_AT_LINE_START.match(line):
            return setting[0] + self.value(setting["name"], line[setting.end() :])
        return _WORD.sub(lambda match: self._word(match, trusting=True), line)

    def _word(self, match: re.Match[str], *, trusting: bool) -> str:
        word, line = match["word"], match.string
        if word is None or line.startswith("://", match.end()) or line.endswith("${", 0, match.start()):
            return match[0]
        if trusting and self._is_public(word, is_name=bool(_AFTER_A_NAME.match(line, match.end()))):
            return word
        if word not in self._made_up:
            keeps_length = len(word) in _KEY_LENGTHS or line.startswith("=", match.end())
            self._made_up[word] = self._make_up(word, keeps_length=keeps_length)
        return self._made_up[word]

    def _make_up(self, word: str, *, keeps_length: bool) -> str:
        """Only the length and the punctuation come from `word`."""
        letters = random.Random(f"{self._variation} {len(self._made_up)}")
        is_second = self._variation % 2

        def digits(run: re.Match[str]) -> str:
            """Ones and twos make a valid port, date, time and address."""
            return (("12" if is_second else "1") * len(run[0]))[-len(run[0]) :]

        def letter(old: re.Match[str]) -> str:
            return letters.choice("ABCDEF" if old[0].isupper() else "abcdef")

        made_up = re.sub(r"\d+", digits, word)
        if re.fullmatch(r"[\d.+TZ-]+", word) and word[0].isdigit():
            return made_up
        padding = "f" * _PADDING if is_second and not keeps_length else ""
        return re.sub(r"[^\W\d_]", letter, made_up) + padding

    def _is_public(self, word: str, *, is_name: bool) -> bool:
        if word.lower() in _SWITCHES or word in self._literals:
            return True
        if is_name and self._identifiers.issuperset(re.findall(r"[^\W_]+", word.lower())):
            return True
        return _is_a_time_zone(word) or _is_an_import_path(word)

    @cached_property
    def _literals(self) -> frozenset[str]:
        """What tracked code has in quotes, and what the project's `.env.example` suggests."""
        code, templates = self._public_texts
        words = {match["word"] for match in _WORD.finditer(templates)}
        return frozenset(words | {match[2] for match in _QUOTED.finditer(code)})

    @cached_property
    def _identifiers(self) -> frozenset[str]:
        return frozenset(re.findall(r"[^\W_]+", "\n".join(self._public_texts).lower()))

    @cached_property
    def _public_texts(self) -> tuple[str, str]:
        code: list[str] = []
        templates: list[str] = []
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = [name for name in subfolders if self._may_hold_code(Path(folder, name))]
            for path in (Path(folder, name) for name in names if name.endswith(".py") or ".env" in name):
                # A secret that has found its way into a test is no more public for that.
                if path not in self._private and os.access(path, os.R_OK) and not _TEST_FILE.match(path.name):
                    text = path.read_text("utf-8", errors="replace")
                    (code if path.suffix == ".py" else templates).append(text)
        return "\n".join(code), "\n".join(templates)

    def _may_hold_code(self, folder: Path) -> bool:
        is_foreign = folder.name.startswith(".") or folder.name in ("node_modules", "site-packages")
        return not is_foreign and folder not in self._private


def _name_given_by(parent: ast.AST) -> str:
    match parent:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def _is_a_time_zone(word: str) -> bool:
    return word[0].isupper() and any(os.path.isfile(f"{folder}/{word}") for folder in zoneinfo.TZPATH)


def _is_an_import_path(word: str) -> bool:
    """Such as `django.db.backends.sqlite3`."""
    package, _, rest = word.partition(".")
    spec = PathFinder.find_spec(package, sys.path) if rest and package.isidentifier() else None
    folders = spec.submodule_search_locations if spec else None
    return bool(folders and PathFinder.find_spec(rest.partition(".")[0], list(folders)))
