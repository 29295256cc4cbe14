"""The functions whose behaviour a diff may have changed, read from the two texts.

It errs towards too many: that costs only time, since no difference is reported without running both.
"""

import ast
import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._engine.diff import Diff
from pytest_llmgen._python.changes.parts import Parts, Routine, Statement, codes, differing
from pytest_llmgen._python.source.exports import Name, is_private
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.layout import module_name
from pytest_llmgen._python.source.parsing import Unreadable, parse
from pytest_llmgen._python.source.records import Function

# How alike a removed and an added function must be, to count as one that was renamed.
_LIKENESS = 0.8


@dataclass(frozen=True)
class Site:
    """A statement that may behave differently. An input is of interest if it runs one."""

    target: str
    is_old: bool
    path: str
    lines: range
    is_edited: bool
    """False where only something that it uses has changed."""


@dataclass
class Edit:
    function: Function
    old: Routine
    new: Routine
    sites: list[Site] = field(default_factory=list)
    old_code: list[Statement] = field(default_factory=list)
    """The statements that differ, also outside the function."""
    new_code: list[Statement] = field(default_factory=list)

    def watch(self, routine: Routine, statements: list[Statement], *, is_old: bool, is_edited: bool) -> None:
        known = {(site.is_old, site.path, site.lines) for site in self.sites}
        for each in statements:
            if (is_old, routine.path, each.lines) not in known:
                self.sites.append(Site(self.function.name, is_old, routine.path, each.lines, is_edited))


@dataclass(frozen=True)
class _Value:
    """A name of a module or a class that may now stand for something else."""

    path: str
    owner: str
    name: str
    is_function: bool = False
    """Then only what uses it on import is affected: a call runs the function's own sites."""
    is_import: bool = False


class Edits:
    def __init__(self, index: SourceIndex, diff: Diff) -> None:
        self._index, self.diff = index, diff
        self.by_target: dict[str, Edit] = {}
        self.notes: list[str] = []
        self.unreadable: dict[str, str] = {}
        """By path, why the old text cannot be parsed."""
        self.old_texts: dict[str, str] = {}
        self.old_modules: dict[str, str] = {}
        """By path."""
        self.old_names: dict[Name, Name] = {}
        """What a top-level name of the working tree was called, and where."""
        self.old_methods: dict[str, str] = {}
        self._old: dict[str, Parts] = {}
        self._new: dict[str, Parts] = {}
        self._read_old(diff)
        self._added: list[Routine] = []
        self._removed: list[Routine] = []
        self._was: dict[Routine, Routine] = {}
        self._pair_by_name()
        self._pair_the_rest()
        for new, old in self._was.items():
            self._compare(old, new)
        self._follow_values()
        for edit in self.by_target.values():
            self._add_helpers(edit)

    def _read_old(self, diff: Diff) -> None:
        index = self._index
        contents: Mapping[str, bytes] = {**diff.before, **diff.gone}
        for path, content in sorted(contents.items()):
            if path in diff.gone and not is_test_file(path):
                file = index.root / path
                roots = [root for root in index.import_roots if file.is_relative_to(root)]
                if not roots:
                    continue
                self.old_modules[path] = module_name(file, max(roots, key=lambda root: len(root.parts)))
            elif path in index.files:
                self.old_modules[path] = index.module_of(path)
            else:
                continue
            try:
                self.old_texts[path] = decode_source(content)
                self._old[path] = Parts(path, parse(self.old_texts[path]))
            except (Unreadable, SyntaxError, UnicodeError, LookupError) as error:
                self.unreadable[path] = str(error)

    def _parts(self, path: str) -> Parts:
        if path not in self._new:
            try:
                tree = self._index.tree(path) if path in self._index.files else ast.Module([], [])
            except Unreadable:  # the index has it among its problems
                tree = ast.Module([], [])
            self._new[path] = Parts(path, tree)
        return self._new[path]

    def _pair_by_name(self) -> None:
        for path, old in self._old.items():
            new = self._parts(path).routines
            self._was |= {new[key]: old.routines[key] for key in new if key in old.routines}
            self._added += [new[key] for key in new if key not in old.routines]
            self._removed += [old.routines[key] for key in old.routines if key not in new]

    def _pair_the_rest(self) -> None:
        """Those that were moved or renamed."""
        scored = [(_likeness(old, new), old, new) for old in self._removed for new in self._added]
        for score, old, new in sorted(scored, key=lambda each: -each[0]):
            if score >= _LIKENESS and old in self._removed and new in self._added:
                self._removed.remove(old)
                self._added.remove(new)
                self._was[new] = old
                self._note_move(old, new)
        for old in self._removed:
            if not is_private(name := self._old_name(old).replace(":", ".")) and not name.endswith("__"):
                self.notes.append(f"{self._old_name(old)} was removed.")

    def _old_name(self, old: Routine) -> str:
        return f"{self.old_modules[old.path]}:{old.qualname}"

    def _note_move(self, old: Routine, new: Routine) -> None:
        if (function := self._function(new)) is None:
            return
        (old_top, *old_rest), (new_top, *new_rest) = old.qualname.split("."), new.qualname.split(".")
        # A method that has moved up to a base class leaves its own class where it was.
        is_class_still_there = old_rest and ("", old_top) in self._parts(old.path).bindings()
        if not is_class_still_there:
            was = (self.old_modules[old.path], old_top)
            self.old_names |= dict.fromkeys(
                [(function.module, new_top), self._index.public_import(function)], was
            )
        if old_rest and old_rest[-1] != new_rest[-1]:
            self.old_methods[new_rest[-1]] = old_rest[-1]
        if not function.private:
            self.notes.append(f"{self._old_name(old)} is now {function.name}.")

    def _function(self, routine: Routine) -> Function | None:
        """The first of them is the outermost, where a function is nested on the same line."""
        line = routine.node.lineno
        functions = self._index.in_file(routine.path)
        return next((each for each in functions if each.first_line <= line <= each.last_line), None)

    def _edit(self, new: Routine) -> Edit | None:
        old = self._was.get(new) if new.path in self.old_modules else new
        if old is None or (function := self._function(new)) is None:
            return None
        return self.by_target.setdefault(function.name, Edit(function, old, new))

    def _compare(self, old: Routine, new: Routine) -> None:
        old_code, new_code = differing(old.body, new.body)
        has_new_interface = old.interface != new.interface
        if not (old_code or new_code or has_new_interface) or not (old.body or new.body):
            return
        if (edit := self._edit(new)) is None:
            return
        if has_new_interface:
            edit.old_code.append(old.header)
            edit.new_code.append(new.header)
            edit.watch(old, old.body[:1], is_old=True, is_edited=True)
            edit.watch(new, new.body[:1], is_old=False, is_edited=True)
        if old.signature != new.signature and not edit.function.private:
            self.notes.append(f"{edit.function.name} took {old.signature}, and now takes {new.signature}.")
        edit.old_code += old_code
        edit.new_code += new_code
        edit.watch(old, old_code, is_old=True, is_edited=True)
        edit.watch(new, new_code, is_old=False, is_edited=True)

    def _changed_values(self) -> Iterator[tuple[_Value, list[Statement], list[Statement]]]:
        for edit in self.by_target.values():
            if "." not in edit.new.qualname:
                yield (
                    _Value(edit.new.path, "", edit.new.qualname, is_function=True),
                    edit.old_code,
                    edit.new_code,
                )
        for path, parts in self._old.items():
            old, new = parts.bindings(), self._parts(path).bindings()
            # Whatever uses a new name of a module has changed itself. A class's may hide an inherited one.
            for owner, name in [*old, *(key for key in new if key not in old and ("", key[0]) in old)]:
                before, after = old.get((owner, name), []), new.get((owner, name), [])
                if codes(before) != codes(after):
                    is_import = all(
                        isinstance(each.node, ast.Import | ast.ImportFrom) for each in before + after
                    )
                    yield _Value(path, owner, name, is_import=is_import), before, after
                    if owner:  # as the default of a dataclass's field, which no method needs to name
                        yield _Value(path, "", owner.partition(".")[0]), before, after
        # A method that is added or removed changes what the class inherits.
        for routine in (*self._added, *self._removed):
            owner, _, name = routine.qualname.rpartition(".")
            if owner and ("", owner) in self._old[routine.path].bindings():
                yield _Value(routine.path, owner, name), [], []

    def _follow_values(self) -> None:
        """From each changed value to the values that are made from it, and to the functions that use one."""
        pending = list(self._changed_values())
        seen = {value for value, _, _ in pending}
        for value, before, after in pending:
            for path in self._files_that_see(value):
                parts = self._parts(path)
                by_name = not value.owner and (path == value.path or _imports(parts, value.name))
                for owner, statement in parts.outside:
                    in_its_class = (path, owner) == (value.path, value.owner)
                    if _uses(statement, value, by_name=by_name or in_its_class):
                        is_import = isinstance(statement.node, ast.Import | ast.ImportFrom)
                        names = statement.binds - ({value.name} if is_import else set())
                        made = {_Value(path, owner, name, value.is_function and is_import) for name in names}
                        pending += [(each, before, after) for each in sorted(made - seen, key=repr)]
                        seen |= made
                for routine in parts.routines.values():
                    if (users := _users(routine, value, by_name=by_name)) and (edit := self._edit(routine)):
                        edit.watch(routine, users, is_old=False, is_edited=False)
                        edit.watch(
                            edit.old, _users(edit.old, value, by_name=by_name), is_old=True, is_edited=False
                        )
                        edit.old_code += [each for each in before if each not in edit.old_code]
                        edit.new_code += [each for each in after if each not in edit.new_code]

    def _files_that_see(self, value: _Value) -> list[str]:
        index, owner = self._index, value.owner.partition(".")[0]
        paths = [value.path] if value.is_import else index.files
        texts = ((path, index.text(path)) for path in paths if path in index.files)
        return [path for path, text in texts if value.name in text and owner in text]

    def _add_helpers(self, edit: Edit) -> None:
        """A helper that only one version has is a part of the function that calls it."""
        for is_old, own, helpers in ((True, edit.old, self._removed), (False, edit.new, self._added)):
            routines = [own]
            for routine in routines:
                used = {
                    name for each in (routine.header, *routine.body) for name in each.names | each.attributes
                }
                for helper in helpers:
                    if helper not in routines and helper.node.name in used:
                        routines.append(helper)
                        edit.watch(helper, helper.body, is_old=is_old, is_edited=True)
                        (edit.old_code if is_old else edit.new_code).extend(helper.body)


def is_test_file(path: str) -> bool:
    *folders, name = Path(path).parts
    is_named_so = name in ("conftest.py", "tests.py") or name.startswith("test_") or name.endswith("_test.py")
    return is_named_so or not {"test", "tests", "testing"}.isdisjoint(folders)


def _likeness(old: Routine, new: Routine) -> float:
    if ("." in old.qualname) != ("." in new.qualname):
        return 0
    if old.qualname == new.qualname:
        return 2
    if old.node.name.endswith("__") and old.node.name != new.node.name:
        return 0
    before, after = (" ".join(codes(each.body)).split() for each in (old, new))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    if old.signature != new.signature or matcher.quick_ratio() < _LIKENESS:
        return 0
    return matcher.ratio() + (old.node.name == new.node.name) / 2


def _imports(parts: Parts, name: str) -> bool:
    imports = (each for _, each in parts.outside if isinstance(each.node, ast.ImportFrom))
    return any(each.binds & {name, "*"} for each in imports)


def _uses(statement: Statement, value: _Value, *, by_name: bool) -> bool:
    as_attribute = value.name in statement.attributes and not value.is_import
    return as_attribute or (by_name and value.name in statement.names)


def _users(routine: Routine, value: _Value, *, by_name: bool) -> list[Statement]:
    """The statements that run if the function depends on the value."""
    is_member = (
        routine.path == value.path and routine.qualname.startswith(f"{value.name}.") and not value.owner
    )
    defaults = [*routine.node.decorator_list, *routine.node.args.defaults, *routine.node.args.kw_defaults]
    in_header = (_uses(Statement(ast.Expr(each), ()), value, by_name=by_name) for each in defaults if each)
    if is_member or any(in_header):
        return routine.body[:1]
    return [] if value.is_function else [each for each in routine.body if _uses(each, value, by_name=by_name)]
