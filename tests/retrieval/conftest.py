import contextlib
import os
import re
import sqlite3
import time
import zlib
from dataclasses import dataclass

import faiss  # noqa: F401  # pytester forgets what a test imports, and loading faiss twice crashes
import numpy as np
import pytest

from pytest_llmgen._retrieval import actions
from pytest_llmgen.cli import main

PARCELS = {
    "pytest.ini": "[pytest]\npythonpath = src\n",
    "src/parcels/__init__.py": """
        from parcels._rates import Scale, quote_price

        __all__ = ["Scale", "quote_price"]
    """,
    "src/parcels/_rates.py": '''
        def quote_price(grams, *, express=False, rounding=round, zones=frozenset("abcdef")):
            """The price of a parcel, in cents.

            >>> quote_price(10)
            200
            """
            return 200 * (2 if express else 1)


        class _Device:
            def switch_off(self):
                """Saves the battery."""


        class Scale(_Device):
            """Weighs parcels."""

            def fit(self, weights):
                """Calibrates the scale."""
                return self
    ''',
    "src/parcels/labels.py": '''
        from os.path import join


        def print_label(address):
            """Prints a label for the address."""
            return join("labels", address)
    ''',
}


class WordEmbedder:
    """Stands in for the embedding model where its quality is not what is tested: a bag of hashed words."""

    window = 254

    def __init__(self, read):
        self._read = read

    def count(self, text):
        return len(re.findall(r"\w{1,20}|\S", text))

    def passages(self, texts):
        self._read.extend(texts)
        return np.concatenate([self.query(text) for text in texts])

    def query(self, text):
        vector = np.full((1, 512), 1e-6, np.float32)
        for word in set(re.findall(r"\w+", text.lower())):
            vector[0, zlib.crc32(word.encode()) % 512] = 1
        return vector / np.linalg.norm(vector)


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def titles(self):
        return re.findall(r"^\[\w+\] (.*?)(?: \(score \S+\))?$", self.out, re.MULTILINE)


class Command:
    """Runs `llmgen` in this process, in a project with the package `parcels`."""

    def __init__(self, project, capsys):
        self.project, self._capsys = project, capsys
        self.index = project.root / ".llmgen_cache/index.sqlite3"
        self.embedded = []

    def embedder(self, *_):
        return WordEmbedder(self.embedded)

    def __call__(self, *arguments, code=0):
        done = Done(main(list(map(str, arguments))), *self._capsys.readouterr())
        assert done.code == code, done
        return done

    def rows(self, statement):
        with contextlib.closing(sqlite3.connect(self.index)) as database:
            return database.execute(statement).fetchall()

    def documents(self, columns="key, title, text, link, licence, linked"):
        return self.rows(f"select {columns} from documents order by key")


@pytest.fixture
def llmgen(project, monkeypatch, capsys):
    project.write(PARCELS)
    command = Command(project, capsys)
    for name in list(os.environ):
        if name.startswith(("GH_", "GITHUB_", "STACKEXCHANGE_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(actions, "SentenceEmbedder", command.embedder)
    return command


@pytest.fixture
def waits(monkeypatch):
    """The waits of a second or more that a fetch would have sat through."""
    seconds = []
    monkeypatch.setattr(time, "sleep", lambda wait: seconds.append(wait) if wait >= 1 else None)
    return seconds
