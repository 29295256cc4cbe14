"""The index without a language model: embedding rate, queries at scale, and how often a page is found."""

import argparse
import contextlib
import inspect
import pkgutil
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_header, print_row
from retrieval_gain import SKLEARN_DOCS

from pytest_llmgen._core.records import Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._retrieval.embedder import SentenceEmbedder, Vectors
from pytest_llmgen._retrieval.embedding import embed
from pytest_llmgen._retrieval.ranking import DenseRanker
from pytest_llmgen._retrieval.records import Document, Subject
from pytest_llmgen._retrieval.retriever import Retriever
from pytest_llmgen._retrieval.sources.package import read_package
from pytest_llmgen._retrieval.store import DOCUMENT_COLUMNS, Store
from pytest_llmgen._retrieval.subjects import python_subject
from pytest_llmgen._retrieval.updating import Update

PACKAGE = "sklearn"
QUERIES = 100


def seconds_for(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def real_docs(cache: Path, packages: Sequence[str] = (PACKAGE,)) -> Store:
    store = Store(cache, create=True)
    for name in sorted({*packages} - {each.name for each in store.collections()}):
        Update(store, "docs", name).replace(*read_package(name, sys.path, print, lambda: None))
    return store


def pages_of(store: Store) -> list[Document]:
    return [Document(*row) for row in store.run(f"select {DOCUMENT_COLUMNS} from documents order by key")]


class Recording(SentenceEmbedder):
    texts: list[str]

    def passages(self, texts: Sequence[str]) -> Vectors:
        self.texts += texts
        return super().passages(texts)


def rate(options: argparse.Namespace) -> None:
    """Splitting, embedding and storing, against the model alone on the very same passages."""
    pages = random.Random(0).sample(pages_of(real_docs(options.work / "docs")), 100)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Store(Path(folder), create=True)) as store,
    ):
        Update(store, "docs", PACKAGE).replace(pages)
        embedder = Recording(store.model)
        embedder.texts = []
        embedder.model.encode([page.text for page in pages[:8]])
        ours = seconds_for(lambda: embed(store, embedder, store.model, store.unembedded(["docs"])))
    bare, count = seconds_for(lambda: embedder.model.encode(embedder.texts)), len(embedder.texts)
    print_header("passages", "a second, bare model", "a second, llmgen", "ratio", "characters a second")
    speed = sum(len(page.text) for page in pages) / ours
    print_row([count, f"{count / bare:.1f}", f"{count / ours:.1f}", f"{bare / ours:.0%}", f"{speed:,.0f}"])


class RandomVectors:
    """Fills a large index. An exact search costs the same whatever the vectors are."""

    window = 254
    _chance = np.random.default_rng(0)

    def count(self, text: str) -> int:
        # About the real tokenizer's rate on these pages.
        return len(text) * 10 // 33

    def passages(self, texts: Sequence[str]) -> Vectors:
        vectors = self._chance.standard_normal((len(texts), 384), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def query(self, text: str) -> Vectors:
        raise AssertionError("queries go through the real model")


def popular(pages: Sequence[Document], count: int, chance: random.Random) -> list[Document]:
    """By Zipf's law, so that a few APIs have thousands of issues."""
    order = random.Random(0).sample(pages, len(pages))
    return chance.choices(order, [1 / rank for rank in range(1, len(pages) + 1)], k=count)


def scale(options: argparse.Namespace) -> None:
    cache = options.work / f"scale-{options.documents}"
    if not (cache / "built").exists():
        shutil.rmtree(cache, ignore_errors=True)
        store, chance = real_docs(cache), random.Random(1)
        pages = pages_of(store)
        prose = [part for page in pages for part in page.text.split("\n\n") if len(part) < 600]
        issues = [
            Document(str(n), f"{page.api} fails, report {n}", "\n\n".join(chance.choices(prose, k=14)))
            for n, page in enumerate(popular(pages, options.documents - len(pages), chance))
        ]
        seconds = seconds_for(lambda: Update(store, "issues", "made-up").add(issues))
        embed(store, RandomVectors(), store.model, store.unembedded(["docs", "issues"]))
        (cache / "built").write_text(f"storing and linking {len(issues):,} issues took {seconds:.0f} s\n")
    print((cache / "built").read_text(), flush=True)
    # A process of its own, like the one that ranks for a run, so that its peak memory is that of searching.
    subprocess.run([sys.executable, __file__, "queries", f"--work={cache}"], check=True)


def queries(options: argparse.Namespace) -> None:
    store = Store(options.work)
    embedder = SentenceEmbedder(store.model)
    ranker = DenseRanker(store, lambda: embedder)
    pages = [
        Document(*row) for row in store.run(f"select {DOCUMENT_COLUMNS} from documents where api not null")
    ]
    subjects = [Subject(page.text[:600], (page.title,)) for page in popular(pages, QUERIES, random.Random(2))]
    [(documents, passages)] = store.run("select count(distinct document), count(*) from passages")
    print(
        f"{documents:,} documents, {passages:,} passages, {store.path.stat().st_size / 1e6:,.0f} MB on disk\n"
    )
    print_header("mode", "first query, ms", "median", "95th percentile", "median / embedding the query alone")
    for mode in ("api", "basic"):
        retrieve = partial(Retriever(store, ranker, mode).retrieve, tokens=Settings.retrieval_tokens)
        first = seconds_for(partial(retrieve, subjects[0]))
        times, bare = [], []
        for subject in subjects:
            times.append(seconds_for(partial(retrieve, subject)))
            bare.append(seconds_for(partial(ranker.vector, subject.query)))
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        cells = [f"{1000 * seconds:.0f}" for seconds in (first, median, slow)]
        print_row([mode, *cells, f"{median / statistics.median(bare):.1f}"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\npeak memory: {peak / 1e6:,.0f} MB")


def public_apis() -> Iterator[Any]:
    """By scikit-learn's own account, so that the index cannot hide an API that it missed."""
    from sklearn.utils import discovery

    functions = discovery.all_functions()
    modules = [
        module for name, module in sys.modules.items() if name.startswith(PACKAGE) and "._" not in name
    ]
    exported = {name for module in modules for name in vars(module).get("__all__", ())}
    # It also lists the helpers that a public module imports from a private one. They have no page.
    yield from (
        function for name, function in functions if name in exported or "._" not in function.__module__
    )
    for _, owner in (*discovery.all_estimators(), *discovery.all_displays()):
        yield owner
        members = (getattr(owner, name, None) for name in dir(owner) if not name.startswith("_"))
        yield from filter(inspect.isroutine, members)


def definition(api: Any) -> Any:
    api = inspect.unwrap(getattr(api, "__func__", api)) if inspect.isroutine(api) else api
    return getattr(api, "__code__", api)


def subjects_of_apis(root: Path) -> dict[Any, Subject]:
    """What a run would look for, for each API that no test enters."""
    folder = Path(pkgutil.resolve_name(PACKAGE).__path__[0])
    source = SourceIndex(root, [folder], omit=["*/tests/*"])
    functions = {(function.module, function.qualname): function for function in source.functions.values()}
    subjects = {}
    for api in public_apis():
        name = f"{api.__qualname__}.__init__" if inspect.isclass(api) else api.__qualname__
        # A class with an inherited constructor, or a generated method, has no code of its own to test.
        if (function := functions.get((api.__module__, name))) and definition(api) not in subjects:
            body = source.node(function).body[bool(source.docstring(function)) :]
            goals = frozenset(f"{function.path}:{statement.lineno}" for statement in body)
            target = Target(function.name, function.path, 0, 0, "", False, goals)
            subjects[definition(api)] = python_subject(source, target, goals, body=True)
    return subjects


def own_pages(options: argparse.Namespace) -> None:
    """A page counts if its title, imported, is the very code that was asked about."""
    subjects = subjects_of_apis(options.work)
    prefixes = tuple(f"{name}." for name in SKLEARN_DOCS)
    sample = {api: subject for api, subject in subjects.items() if subject.names[-1].startswith(prefixes)}
    whole, part = real_docs(options.work / "docs"), real_docs(options.work / "sample", SKLEARN_DOCS)
    embedder = SentenceEmbedder(part.model)
    print_header("index", "documents", "mode", "APIs", "own page retrieved")
    # Whole pages are found without embedding.
    for label, store, mode, tokens, asked in (
        ("all of it, whole pages", whole, "api", None, subjects),
        ("five subpackages, passages", part, "api", Settings.retrieval_tokens, sample),
        ("five subpackages, passages", part, "basic", Settings.retrieval_tokens, sample),
    ):
        retriever, found = Retriever(store, DenseRanker(store, lambda: embedder), mode), 0
        for api, subject in asked.items():
            titles = [hit.document.title for hit in retriever.retrieve(subject, tokens)]
            is_found = any(definition(pkgutil.resolve_name(title)) is api for title in titles)
            found += is_found
            if mode == "api" and not is_found:
                print(f"missed {subject.names}: {titles}", file=sys.stderr)
        size = sum(each.documents for each in store.collections())
        print_row([label, f"{size:,}", mode, f"{len(asked):,}", f"{found / len(asked):.1%}"])


def main() -> None:
    measures = {"rate": rate, "scale": scale, "queries": queries, "pages": own_pages}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures, help="`queries` is the second half of `scale`")
    parser.add_argument("--work", type=lambda text: Path(text).resolve(), default="build/retrieval")
    parser.add_argument("--documents", type=int, default=40_000)
    options = parser.parse_args()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
