"""The APIs that a text names, and the ways in which an API can be named. A link is where the two meet.

A mention is a dotted name with imports and aliases resolved, a name that can only be code (`gen_batches`,
`KMeans`), or a plain word that is called or quoted as code, which is written `word()`.
"""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Iterator

# What people write without showing the import.
_USUAL_ALIASES = {
    "F": "torch.nn.functional",
    "jnp": "jax.numpy",
    "lgb": "lightgbm",
    "mpl": "matplotlib",
    "np": "numpy",
    "nx": "networkx",
    "pd": "pandas",
    "pl": "polars",
    "plt": "matplotlib.pyplot",
    "sa": "sqlalchemy",
    "sns": "seaborn",
    "tf": "tensorflow",
    "xgb": "xgboost",
    "xr": "xarray",
}
# Too many libraries have one of these for the word alone to say which is meant.
_COMMON_WORDS = frozenset(
    """add append apply build call check clear clone close compile config connect convert copy count create
    data decode delete describe dump dumps encode error execute export fetch find fit forward get index info
    init insert item items join keys list load loads log main make match mean merge model name new parse plot
    pop post predict process put read remove render replace reset result run sample save scale score search
    send setup shape show shuffle size sort split start step stop test train transform update validate value
    values write""".split()  # noqa: SIM905
).union(dir(builtins), keyword.kwlist)
_TITLE_WEIGHT = 10
_LONGEST_NAME = 8

_WORD = r"[^\W\d]\w{0,99}+"
_DOTTED = rf"{_WORD}(?:\.{_WORD}){{0,{_LONGEST_NAME}}}+"
_ARGUMENTS = r"\((?:[^()]|\([^()]{0,200}+\)){0,300}+\)"
_NAME = re.compile(rf"(?<![\w./\\@-])(?P<name>{_DOTTED})(?=(?:{_ARGUMENTS}\.(?P<method>{_WORD}))?)")
_IMPORT = re.compile(
    rf"\b(?:from[ \t]+(?P<module>{_DOTTED})[ \t]+)?import[ \t]+"
    r"(?P<names>\([\w\s,.>]{0,2000}+\)|\*|[\w., \t]{1,500}+)"
)
_IMPORTED = re.compile(rf"[\s(.>]*+(?P<name>{_DOTTED})(?:\s+as\s+(?P<alias>{_WORD}))?")
_ASSIGNMENT = re.compile(rf"(?<![\w.])(?P<variable>{_WORD})[ \t]?=[ \t]?(?P<maker>{_DOTTED})\(")


def mentions(title: str, text: str) -> Counter[str]:
    """With how much each is dwelt on."""
    scope = _Scope(text)
    found = Counter(scope.mentions(text))
    found.update(scope.imported)
    found.update(dict.fromkeys(scope.mentions(title), _TITLE_WEIGHT))
    return found


def spellings(name: str, *, method: bool) -> Iterator[str]:
    """The mentions that mean this dotted name."""
    parts = name.split(".")
    yield from (".".join(parts[start:]) for start in range(len(parts) - 1))
    if bare := _bare(parts[-1], as_code=not method):
        yield bare


def _bare(word: str, *, as_code: bool) -> str | None:
    if word in _COMMON_WORDS or word.startswith("__") or len(word) < 3:
        return None
    if "_" in word or not word[1:].islower() or not word.isalpha():
        return word
    return f"{word}()" if as_code else None


class _Scope:
    """What the names in one text stand for. Snippets are rarely valid Python, so they are not parsed."""

    def __init__(self, text: str) -> None:
        self._meanings = dict(_USUAL_ALIASES)
        self._starred: list[str] = []
        self.imported: list[str] = []
        for statement in _IMPORT.finditer(text):
            self._import(statement["module"], statement["names"])
        self._instances: dict[str, str] = {}
        for assignment in _ASSIGNMENT.finditer(text):
            maker = self._resolve(assignment["maker"])
            if maker.rpartition(".")[2][0].isupper():
                self._instances[assignment["variable"]] = maker

    def _import(self, module: str | None, names: str) -> None:
        if module and names == "*" and len(self._starred) < _LONGEST_NAME:
            self._starred.append(module)
        for item in filter(None, map(_IMPORTED.match, names.split(","))):
            if module:
                self.imported.append(f"{module}.{item['name']}")
                self._meanings[item["alias"] or item["name"]] = self.imported[-1]
            elif item["alias"]:
                self._meanings[item["alias"]] = item["name"]

    def _resolve(self, name: str) -> str:
        head, dot, rest = name.partition(".")
        return self._meanings.get(head, head) + dot + rest

    def mentions(self, text: str) -> Iterator[str]:
        for match in _NAME.finditer(text):
            head, dot, rest = match["name"].partition(".")
            after = text[match.end() : match.end() + 1]
            as_code = after == "(" or (after == "`" and text[match.start() - 1 : match.start()] == "`")
            if not dot and not as_code and not _bare(head, as_code=False):
                continue
            name = f"{self._instances[head]}.{rest}" if dot and head in self._instances else match["name"]
            parts = (self._resolve(name) if name == match["name"] else name).split(".")
            parts += [match["method"]] if match["method"] else []
            # `pkg.Class.method` mentions the class too.
            yield from (".".join(parts[:end]) for end in range(2, len(parts) + 1))
            if head not in self._meanings and head not in self._instances:
                yield from filter(None, [_bare(head, as_code=as_code or (bool(dot) and head[0].isupper()))])
                if as_code:
                    yield from (f"{module}.{match['name']}" for module in self._starred)
            if dot and head not in self._meanings and parts[0] == head and "_" in parts[-1].strip("_"):
                # A method of an object whose class the text doesn't show.
                yield parts[-1]
