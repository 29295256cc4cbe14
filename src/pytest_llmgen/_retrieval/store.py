"""The index on disk: one SQLite file, so that every change happens whole or not at all."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_llmgen._core.files import ignored_folder
from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval.records import DEFAULT_EMBEDDING_MODEL, Document, RetrievalError

FORMAT = 1
FILE_NAME = "index.sqlite3"
DOCUMENT_COLUMNS = "key, title, text, link, licence, api, revision"

_EXTRA = ("bs4", "faiss", "httpx", "sentence_transformers", "tqdm")
_BUSY_SECONDS = 120
_SCHEMA = """
create table embedding (model text not null);
create table collections (
    id integer primary key, kind text not null, name text not null, cursor text not null default '',
    unique (kind, name));
create table documents (
    id integer primary key autoincrement,
    collection integer not null references collections on delete cascade,
    linked integer not null default 1, embedded integer not null default 0,
    key text not null, title text not null, link text, licence text, api text, revision text not null,
    text text not null, unique (collection, key));
create index pages on documents (api) where api is not null;
create index progress on documents (collection, linked, embedded);
create table names (
    name text not null, api text not null, word text not null, method integer not null,
    collection integer not null references collections on delete cascade,
    primary key (name, collection)) without rowid;
create index aliases on names (api);
create index words on names (word);
create table mentions (
    document integer not null references documents on delete cascade, name text not null,
    weight integer not null, primary key (document, name)) without rowid;
create index mentioned on mentions (name);
create table passages (
    id integer primary key, document integer not null references documents on delete cascade,
    position integer not null, code integer not null, digest blob not null, text text not null,
    unique (document, position));
create table vectors (digest blob primary key, vector blob not null);
create table fetched (
    kind text not null, name text not null, key text not null, document text not null,
    primary key (kind, name, key));
create table fetches (kind text not null, name text not null, cursor text not null, primary key (kind, name))
"""


@dataclass(frozen=True)
class Collection:
    kind: DocumentKind
    name: str
    documents: int
    left_out: int
    """They mention no known API. They are kept, since indexing more docs may link them."""
    embedded: int


def require_extra() -> None:
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise RetrievalError(
            f"retrieval needs the rag extra ({missing[0]} is missing): pip install 'pytest-llmgen[rag]'"
        )


def marks(values: Sequence[object]) -> str:
    """Placeholders for an SQL `in`."""
    return f"({', '.join('?' * len(values))})"


class Store:
    def __init__(self, cache: Path, model: str | None = None, *, create: bool = False) -> None:
        """`model` is the one that the user asked for, if any."""
        self.cache, self.path = cache, cache / FILE_NAME
        if not create and not self.path.is_file():
            raise RetrievalError(f"there is no index in {cache}; make one with `llmgen index docs PACKAGE`")
        with self._explained():
            if create:
                ignored_folder(cache)
            self._db = sqlite3.connect(
                self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self.run("pragma foreign_keys = on")
            self._check(model)
        except BaseException:
            self.close()
            raise

    def _check(self, model: str | None) -> None:
        if not self.run("select 1 from sqlite_master"):
            self._create(model or DEFAULT_EMBEDDING_MODEL)
        [(found,)] = self.run("pragma user_version")
        if found != FORMAT:
            raise RetrievalError(
                f"{self.path} has format {found}, and this version of pytest-llmgen reads format {FORMAT}. "
                "Delete the file and index again."
            )
        if model and model != self.model:
            raise RetrievalError(
                f"the index was made for the embedding model {self.model}, not {model}. "
                f"To change that, run `llmgen index embed --embedding-model={model} --replace`."
            )

    def _create(self, model: str) -> None:
        with self.transaction():
            # Another process may have come first.
            if not self.run("select 1 from sqlite_master"):
                for statement in _SCHEMA.split(";"):
                    self.run(statement)
                self.run("insert into embedding values (?)", model)
                self.run(f"pragma user_version = {FORMAT}")

    def close(self) -> None:
        self._db.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(statement, values).fetchall()

    def run_each(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._explained():
            self._db.executemany(statement, rows)

    def batches(self, statement: str, *values: object, size: int = 4096) -> Iterator[list[Any]]:
        with self._explained():
            rows = self._db.execute(statement, values)
            yield from iter(lambda: rows.fetchmany(size), [])

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("begin immediate")
            yield

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise RetrievalError(f"cannot use the index {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise RetrievalError(f"{self.path} is damaged ({error}). Delete it and index again.") from error

    @property
    def model(self) -> str:
        return str(self.run("select model from embedding")[0][0])

    def change_model(self, model: str) -> None:
        with self.transaction():
            self.run("update embedding set model = ?", model)
            self.run("update documents set embedded = 0 where embedded")
            self.run("delete from passages")
            self.run("delete from vectors")

    def collections(self) -> list[Collection]:
        rows = self.run(
            """select kind, name, total(linked), total(not linked), total(linked and embedded)
            from collections left join documents on collection = collections.id
            group by kind, name order by kind, name"""
        )
        return [Collection(kind, name, *map(int, counts)) for kind, name, *counts in rows]

    def unfinished(self) -> dict[tuple[DocumentKind, str], int]:
        """How many documents each interrupted fetch has set aside."""
        rows = self.run("select kind, name, count(*) from fetched group by kind, name order by kind, name")
        return {(kind, name): count for kind, name, count in rows}

    def document(self, number: int) -> tuple[DocumentKind, Document] | None:
        rows = self.run(
            f"""select kind, {DOCUMENT_COLUMNS} from documents
            join collections on collection = collections.id where documents.id = ?""",
            number,
        )
        return (rows[0][0], Document(*rows[0][1:])) if rows else None

    def unembedded(self, kinds: Sequence[DocumentKind]) -> list[int]:
        rows = self.run(
            f"""select documents.id from collections join documents on collection = collections.id
            where kind in {marks(kinds)} and linked = 1 and embedded = 0 order by documents.id""",
            *kinds,
        )
        return [number for (number,) in rows]
