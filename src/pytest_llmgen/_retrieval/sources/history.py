"""The project's commit messages, each linked to the functions that its commit changed.

They are read from the local repository. A message says why the code changed, as a closed issue does.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_llmgen._core.git import run_git
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.outline import TooDeep, outline
from pytest_llmgen._retrieval.clues import line_mention
from pytest_llmgen._retrieval.records import Document, RetrievalError
from pytest_llmgen._retrieval.sources.markup import clean, one_line
from pytest_llmgen._retrieval.subjects import api_names

NAME = "git-history"

# A commit that changes more is an import or a reformatting, and says nothing about any one function.
_MOST_FUNCTIONS = 20
_FEWEST_WORDS = 4
# A partial clone would otherwise fetch the old files, and settings could run programs or change the format.
_OFFLINE = ("-c", "protocol.allow=never", "-c", "core.quotePath=false")
_LOG = (
    *("log", "--no-merges", "--topo-order", "--format=%x00%H%x00%B%x00", "--encoding=UTF-8", "--relative"),
    *("--no-show-signature", "--no-notes", "--no-color", "--no-ext-diff", "--no-textconv", "--no-follow"),
    *("--patch", "--root", "--unified=0", "--inter-hunk-context=0", "--full-index", "--find-renames"),
    *("--ignore-all-space", "--src-prefix=a/", "--dst-prefix=b/"),
)
_COMMIT = re.compile(r"\0([0-9a-f]{40,64})\0(.*?)\0", re.DOTALL)
_FILE = re.compile(r"^diff --git .*\n", re.MULTILINE)
_BLOB = re.compile(r"^index \w+\.\.(\w+)", re.MULTILINE)
_PATH = re.compile(r"^\+\+\+ b/(.*?)\t?$", re.MULTILINE)
_RENAME = re.compile(r"^rename from (.*)\nrename to (.*)$", re.MULTILINE)
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# They name people, and no input.
_TRAILER = re.compile(r"^(?:[\w-]+-by|Cc|Change-Id):.*$", re.IGNORECASE | re.MULTILINE)


@dataclass
class History:
    documents: list[Document] = field(default_factory=list)
    links: dict[str, set[str]] = field(default_factory=dict)
    """By key: what each document counts as mentioning."""


@dataclass(frozen=True)
class _Edit:
    path: str
    """Where the file is today."""
    blob: str
    written: list[int]
    deleted_after: list[int]


Track = Callable[[list[tuple[str, str, str]]], Iterable[tuple[str, str, str]]]


def read_history(index: SourceIndex, most: int, track: Track = iter) -> History:
    log = _git(index.root, *_LOG, f"--max-count={most}", "HEAD", "--", "*.py").decode(errors="replace")
    parts = _COMMIT.split(log)[1:]
    todays_paths = {path: path for path in index.files}
    history = History()
    for commit, message, patch in track(list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))):
        edits = list(_edits(patch, todays_paths))
        text = clean(mask_secrets(_TRAILER.sub("", message)))
        if len(text.split()) < _FEWEST_WORDS or len(edits) > _MOST_FUNCTIONS:
            continue
        changed: dict[str, set[str]] = defaultdict(set)
        for edit in edits:
            for api, line in _changes(index, edit):
                changed[api].add(line)
        if 0 < len(changed) <= _MOST_FUNCTIONS:
            title = one_line(text.partition("\n")[0])
            history.documents.append(Document(commit, title, text, f"commit {commit[:12]}"))
            written = {line_mention(api, line) for api, lines in changed.items() for line in lines if line}
            history.links[commit] = {*changed, *written}
    return history


def _edits(patch: str, todays_paths: dict[str, str]) -> Iterator[_Edit]:
    """Commits come newest first, so a rename tells what a file is called in those that follow."""
    earlier_paths = {}
    for diff in _FILE.split(patch)[1:]:
        header = diff.partition("\n@@")[0]
        path, blob = _PATH.search(header), _BLOB.search(header)
        if path and blob and path[1] in todays_paths:
            hunks = [(int(start), int(count or 1)) for start, count in _HUNK.findall(diff)]
            written = [line for start, count in hunks for line in range(start, start + count)]
            deleted_after = [start for start, count in hunks if not count]
            yield _Edit(todays_paths[path[1]], blob[1], written, deleted_after)
        if (rename := _RENAME.search(header)) and rename[2] in todays_paths:
            earlier_paths[rename[1]] = todays_paths.pop(rename[2])
    todays_paths.update(earlier_paths)


def _changes(index: SourceIndex, edit: _Edit) -> Iterator[tuple[str, str]]:
    """Each function that is still there, with each line that was written in it; none for a deletion."""
    source = _git(index.root, "cat-file", "blob", edit.blob)
    apis: Mapping[str, str] = {each.qualname: api_names(index, each)[-1] for each in index.in_file(edit.path)}
    try:
        definitions = outline(source).definitions
    except (TooDeep, UnicodeDecodeError):
        return
    lines = source.decode(errors="replace").split("\n")
    for definition in definitions:
        if api := apis.get(".".join([*(scope.name for scope in definition.scopes), definition.name])):
            inside = range(definition.first_line, definition.last_line + 1)
            yield from ((api, lines[number - 1]) for number in edit.written if number in inside)
            yield from ((api, "") for number in edit.deleted_after if number in inside[:-1])


def _git(root: Path, *arguments: str) -> bytes:
    try:
        done = run_git(root, *_OFFLINE, *arguments)
    except OSError as error:
        raise RetrievalError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        cause = one_line(done.stderr.decode(errors="replace").strip().partition("\n")[0])
        raise RetrievalError(f"cannot read the git history of {root}: {cause}")
    return done.stdout
