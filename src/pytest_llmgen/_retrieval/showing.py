"""The documents that may show a call of an API. They are found by exact matching, so nothing is embedded."""

from collections.abc import Sequence

from pytest_llmgen._core.records import Source
from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._retrieval import links
from pytest_llmgen._retrieval.records import Subject
from pytest_llmgen._retrieval.store import Store, marks

_MOST_DOCUMENTS = 24
_MOST_LINKED = 500
# Of a guide's earlier sections.
_LONGEST_LEAD = 60_000


def sources_showing(
    store: Store, subject: Subject, signs: Sequence[str], kinds: Sequence[DocumentKind]
) -> list[Source]:
    """`signs` are the text of a call, such as `fit(`, and then texts that make an object for one."""
    numbers: list[int] = []
    for kind in kinds:
        linked = links.linked(store, subject.names, kind, method=bool(subject.owners))
        linked += links.linked(store, subject.owners, kind, method=False)
        wanted = [each.document for each in linked[:_MOST_LINKED]]
        statement = f"select id from documents where id in {marks(wanted)} and instr(text, ?)"
        showing = {number for (number,) in store.run(statement, *wanted, signs[0])}
        numbers += [number for number in dict.fromkeys(wanted) if number in showing][:_MOST_DOCUMENTS]
    if "docs" in kinds:
        # A guide makes an object in one section and uses it in the next, so links miss many of its calls.
        numbers += [number for sign in signs for number in _docs_with(store, sign)]
    return [_source(store, number) for number in dict.fromkeys(numbers)]


def _docs_with(store: Store, sign: str) -> list[int]:
    """Short ones first: what they show needs the least set-up."""
    rows = store.run(
        """select documents.id from collections cross join documents on collection = collections.id
        where kind = 'docs' and instr(text, ?) order by length(text), name, key limit ?""",
        sign,
        _MOST_DOCUMENTS,
    )
    return [number for (number,) in rows]


def _source(store: Store, number: int) -> Source:
    [(collection, key, title, link, licence, text)] = store.run(
        "select collection, key, title, link, licence, text from documents where id = ?", number
    )
    page, _, section = key.rpartition("#")
    keys = [f"{page}#{each}" for each in range(int(section))] if page == link and section.isdecimal() else []
    rows = store.run(
        f"select key, text from documents where collection = ? and key in {marks(keys[-_MOST_LINKED:])}",
        collection,
        *keys[-_MOST_LINKED:],
    )
    earlier = dict(rows)
    lead = "\n\n".join(earlier[each] for each in keys if each in earlier)
    return Source(title, link, licence, text, lead[:_LONGEST_LEAD])
