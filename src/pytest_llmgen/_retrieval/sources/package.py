"""An installed package's docs: a page for each public function, class and method."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path

from pytest_llmgen._retrieval.links import Alias
from pytest_llmgen._retrieval.records import Document, RetrievalError
from pytest_llmgen._retrieval.sources import licences
from pytest_llmgen._retrieval.sources.markup import clean, one_line


def read_package(
    name: str, paths: Sequence[str], skipped: Callable[[str], None], advance: Callable[[], object]
) -> tuple[list[Document], list[Alias]]:
    """It is imported in another process, which an import may print to, exit or crash."""
    command = [sys.executable, "-P", "-W", "ignore", str(Path(__file__).with_name("package_main.py"))]
    # Else a default that is a set would make its page look changed.
    environment = {**os.environ, "PYTHONHASHSEED": "0"}
    link, licence = _credit(name.partition(".")[0])
    documents, aliases, done = {}, [], False
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [*command, name, *paths],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
        ) as child,
    ):
        assert child.stdout
        try:
            for line in child.stdout:
                match json.loads(line) if line.startswith(b'{"') and line.endswith(b"\n") else None:
                    case {"module": _}:
                        advance()
                    case {"skipped": why}:
                        skipped(one_line(why))
                    case {"api": api, "text": text, "names": names, "method": method}:
                        documents[api] = Document(api, api, clean(text), link, licence, api)
                        aliases += [Alias(each, api, method) for each in names]
                    case {"done": done}:
                        break
        finally:
            child.kill()
        if not done:
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = one_line(last_words) or f"exit code {child.wait()}"
            raise RetrievalError(f"{name} is no file or folder, and cannot be imported: {cause}")
    if not documents:
        raise RetrievalError(f"{name} has no public function or class")
    # Where two APIs claim a name, its own comes first.
    aliases.sort(key=lambda alias: (alias.name != alias.api, alias.name, alias.api))
    return [documents[api] for api in sorted(documents)], aliases


def _credit(top: str) -> tuple[str | None, str | None]:
    """The address of its docs, and its licence."""
    if top in sys.stdlib_module_names:
        return f"https://docs.python.org/3/library/{top}.html", "PSF-2.0"
    try:
        about = metadata.metadata(top)
    except metadata.PackageNotFoundError:
        if not (owners := metadata.packages_distributions().get(top)):
            return None, None
        about = metadata.metadata(owners[0])
    urls = [entry.partition(",") for entry in about.get_all("Project-URL") or ()]
    urls.sort(key=lambda url: ("doc" not in url[0].lower(), "home" not in url[0].lower()))
    links = [*(url.strip() for _, _, url in urls), *(about.get_all("Home-page") or ())]
    return next(iter(links), None), licences.stated_in(about)
