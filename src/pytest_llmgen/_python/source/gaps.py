"""What the suite leaves unreached in each function, as coverage.py counts it."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from coverage import Coverage
from coverage.exceptions import CoverageException
from coverage.python import PythonFileReporter

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import FileCoverage, Target
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.guards import Guards
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.outside import script_blocks
from pytest_llmgen._python.source.parsing import Unreadable, check_compiles, compiling
from pytest_llmgen._python.source.reachability import Reachability
from pytest_llmgen._python.source.rewritten import Arc, Flow

_NEEDLES = {r"\.\.\.": "...", "TYPE_CHECKING": "TYPE_CHECKING", "pragma": "#"}
"""coverage's default exclusions are slow patterns, so an estimate tries them only on lines with these."""


class _Count(NamedTuple):
    missing_lines: Sequence[int]
    missing_branches: Sequence[Arc]
    total: int


class Gaps:
    """Takes its data from `cov` at once, so that tests which run later change nothing."""

    def __init__(
        self,
        index: SourceIndex,
        cov: Coverage,
        paths: Collection[str] | None = None,
        *,
        scripts_branch: bool = True,
    ) -> None:
        """With `paths`, only those files have targets.

        Without `scripts_branch`, a file that ran as a script need not also be imported to be fully covered.
        """
        self._scripts_branch = scripts_branch
        self._index = index
        self._files = [path for path in index.files if paths is None or path in paths]
        self._cov = cov
        self._exclusions = list(cov.get_exclude_list())
        self._reachability = Reachability(index, self._exclusions)
        self._guards = Guards(index, self._exclusions)
        self._estimates: dict[str, _Count] = {}
        self._counts: dict[str, _Count] = {}
        data = cov.get_data()
        measured = sorted(data.measured_files())
        self.branch: bool = data.has_arcs() or not any(data.lines(name) for name in measured)
        """False only where something ran and its branches were not recorded."""
        ours = {os.path.normcase(os.path.realpath(index.root / path)): path for path in index.files}
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._arcs: dict[str, set[Arc]] = defaultdict(set)
        for name in measured:
            # Under `relative_files`, names start from the folder where coverage was set up.
            candidates = (os.path.normcase(os.path.realpath(at)) for at in (index.root / name, name))
            if path := next((ours[candidate] for candidate in candidates if candidate in ours), None):
                self._lines[path].update(data.lines(name) or ())
                self._arcs[path].update(data.arcs(name) or ())

    def targets(self, *, exact: bool = True, covered_too: bool = False) -> list[Target]:
        """In source order. Unless `exact`, files that never ran get a quick estimate, of lines only."""
        targets = []
        for path in self._files:
            if not self._index.in_file(path) or (count := self._count(path, exact)) is None:
                continue
            places: dict[str, list[Place]] = defaultdict(list)
            lines = (Place(path, line) for line in count.missing_lines)
            for place in (*lines, *(Place(path, *arc) for arc in count.missing_branches)):
                if owner := self._index.at(path, place.line):
                    places[owner.name].append(place)
            for function in self._index.in_file(path):
                if covered_too or function.name in places:
                    reachable, reason = self._reachability.judge(function, places[function.name])
                    targets.append(
                        Target(
                            name=function.name,
                            path=path,
                            first_line=function.first_line,
                            last_line=function.last_line,
                            fingerprint=function.fingerprint,
                            private=function.private,
                            goals=frozenset(place.goal for place in reachable),
                            skip_reason=reason,
                        )
                    )
        return targets

    def by_file(self, *, exact: bool = True) -> dict[str, FileCoverage]:
        counts = {path: self._count(path, exact) for path in self._files}
        return {
            path: FileCoverage(
                count.total - len(count.missing_lines) - len(count.missing_branches), count.total
            )
            for path, count in counts.items()
            if count is not None
        }

    def lines_run(self, path: str) -> Collection[int]:
        """Ask after the targets: counting them drops the lines that only seem to have run."""
        return self._lines[path]

    def missing_outside_functions(self, path: str) -> set[int]:
        """Without the lines for other platforms and versions of Python."""
        count = self._count(path, exact=True)
        lines = {line for line in count.missing_lines if not self._index.at(path, line)} if count else set()
        if not lines:
            return lines
        blocks = script_blocks(self._index.tree(path))
        in_scripts = {line for each in blocks for line in range(each.lineno, (each.end_lineno or 0) + 1)}
        return lines - (self._guards.dead_code(path).lines.keys() - in_scripts)

    def can_be_imported(self, path: str) -> bool:
        has_a_name = all(part.isidentifier() for part in self._index.module_of(path).split("."))
        return has_a_name and not self._guards.dead_code(path).import_failure

    def _count(self, path: str, exact: bool) -> _Count | None:
        if not exact and not self._lines[path]:
            if path not in self._estimates:
                lines = list(self._estimated_lines(path))
                self._estimates[path] = _Count(lines, (), len(lines))
            return self._estimates[path]
        if path not in self._counts:
            try:
                with compiling():
                    self._counts[path] = self._exact_count(path)
            except (Unreadable, CoverageException) as error:
                self._index.add_problem(path, self._why_not(path) or str(error))
        return self._counts.get(path)

    def _why_not(self, path: str) -> str | None:
        try:
            check_compiles(self._index.text(path))
        except Unreadable as error:
            return str(error)
        return None

    def _exact_count(self, path: str) -> _Count:
        reporter = PythonFileReporter(str(self._index.root / path), self._cov)
        statements = reporter.lines()
        arcs: set[Arc] = set()
        if self._arcs[path]:
            self._lines[path], arcs = Flow(reporter, self._index.tree(path)).ran(self._arcs[path])
        missing_lines = sorted(statements - reporter.translate_lines(self._lines[path]))
        if not self.branch:
            return _Count(missing_lines, (), len(statements))
        exits = {line: count for line, count in reporter.exit_counts().items() if count > 1}
        partial, excluded = reporter.no_branch_lines(), reporter.excluded_lines()
        if not self._scripts_branch and "__main__" in self._index.text(path):
            blocks = script_blocks(self._index.tree(path))
            partial = partial | {each.lineno for each in blocks if each.body[0].lineno in self._lines[path]}
        missing_branches = sorted(
            (start, end)
            for start, end in reporter.arcs() - arcs
            if start in exits and start not in partial and end not in excluded
        )
        return _Count(missing_lines, missing_branches, len(statements) + sum(exits.values()))

    def _estimated_lines(self, path: str) -> Iterator[int]:
        outline = self._index.outline(path)
        excluded = set(self._lines_matching_exclusions(path))
        skip_below = None
        previous = 0
        for line, depth in zip(outline.statement_lines, outline.statement_depths, strict=True):
            if skip_below is not None and depth > skip_below:
                continue
            skip_below = depth if line in excluded else None
            if skip_below is None and line != previous:
                yield line
            previous = line

    def _lines_matching_exclusions(self, path: str) -> Iterator[int]:
        text = self._index.text(path)
        lines = text.split("\n")
        for pattern in self._exclusions:
            needle = next((needle for part, needle in _NEEDLES.items() if part in pattern), "")
            if needle in text:
                search = re.compile(pattern).search
                yield from (number for number, line in enumerate(lines, 1) if needle in line and search(line))


def select(targets: Sequence[Target], patterns: Sequence[str], root: Path) -> list[Target]:
    """The targets that any pattern names; all of them where there is no pattern."""
    matchers = [_Pattern(pattern, root) for pattern in patterns]
    return [
        target
        for target in targets
        if not matchers or any(matcher.matches(target.name, target.path) for matcher in matchers)
    ]


def selects_file(patterns: Sequence[str], root: Path, path: str, module: str, *, wholly: bool) -> bool:
    """Whether a pattern names all of a file or, unless `wholly`, something in it."""
    return any(_Pattern(pattern, root).names_file(path, module, wholly=wholly) for pattern in patterns)


def check_patterns(index: SourceIndex, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        matcher = _Pattern(pattern, index.root)
        if any(matcher.matches(function.name, function.path) for function in index.functions.values()):
            continue
        problem = next((one for one in index.problems if matcher.holds(one.path)), None)
        if problem:
            hint = f"{problem.path} was skipped: {problem.message}"
        elif path := next((path for path in index.files if _is_script(index, matcher, path)), None):
            hint = f"all the code of {path} is outside any function, so move it into one"
        elif nearest := _nearest_names(index, pattern):
            hint = f"did you mean {' or '.join(nearest)}?"
        else:
            hint = "give a file, or pkg.mod:Class.method, within --llmgen-source"
        raise SettingsError(f"--llmgen-target={pattern} matches no function; {hint}")


def _is_script(index: SourceIndex, matcher: "_Pattern", path: str) -> bool:
    is_named = matcher.names_file(path, index.module_of(path), wholly=True)
    return is_named and bool(index.outline(path).statement_lines)


def _nearest_names(index: SourceIndex, pattern: str) -> list[str]:
    spellings = {name: name for name in (*index.files, *index.modules, *index.functions)}
    for function in index.functions.values():
        spellings.setdefault(function.qualname, function.name)
        spellings.setdefault(function.qualname.rpartition(".")[2], function.name)
    close = difflib.get_close_matches(pattern, spellings, n=3, cutoff=0.7)
    return list(dict.fromkeys(spellings[name] for name in close))


class _Pattern:
    def __init__(self, text: str, root: Path) -> None:
        # A path may start from the working folder or from the root.
        places = [os.path.abspath(base / text) for base in (Path.cwd(), root)]
        existing = next((place for place in places if os.path.exists(place)), None)
        self._path = Path(os.path.relpath(existing, root)).as_posix() if existing else None
        self._glob = text.replace("\\", "/")
        file, separator, name = text.replace("::", ":", 1).replace("::", ".").rpartition(":")
        self._file = _Pattern(file, root) if separator and file.endswith(".py") else None
        self._module, self._name = file, name

    def holds(self, path: str) -> bool:
        if self._path is not None:
            return self._path in (".", path) or path.startswith(f"{self._path}/")
        return self._glob.endswith((".py", "/*", "/**")) and (
            fnmatchcase(path, self._glob) or fnmatchcase(path, f"*/{self._glob}")
        )

    def names_file(self, path: str, module: str, *, wholly: bool) -> bool:
        if self.holds(path):
            return True
        if not self._module:
            return _is_within(module, self._name) or (not wholly and self._name.startswith(f"{module}."))
        in_module = self._file.holds(path) if self._file else fnmatchcase(module, self._module)
        return in_module and not wholly

    def matches(self, name: str, path: str) -> bool:
        module, _, label = name.partition(":")
        label = label if "#" in self._name else label.partition("#")[0]
        if self.holds(path):
            return True
        if self._module:
            in_module = self._file.holds(path) if self._file else fnmatchcase(module, self._module)
            return in_module and _is_within(label, self._name)
        spellings = (f"{module}.{label}", label, label.rpartition(".")[2])
        return any(_is_within(spelling, self._name) for spelling in spellings)


def _is_within(dotted_name: str, pattern: str) -> bool:
    return fnmatchcase(dotted_name, pattern) or fnmatchcase(dotted_name, f"{pattern}.*")
