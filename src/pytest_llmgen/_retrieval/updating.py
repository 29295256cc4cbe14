"""Changes to the index. Each one lands whole, and leaves unchanged documents as they are."""

import dataclasses
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval.links import Alias, relink
from pytest_llmgen._retrieval.mentions import mentions
from pytest_llmgen._retrieval.records import Document
from pytest_llmgen._retrieval.store import DOCUMENT_COLUMNS, Store

Track = Callable[[Sequence[Document]], Iterable[Document]]
"""Shows the progress of a loop."""


@dataclass
class Change:
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0


class Update:
    """Of one collection. A fetch is set aside page by page, so that it can resume, and is published last."""

    def __init__(
        self, store: Store, kind: DocumentKind, name: str, project: Sequence[Alias] = (), track: Track = iter
    ) -> None:
        self._store, self._identity, self._project, self._track = store, (kind, name), project, track

    def replace(
        self,
        documents: Sequence[Document],
        aliases: Sequence[Alias] = (),
        keep_links: Collection[str] = (),
        about: Mapping[str, Collection[str]] | None = None,
    ) -> Change:
        """Other documents go, except those of `keep_links`: files that could not be read this time.

        `about` has, by key, what documents count as mentioning in place of what their texts do.
        """
        store = self._store
        with store.transaction():
            collection = self._collection()
            change = self._put(collection, documents)
            keys = {document.key for document in documents}
            rows = store.run("select id, key, link from documents where collection = ?", collection)
            gone = [(number,) for number, key, link in rows if key not in keys and link not in keep_links]
            store.run_each("delete from documents where id = ?", gone)
            for number, key, _ in rows:
                if about and key in about:
                    store.run("delete from mentions where document = ?", number)
                    store.run_each("insert into mentions values (?, ?, 1)", [(number, n) for n in about[key]])
            store.run("delete from names where collection = ?", collection)
            store.run_each(
                "insert or ignore into names values (?, ?, ?, ?, ?)",
                [(a.name, a.api, a.name.rpartition(".")[2], a.method, collection) for a in aliases],
            )
            relink(store, self._project)
        return dataclasses.replace(change, removed=len(gone))

    def add(self, documents: Sequence[Document]) -> Change:
        """Nothing goes, and no document is replaced by an earlier revision of itself."""
        with self._store.transaction():
            newer = [each for each in documents if each.revision >= (self.revision(each.key) or "")]
            change = self._put(self._collection(), newer)
            relink(self._store, self._project)
        return dataclasses.replace(change, unchanged=change.unchanged + len(documents) - len(newer))

    @property
    def cursor(self) -> str:
        """How far fetching has come, in the source's own terms."""
        for table in ("fetches", "collections"):
            if rows := self._store.run(f"select cursor from {table} where {_WHICH}", *self._identity):
                return str(rows[0][0])
        return ""

    def revision(self, key: str) -> str | None:
        """Of the copy that is already here."""
        rows = self._store.run(
            f"select document from fetched where {_WHICH} and key = ?", *self._identity, key
        )
        if rows:
            return Document(*json.loads(rows[0][0])).revision
        rows = self._store.run(
            f"""select revision from collections join documents on collection = collections.id
            where {_WHICH} and key = ?""",
            *self._identity,
            key,
        )
        return str(rows[0][0]) if rows else None

    def set_aside(self, documents: Sequence[Document], cursor: str) -> None:
        rows = [(*self._identity, each.key, json.dumps(dataclasses.astuple(each))) for each in documents]
        with self._store.transaction():
            self._store.run_each("insert or replace into fetched values (?, ?, ?, ?)", rows)
            self._store.run("insert or replace into fetches values (?, ?, ?)", *self._identity, cursor)

    def publish(self, licence: str | None = None) -> Change:
        """`licence` is for documents that have none."""
        store = self._store
        with store.transaction():
            collection = self._collection()
            rows = store.run(f"select document from fetched where {_WHICH} order by key", *self._identity)
            fetched = (Document(*json.loads(fields)) for (fields,) in rows)
            change = self._put(
                collection, [dataclasses.replace(d, licence=d.licence or licence) for d in fetched]
            )
            store.run("update collections set cursor = ? where id = ?", self.cursor, collection)
            self._delete_from("fetched", "fetches")
            relink(store, self._project)
        return change

    def remove(self) -> None:
        with self._store.transaction():
            self._delete_from("fetched", "fetches", "collections")
            self._store.run("delete from vectors where digest not in (select digest from passages)")
            relink(self._store, self._project)
        # Else the file would keep its size, and the removed text.
        self._store.run("vacuum")

    def _delete_from(self, *tables: str) -> None:
        for table in tables:
            self._store.run(f"delete from {table} where {_WHICH}", *self._identity)

    def _collection(self) -> int:
        self._store.run("insert or ignore into collections (kind, name) values (?, ?)", *self._identity)
        return int(self._store.run(f"select id from collections where {_WHICH}", *self._identity)[0][0])

    def _put(self, collection: int, documents: Sequence[Document]) -> Change:
        store, change = self._store, Change()
        for document in self._track(documents):
            rows = store.run(
                "select id, title, text from documents where collection = ? and key = ?",
                collection,
                document.key,
            )
            fields = tuple(vars(document).values())
            if rows and rows[0][1:] == (document.title, document.text):
                store.run(
                    "update documents set (link, licence, api, revision) = (?, ?, ?, ?) where id = ?",
                    *fields[3:],
                    rows[0][0],
                )
                change.unchanged += 1
                continue
            # Vectors are kept by their text, so those of its unchanged passages outlive it.
            store.run_each("delete from documents where id = ?", [row[:1] for row in rows])
            change.changed += bool(rows)
            change.new += not rows
            store.run(
                f"insert into documents (collection, {DOCUMENT_COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?)",
                collection,
                *fields,
            )
            [(number,)] = store.run("select last_insert_rowid()")
            found = mentions(document.title, document.text)
            store.run_each(
                "insert into mentions values (?, ?, ?)", [(number, *each) for each in found.items()]
            )
        return change


_WHICH = "kind = ? and name = ?"
