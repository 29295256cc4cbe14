"""`llmgen index docs`, `issues`, `qa` and `history`: from what the user typed to an update of the index."""

import argparse
import dataclasses
import os
import re
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from pytest_llmgen._core.settings import DocumentKind
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import default_sources, import_root, module_name, resolve_source
from pytest_llmgen._retrieval.links import Alias
from pytest_llmgen._retrieval.place import Place
from pytest_llmgen._retrieval.records import Document, RetrievalError
from pytest_llmgen._retrieval.sources import exports, folder, github, history, licences, package
from pytest_llmgen._retrieval.sources.service import Manners
from pytest_llmgen._retrieval.sources.stack_exchange import StackExchange
from pytest_llmgen._retrieval.store import Store
from pytest_llmgen._retrieval.subjects import project_aliases
from pytest_llmgen._retrieval.terminal import Skips, bar, say
from pytest_llmgen._retrieval.updating import Change, Update

_FILE_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TAG = re.compile(r"[\w.#+-]+(;[\w.#+-]+)*")


def project_apis(place: Place) -> list[Alias]:
    return list(project_aliases(_project(place)))


def _project(place: Place) -> SourceIndex:
    named = [path for text in place.sources if (path := resolve_source(text, place.root))]
    sources = [path for path in named if path.is_relative_to(place.root)] or default_sources(place.root)
    return SourceIndex(place.root, sources)


class Adding:
    def __init__(self, store: Store, place: Place, arguments: argparse.Namespace) -> None:
        self._store, self._place, self._arguments = store, place, arguments
        self._is_history = arguments.action == "history"
        self._source: str = history.NAME if self._is_history else arguments.source.strip()
        self._path = Path(os.path.abspath(os.path.expanduser(self._source)))
        self.kind: DocumentKind = "issues" if self._is_history else arguments.action
        self.name = history.NAME if self._is_history else place.shown(self._path)
        self.skips = Skips()

    def run(self) -> Change:
        if not self._source:
            raise RetrievalError("the source's name is empty")
        if self._is_history:
            return self._history()
        if self.kind == "docs":
            return self._docs()
        is_file = os.path.exists(self._path) and not os.path.isdir(self._path)
        # The name of a file that is missing is sent to no service.
        if is_file or (self._source.lower().endswith(_FILE_SUFFIXES) and "://" not in self._source):
            read = exports.saved_issues if self.kind == "issues" else exports.saved_questions
            documents = read(self._path, self.skips, partial(bar, doing="reading", unit="record"))
            return self._update.add(self._licensed(documents))
        return self._fetch()

    @cached_property
    def _update(self) -> Update:
        track = partial(bar, doing="linking", unit="document")
        return Update(self._store, self.kind, self.name, project_apis(self._place), track)

    def _licensed(self, documents: Sequence[Document], home: Path | None = None) -> list[Document]:
        """`home` is where they lie, if that may be within a project that states its licence."""
        licence = self._arguments.licence or (licences.around(home) if home else None)
        return [dataclasses.replace(each, licence=each.licence or licence) for each in documents]

    def _history(self) -> Change:
        track = partial(bar, doing="reading", unit="commit")
        found = history.read_history(_project(self._place), self._arguments.commits, track)
        if not found.documents:
            raise RetrievalError("no commit has a message that can be linked to a Python function here")
        return self._update.replace(self._licensed(found.documents, self._place.root), about=found.links)

    def _docs(self) -> Change:
        path, paths = self._path, self._place.sys_path
        code = path if path.suffix == ".py" else path / "__init__.py"
        # Importing an example would run it.
        if os.path.isfile(code) and not folder.is_example(code, path):
            base = import_root(code, self._place.root)
            self.name, paths = module_name(code, base), (str(base), *paths)
        elif os.path.exists(path):
            return self._pages()
        elif all(map(str.isidentifier, self._source.split("."))):
            self.name = self._source
        else:
            raise RetrievalError(f"{self._source} is no file or folder, and no name to import")
        with bar(None, "importing", "module") as progress:
            documents, aliases = package.read_package(self.name, paths, self.skips, progress.update)
        return self._update.replace(self._licensed(documents), aliases)

    def _pages(self) -> Change:
        documents, unread = [], set()
        for file in bar(folder.files_in(self._path), "reading", "file"):
            name = self._place.shown(file)
            if (sections := folder.read_page(file, name, self.skips)) is None:
                unread.add(name)
            documents += sections or []
        if not documents:
            raise RetrievalError(f"no page in {self._source} has text that can be read")
        return self._update.replace(self._licensed(documents, self._path), keep_links=unread)

    def _fetch(self) -> Change:
        arguments = self._arguments
        with bar(None, "fetching", "document") as progress:
            manners = Manners(arguments.max_wait, say, self.skips, progress.update)
            service: github.GitHub | StackExchange
            if self.kind == "qa" and _TAG.fullmatch(self._source):
                service = StackExchange(self._source, arguments.site, arguments.api_url, os.environ, manners)
            elif self.kind == "issues" and (repository := github.repository_in(self._source)):
                url = arguments.api_url or os.environ.get("GITHUB_API_URL") or github.PUBLIC_URL
                service = github.GitHub(repository, url, os.environ, manners)
            else:
                expected = "a tag" if self.kind == "qa" else "OWNER/REPO"
                raise RetrievalError(f"{self._source} is neither a file nor {expected}")
            self.name = service.name
            try:
                service.fetch(self._update)
            except (RetrievalError, KeyboardInterrupt):
                if self._store.unfinished().get((self.kind, self.name)):
                    say("The index is as it was. The same command goes on from where this one stopped.")
                raise
        return self._update.publish(arguments.licence)
