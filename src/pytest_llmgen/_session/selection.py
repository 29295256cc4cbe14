"""The Python functions that --llmgen-target and --llmgen-diff select."""

from collections.abc import Collection
from importlib.util import decode_source

from pytest_llmgen._domain import Target
from pytest_llmgen._python.gaps import check_patterns, select
from pytest_llmgen._python.index import SourceIndex
from pytest_llmgen._python.outline import Definition, TooDeep, outline
from pytest_llmgen._python.source import Function
from pytest_llmgen._session.changes import changes_since
from pytest_llmgen._session.sources import Sources
from pytest_llmgen._settings import Settings


def selected_functions(
    index: SourceIndex, settings: Settings, sources: Sources, natives: Collection[str]
) -> list[Function] | None:
    """None where nothing narrows the run."""
    if not (settings.targets or settings.diff):
        return None
    check_patterns(index, sources.patterns)
    patterns = (*sources.patterns, *sources.library.patterns, *sorted(natives))
    functions = _changed(index, settings.diff) if settings.diff else index.functions.values()
    bare = [Target(f.name, f.path, f.first_line, f.last_line, "", f.private, frozenset()) for f in functions]
    return [index.functions[target.name] for target in select(bare, patterns, settings.root)]


def _changed(index: SourceIndex, reference: str) -> list[Function]:
    """By fingerprint, so that a new comment, reformatting or a move is no change."""
    changes = changes_since(reference, index.root, ".py")
    moved = {identity for content in changes.deleted for identity in _identities(content)}
    changed: list[Function] = []
    for path in index.files:
        if path in changes.before:
            known = _identities(changes.before[path]) | moved
            changed += (f for f in index.in_file(path) if _identity(index.definition(f)) not in known)
    return changed


def _identities(content: bytes) -> set[tuple[str, ...]]:
    try:
        return set(map(_identity, outline(decode_source(content).encode()).definitions))
    except (SyntaxError, UnicodeError, LookupError, TooDeep):
        return set()


def _identity(definition: Definition) -> tuple[str, ...]:
    return (*(scope.name for scope in definition.scopes), definition.name, definition.fingerprint)
