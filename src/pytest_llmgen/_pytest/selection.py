"""The Python code that --llmgen-target and --llmgen-diff select."""

from collections.abc import Collection
from importlib.util import decode_source

from pytest_llmgen._core.modes import MODES
from pytest_llmgen._core.records import Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.diff import Diff, changes_since
from pytest_llmgen._pytest.settings.sources import Sources
from pytest_llmgen._python.changes.edits import Edits
from pytest_llmgen._python.source import outside
from pytest_llmgen._python.source.gaps import check_patterns, select, selects_file
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import module_name
from pytest_llmgen._python.source.outline import Definition, TooDeep, outline
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.source.records import Function

_UNREADABLE = (SyntaxError, UnicodeError, LookupError, TooDeep, Unreadable)


class Selection:
    def __init__(self, index: SourceIndex, settings: Settings, sources: Sources, natives: Collection[str]):
        self._index = index
        self._patterns = (*sources.patterns, *sources.library.patterns, *sorted(natives))
        self.diff: Diff | None = None
        self.functions: list[Function] | None = None
        """None where nothing narrows the run."""
        self.edits: Edits | None = None
        """The functions to compare with the base. None where the run compares nothing."""
        if not (settings.targets or settings.diff):
            return
        check_patterns(index, sources.patterns)
        functions: Collection[Function] = index.functions.values()
        if settings.diff:
            paths = (*index.files, *(problem.path for problem in index.problems))
            self.diff = changes_since(settings.diff, index.root, ".py", [index.root / path for path in paths])
            functions = _changed(index, self.diff)
            if compares(settings):
                self.edits = Edits(index, self.diff)
                chosen = self._matching([edit.function for edit in self.edits.by_target.values()])
                self.edits.by_target = {each.name: self.edits.by_target[each.name] for each in chosen}
        self.functions = self._matching(functions)

    def _matching(self, functions: Collection[Function]) -> list[Function]:
        bare = [
            Target(f.name, f.path, f.first_line, f.last_line, "", f.private, frozenset()) for f in functions
        ]
        chosen = select(bare, self._patterns, self._index.root)
        return [self._index.functions[target.name] for target in chosen]

    def may_touch(self, path: str) -> bool:
        """Whether selected code may be in a file that cannot be looked into."""
        return self._selects(path, wholly=False)

    def outside_functions(self, path: str) -> list[outside.Statement]:
        """The selected statements of a file that are in no function."""
        if not self._selects(path, wholly=True):
            return []
        try:
            statements = outside.statements(self._index.tree(path), path)
        except (Unreadable, RecursionError):
            return []  # it is among the index's problems once its gaps are counted
        if self.diff is None:
            return statements
        olds = (self.diff.before[path], *self.diff.deleted) if statements else ()
        return outside.changed(statements, (each for content in olds for each in _statements(content, path)))

    def _selects(self, path: str, *, wholly: bool) -> bool:
        if self.diff is not None and path not in self.diff.before:
            return False
        if not self._patterns:
            return True
        root = self._index.root
        module = self._index.module_of(path) if path in self._index.files else module_name(root / path)
        return selects_file(self._patterns, root, path, module, wholly=wholly)


def compares(settings: Settings) -> bool:
    """Whether the run compares the working tree's behaviour with that of the merge base."""
    if not settings.diff or settings.refresh or settings.prune:
        return False
    is_beside_the_point = settings.dry_run or settings.check or MODES[settings.mode].precedes_code
    return settings.fail_on_changes or not is_beside_the_point


def _changed(index: SourceIndex, diff: Diff) -> list[Function]:
    """By fingerprint, so that a new comment, reformatting or a move is no change."""
    moved = {identity for content in diff.deleted for identity in _identities(content)}
    changed: list[Function] = []
    for path in index.files:
        if path in diff.before:
            known = _identities(diff.before[path]) | moved
            changed += (f for f in index.in_file(path) if _identity(index.definition(f)) not in known)
    return changed


def _identities(content: bytes) -> set[tuple[str, ...]]:
    try:
        return set(map(_identity, outline(decode_source(content).encode()).definitions))
    except _UNREADABLE:
        return set()


def _identity(definition: Definition) -> tuple[str, ...]:
    return (*(scope.name for scope in definition.scopes), definition.name, definition.fingerprint)


def _statements(content: bytes, path: str) -> list[outside.Statement]:
    try:
        return outside.statements(parse(decode_source(content)), path)
    except (*_UNREADABLE, RecursionError):
        return []
