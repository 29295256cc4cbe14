"""Tells the gaps that a test can close from those that would only waste a request."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.fingerprint import underscored_words
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.guards import DeadCode, Guards
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.outline import Definition, Scope
from pytest_llmgen._python.source.records import Function

_INERT_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter"}
    | {"cache", "lru_cache", "contextmanager", "asynccontextmanager"}
)
"""Any other decorator may register its function somewhere."""
_INERT_BASES = frozenset({"object", "ABC", "abc", "metaclass", "ABCMeta"})
_NAME_PREFIX = re.compile(r"""["'](_\w*[^\W_]\w*)(?:["']\s*\+|%s|\{|["']\))""")
"""The start of a name that is put together at run time, as in `getattr(self, "_visit_" + kind)`."""
_BARE_PREFIX = re.compile(r"""attr\([^\n]*["']_(?:["']\s*\+|%s|\{)""")


class Reachability:
    def __init__(self, index: SourceIndex, exclusions: Sequence[str]) -> None:
        self._index = index
        self._guards = Guards(index, exclusions)

    def judge(self, function: Function, places: Collection[Place]) -> tuple[Collection[Place], str | None]:
        """The places that a test can reach. If there is none: all of them, and the reason."""
        definition = self._index.definition(function)
        dead = self._guards.dead_code(function.path)
        reason = (
            dead.import_failure
            or dead.lines.get(function.first_line)
            or _stub(definition)
            or self._unimportable(function)
            or self._unused(function, definition)
        )
        if reason or not (dead.lines or dead.forced):
            return places, reason
        reasons = {place: _ruled_out(place, dead) for place in places}
        reachable = [place for place, why in reasons.items() if why is None]
        return (reachable, None) if reachable else (places, next(iter(reasons.values()), None))

    def _unimportable(self, function: Function) -> str | None:
        if all(part.isidentifier() for part in function.module.split(".")):
            return None
        return "is in a file whose name cannot be imported"

    def _unused(self, function: Function, definition: Definition) -> str | None:
        outermost = definition.scopes[0] if definition.scopes else None
        is_plain = outermost and not outermost.decorated and not _has_bases(outermost)
        if outermost and is_plain and self._is_unmentioned(outermost.name, function.path):
            return f"belongs to {outermost.name}, which is private and which nothing refers to"
        if function.kind == "nested":
            return None
        if any(name.rpartition(".")[2] not in _INERT_DECORATORS for name in definition.decorators):
            return None
        if definition.scopes:
            owner = definition.scopes[-1]
            if definition.name.startswith("__"):
                if self._mentions[f"_{owner.name.lstrip('_')}{definition.name}"]:
                    return None
            elif owner.decorated or _has_bases(owner) or definition.name.endswith("_"):
                return None  # a library may call it as a hook, as IPython does `_repr_html_`
        if self._is_unmentioned(definition.name, function.path):
            return "is private, and nothing refers to it"
        return None

    def _is_unmentioned(self, name: str, path: str) -> bool:
        return (
            is_private(name)
            and self._mentions[name] == 1
            and not name.startswith(self._prefixes)
            and not _BARE_PREFIX.search(self._index.text(path))
        )

    @cached_property
    def _mentions(self) -> Counter[str]:
        """Comments count too: in doubt, a function is worth a try."""
        mentions: Counter[str] = Counter()
        for path in self._index.files:
            mentions.update(underscored_words(self._index.text(path)))
        return mentions

    @cached_property
    def _prefixes(self) -> tuple[str, ...]:
        texts = map(self._index.text, self._index.files)
        return tuple({prefix for text in texts for prefix in _NAME_PREFIX.findall(text)})


def _has_bases(scope: Scope) -> bool:
    return not _INERT_BASES.issuperset(re.findall(r"\w+", scope.bases or ""))


def _stub(definition: Definition) -> str | None:
    decorators = {name.rpartition(".")[2] for name in definition.decorators}
    if "overload" in decorators:
        return "is an overload's signature"
    if not definition.is_empty or not definition.scopes:
        return None
    if any(name.startswith("abstract") for name in decorators):
        return "is abstract"
    return "is a protocol's stub" if re.search(r"\bProtocol\b", definition.scopes[-1].bases or "") else None


def _ruled_out(place: Place, dead: DeadCode) -> str | None:
    if place.line in dead.lines or place.destination is None:
        return dead.lines.get(place.line)
    if place.line in dead.forced:
        body, reason = dead.forced[place.line]
        if place.line not in body and place.destination not in body:
            return reason
    return dead.lines.get(place.destination)
