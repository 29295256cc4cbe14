"""Small projects on disk, for the tests of static analysis."""

import textwrap

import coverage

from pytest_llmgen._python.source.gaps import Gaps
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import default_sources


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )


def index_of(root, files, **options):
    write_files(root, files)
    return SourceIndex(root, default_sources(root), **options)


def gaps_without_tests(index):
    return Gaps(index, coverage.Coverage(data_file=None, config_file=False))
