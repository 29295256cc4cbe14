"""Which documents are about which APIs. Links are made on demand, so sources can be indexed in any order."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval.mentions import spellings
from pytest_llmgen._retrieval.store import Store, marks

# A name that more APIs than this have, such as `fit_transform`, says nothing without its class or module.
_NAMESAKES = 3
# Stays below SQLite's limit on placeholders, also for a method that hundreds of classes inherit.
_MOST_NAMES = 2000


@dataclass(frozen=True)
class Alias:
    """One of the dotted names under which an API can be imported."""

    name: str
    api: str
    method: bool


@dataclass(frozen=True)
class Linked:
    document: int
    embedded: bool


def aliases(store: Store, names: Sequence[str]) -> list[str]:
    """These, and all other names of the same API."""
    rows = store.run(
        f"select name from names where api in (select api from names where name in {marks(names)})"
        " order by name limit ?",
        *names,
        _MOST_NAMES,
    )
    return list(dict.fromkeys([*names, *(name for (name,) in rows)]))


def complete(store: Store, name: str, project: Iterable[Alias]) -> list[str]:
    """The APIs whose dotted name is `name`, or else ends with it."""
    rows = store.run("select name, api from names where word = ?", name.rpartition(".")[2])
    indexed = {alias for alias, _ in rows}
    rows += [(alias.name, alias.api) for alias in project if alias.name not in indexed]
    exact = {api for alias, api in rows if alias == name}
    return sorted(exact or {api for alias, api in rows if alias.endswith(f".{name}")})


def class_of(store: Store, name: str) -> str | None:
    """The dotted name of a method's class."""
    owner = name.rpartition(".")[0]
    known = store.run("select method from names where name = ?", name)
    return owner if (known[0][0] if known else owner.rpartition(".")[2].lstrip("_")[:1].isupper()) else None


def own_page(store: Store, names: Sequence[str]) -> int | None:
    known = aliases(store, names)
    rows = store.run(
        f"select id from documents where api in {marks(known)} order by length(text) desc, key limit 1",
        *known,
    )
    return int(rows[0][0]) if rows else None


def linked(store: Store, names: Sequence[str], kind: DocumentKind, *, method: bool) -> list[Linked]:
    """The documents that mention the API, those that dwell on it first."""
    known = aliases(store, names)
    crowded = {word for word in {name.rpartition(".")[2] for name in known} if _is_crowded(store, word)}
    wanted = sorted({each for name in known for each in _spellings(name, method, crowded)})
    rows = store.run(
        f"""select documents.id, embedded from mentions
        cross join documents on document = documents.id cross join collections on collection = collections.id
        where mentions.name in {marks(wanted)} and kind = ?
        group by documents.id order by sum(weight) desc, collections.name, key""",
        *wanted,
        kind,
    )
    return [Linked(number, bool(embedded)) for number, embedded in rows]


def with_mentions(store: Store, mentions: Sequence[str]) -> set[int]:
    rows = store.run(f"select document from mentions where name in {marks(mentions)}", *mentions)
    return {number for (number,) in rows}


def relink(store: Store, project: Iterable[Alias]) -> None:
    """Leave out the issues and answers that mention no API of the project or of an indexed package."""
    indexed = [Alias(*row) for row in store.run("select name, api, method from names")]
    rows = store.run("select word from names group by word having count(distinct api) > ?", _NAMESAKES)
    crowded = {word for (word,) in rows}
    known = {each for alias in (*indexed, *project) for each in _spellings(alias.name, alias.method, crowded)}
    is_installed = cache(_is_installed)

    def is_api(name: str) -> bool:
        # Without any package's docs, all that is known of a library is that it is installed.
        return name in known or (not indexed and "." in name and is_installed(name.partition(".")[0]))

    found = {
        number
        for batch in store.batches("select document, name from mentions")
        for number, name in batch
        if is_api(name)
    }
    threads = store.run(
        """select documents.id, linked from collections join documents on collection = collections.id
        where kind != 'docs'"""
    )
    changed = [(number in found, number) for number, was in threads if bool(was) != (number in found)]
    store.run_each("update documents set linked = ? where id = ?", changed)


def _spellings(name: str, method: bool, crowded: set[str]) -> list[str]:
    return [each for each in spellings(name, method=method) if each.removesuffix("()") not in crowded]


def _is_crowded(store: Store, word: str) -> bool:
    return bool(store.run("select count(distinct api) > ? from names where word = ?", _NAMESAKES, word)[0][0])


def _is_installed(package: str) -> bool:
    try:
        return package not in sys.stdlib_module_names and find_spec(package) is not None
    except (ImportError, ValueError):
        return False
