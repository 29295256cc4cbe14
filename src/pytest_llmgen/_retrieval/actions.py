"""What `llmgen index` and `llmgen search` do."""

import argparse
import contextlib
import dataclasses
import os
import textwrap
import time
from functools import partial
from pathlib import Path

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._report.text import counted, duration
from pytest_llmgen._retrieval import links
from pytest_llmgen._retrieval.adding import Adding, project_apis
from pytest_llmgen._retrieval.embedder import SentenceEmbedder
from pytest_llmgen._retrieval.embedding import embed
from pytest_llmgen._retrieval.place import Place, find_place
from pytest_llmgen._retrieval.ranking import DenseRanker
from pytest_llmgen._retrieval.records import KINDS, RetrievalError, Subject, model_name
from pytest_llmgen._retrieval.retriever import Retriever
from pytest_llmgen._retrieval.store import FILE_NAME, Store
from pytest_llmgen._retrieval.terminal import bar, say, show
from pytest_llmgen._retrieval.updating import Update

# Of the default model. It only has to tell seconds from hours.
_CHARACTERS_A_CORE_SECOND = 5500
_NAMES_SHOWN = 8
_EMBEDDING = partial(bar, doing="embedding", unit="document")


def run(arguments: argparse.Namespace) -> None:
    place = find_place()
    if arguments.cache:
        place = dataclasses.replace(place, cache=Path(os.path.abspath(os.path.expanduser(arguments.cache))))
    model = model_name(arguments.embedding_model, Path.cwd()) or model_name(place.embedding_model, place.root)
    if arguments.action in (*KINDS, "history"):
        _add(place, model, arguments)
        return
    # Only vectors depend on the model.
    is_checked = arguments.action == "search" or (arguments.action == "embed" and not arguments.replace)
    with contextlib.closing(Store(place.cache, model if is_checked else None)) as store:
        if arguments.action == "list":
            _list(store)
        elif arguments.action == "remove":
            _remove(store, place, arguments)
        elif arguments.action == "embed":
            _embed(store, model or store.model, replace=arguments.replace)
        else:
            _search(store, place, arguments)


def _add(place: Place, model: str | None, arguments: argparse.Namespace) -> None:
    file = place.cache / FILE_NAME
    is_new = not os.path.exists(file)
    if is_new and model:
        # A wrong name is found now, and not in the middle of a later run.
        SentenceEmbedder(model)
    store = Store(place.cache, model, create=True)
    try:
        adding = Adding(store, place, arguments)
        change = adding.run()
        counts = {**dataclasses.asdict(change), "skipped": adding.skips.count}
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "nothing new"
        show(f"{adding.kind} {adding.name}: {told}")
        _tell_what_is_left(store, adding)
    finally:
        is_unused = is_new and not store.collections() and not store.unfinished()
        store.close()
        # Runs turn retrieval on where there is an index.
        if is_unused:
            file.unlink(missing_ok=True)


def _tell_what_is_left(store: Store, adding: Adding) -> None:
    for each in store.collections():
        if (each.kind, each.name) == (adding.kind, adding.name) and each.left_out:
            show(
                f"{each.left_out:,} left out, since they mention no API of this project or of an indexed "
                "package. `llmgen index docs PACKAGE` brings back those that mention its APIs."
            )
    [(waiting, characters)] = store.run(
        "select count(*), total(length(text)) from documents where linked and not embedded"
    )
    if waiting:
        seconds = max(characters / _CHARACTERS_A_CORE_SECOND, 1)
        show(
            "Documents are embedded when a search needs them. `llmgen index embed` does "
            f"all {waiting:,} now, in roughly {duration(seconds)} on one core."
        )


def _list(store: Store) -> None:
    rows = [("kind", "name", "documents", "embedded", "left out")]
    rows += [
        (c.kind, c.name, f"{c.documents:,}", f"{c.embedded:,}", f"{c.left_out:,}")
        for c in store.collections()
    ]
    width = max(len(row[1]) for row in rows)
    for kind, name, *counts in rows:
        show(f"{kind:8}{name:{width}}" + "".join(f"{count:>11}" for count in counts))
    for (kind, name), count in store.unfinished().items():
        show(f"{kind} {name}: an unfinished fetch has {counted(count, 'document')}; run it again to go on")
    show(f"embedding model: {store.model}")


def _remove(store: Store, place: Place, arguments: argparse.Namespace) -> None:
    known = [*((each.kind, each.name) for each in store.collections()), *store.unfinished()]
    names = [name for kind, name in known if kind == arguments.kind]
    typed = (arguments.name, arguments.name.lower(), place.shown(Path(arguments.name)))
    name = next((each for each in (*typed, f"stackoverflow/{typed[1]}") if each in names), None)
    if name is None:
        have = f"; it has {', '.join(names)}" if names else ""
        raise RetrievalError(f"the index has no {arguments.kind} named {arguments.name}{have}")
    Update(store, arguments.kind, name, project_apis(place)).remove()
    show(f"removed {arguments.kind} {name}")


def _embed(store: Store, model: str, *, replace: bool) -> None:
    if not replace and not store.unembedded(KINDS):
        show("every document is embedded already")
        return
    # First, so that a model that cannot be loaded costs no vector.
    embedder = SentenceEmbedder(model)
    if replace:
        store.change_model(model)
    documents, began = store.unembedded(KINDS), time.monotonic()
    read = embed(store, embedder, model, documents, _EMBEDDING)
    show(
        f"embedded {counted(len(documents), 'document')} ({counted(read, 'new passage')}) "
        f"in {duration(time.monotonic() - began)}"
    )


def _search(store: Store, place: Place, arguments: argparse.Namespace) -> None:
    if not arguments.query.strip():
        raise RetrievalError("the query is empty")
    subject = (
        _subject(store, place, arguments.query, arguments.api) if arguments.api else Subject(arguments.query)
    )
    ranker = DenseRanker(store, partial(SentenceEmbedder, store.model), _EMBEDDING)
    retriever = Retriever(store, ranker, "api" if arguments.api else "basic", arguments.documents or ())
    retriever.require(arguments.documents or ())
    hits = retriever.retrieve(subject, getattr(arguments, "tokens", Settings.retrieval_tokens))
    for hit in hits:
        score = "" if hit.score is None else f" (score {hit.score:.2f})"
        credit = ", ".join(filter(None, [hit.document.link, hit.document.licence]))
        show("\n".join(filter(None, [f"[{hit.kind}] {hit.document.title}{score}", credit])))
        show(textwrap.indent(hit.text, "    ") + "\n")
    if not hits:
        say(f"no document is linked to {subject.names[0]}" if subject.names else "nothing was found")


def _subject(store: Store, place: Place, query: str, typed: str) -> Subject:
    name, project = typed.strip().replace(":", ".").removesuffix("()"), project_apis(place)
    found = links.complete(store, name, project)
    if len(found) > 1:
        more = ", ..." if len(found) > _NAMES_SHOWN else ""
        raise RetrievalError(f"--api: {name} could be {', '.join(found[:_NAMES_SHOWN])}{more}")
    names = tuple(dict.fromkeys([*(found or [name]), *(each.name for each in project if each.api in found)]))
    # An inherited method is looked up under the class that was named.
    owner = links.class_of(store, name if links.aliases(store, [name])[1:] else names[0])
    return Subject(query, names, (owner,) if owner else ())
