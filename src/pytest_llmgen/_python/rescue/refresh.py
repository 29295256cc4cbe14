"""Records observed values anew. A test in which anything else fails is left as it is."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._core.records import KeptTest, Oracle, Rejected
from pytest_llmgen._engine.language import Choice, Recorded, RefreshResult, Rerecorded
from pytest_llmgen._python.prove.case import Case, Mark, TestDef, checks, is_check, mark_of, test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.specification import unproved
from pytest_llmgen._python.prove.steps import add_imports, steps, subject_of, substitute, uses
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.imports import absolute, package_around
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import root_name
from pytest_llmgen._python.write import files
from pytest_llmgen._python.write.as_unittest import as_function
from pytest_llmgen._python.write.editing import read
from pytest_llmgen._python.write.module import Renderer, groups
from pytest_llmgen._python.write.namespace import Namespace
from pytest_llmgen._python.write.naming import names_for
from pytest_llmgen._python.write.tidying import drop_checks

# A name with one of these states the result, and would lie once the result has changed.
_STATES_THE_RESULT = re.compile(r"_(returns|raises|rejects)(_|$)")
# A value that is no longer a literal is described by this many of its parts.
_STAND_INS = 3


@dataclass(frozen=True)
class Refresher:
    root: Path
    scope: Scope
    trials: Trials
    examiner: Examiner
    renderer: Renderer
    implicated: Collection[str]

    def refresh(self, tests: Sequence[Recorded]) -> RefreshResult:
        by_file: dict[Path, list[Recorded]] = defaultdict(list)
        for test in tests:
            by_file[test.path].append(test)
        contents, rerecorded = {}, []
        for path, recorded in by_file.items():
            namespace = Namespace(files.parse(path), self.scope.index, package_around(path))
            renewed = {test: new for test in recorded if (new := self._renewed(test, namespace))}
            if not renewed:
                continue
            blocks = {old.name: "\n\n\n".join(test.code for test in new) for old, new in renewed.items()}
            contents[path] = files.replaced(path, self.root, namespace.imports, blocks)
            before, after = files.code_of(read(path)), files.code_of(decode_source(contents[path]))
            for old, new in renewed.items():
                shown = tuple(replace(test, code=after[test.nodeid.partition("::")[2]]) for test in new)
                rerecorded.append(Rerecorded(old, before[old.name], shown))
        return RefreshResult(contents, tuple(rerecorded))

    def _renewed(self, test: Recorded, namespace: Namespace) -> list[KeptTest]:
        old = _cases(test, self.scope.index)
        new = [self._rerecorded(case) for case in old]
        cases = [case for case in new if case]
        if len(cases) < len(old) or cases == old:
            return []
        home = self.scope.index.functions[test.target.name]
        choices = []
        for case in cases:
            names = names_for(case, home, frozenset(), frozenset(), self.scope)
            plain = unproved(case.key, case, home, names, set(), 1)
            passing = replace(plain, payload=replace(plain.payload, may_fail=False))
            choices.append(Choice(passing, frozenset()))
        before = {case.key: _kind_of_result(was) for case, was in zip(cases, old, strict=True)}
        kept: list[KeptTest] = []
        owner, _, name = test.name.rpartition("::")
        for members in groups(choices):
            flipped = any(_kind_of_result(m.test.payload.case) != before[m.test.key] for m in members)
            name_is_free = not any(each.nodeid.endswith(f"::{test.name}") for each in kept)
            keeps_name = name_is_free and not (flipped and _STATES_THE_RESULT.search(name))
            one = self.renderer.test(test.path, namespace, members, name * keeps_name, as_method=bool(owner))
            kept.append(replace(one, nodeid=one.nodeid.replace("::", f"::{owner}::")) if owner else one)
        return kept

    def _rerecorded(self, case: Case) -> Case | None:
        """The case itself where it passes; None where it fails for more than an observed value."""
        first = self.trials.observe(case)
        ordered = steps(test_of(case.tree()))
        failing = [ordered[n] for n, seen in first.steps.items() if seen.raised and is_check(ordered[n])]
        if first.rejected is None and first.stopped_at is None and not failing:
            return case
        if first.rejected or any(name in self.implicated for name in self.scope.by_function(first.reached)):
            return None
        repaired = self.examiner.rerecord(case, first)
        if repaired is None or _promises(repaired) != _promises(case):
            return None
        renewed = _without_additions(repaired, case)
        return None if isinstance(self.trials.prove(renewed, (), first.reached), Rejected) else renewed


def _cases(test: Recorded, index: SourceIndex) -> list[Case]:
    """One for each row of its table."""
    cases = []
    owner_name, _, name = test.name.rpartition("::")
    for row, sources in enumerate(test.sources):
        tree = _with_absolute_imports(test.path)
        owner = next((n for n in tree.body if isinstance(n, ast.ClassDef) and n.name == owner_name), None)
        function = next((n for n in (owner or tree).body if isinstance(n, TestDef) and n.name == name), None)
        if function is None:
            return []
        tree.body = [*(node for node in tree.body if node is not (owner or function)), function]
        if owner:
            base = Namespace(tree, index).meanings_in(tree.body).get(root_name(owner.bases[0]), "")
            is_djangos = base.startswith("django")
            as_function(function, row if len(test.sources) > 1 else None, is_djangos=is_djangos)
            add_imports(tree, {"import pytest"})
            if uses(function, "self"):  # it sets up a folder or a variable in unittest's way
                return []
        elif len(test.sources) > 1:
            _fill_in_row(function, row)
        prune(tree)
        case = Case.of(tree, "model")
        if len(case.marks) != len(sources):
            return []
        cases.append(replace(case, marks=tuple(map(Mark, sources))))
    return cases


def _with_absolute_imports(path: Path) -> ast.Module:
    """A trial runs it in another folder."""
    tree = files.parse(path)
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            node.module, node.level = absolute(node, package_around(path)), 0
    return tree


def _fill_in_row(test: TestDef, number: int) -> None:
    table = test.decorator_list.pop(0)
    assert isinstance(table, ast.Call) and isinstance(table.args[1], ast.List)
    names, row = ast.literal_eval(table.args[0]), table.args[1].elts[number]
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    cells = row.elts if len(names) > 1 and isinstance(row, ast.Tuple | ast.List) else [row]
    values = dict(zip(names, cells, strict=True))
    test.args.args = [argument for argument in test.args.args if argument.arg not in values]
    for node in list(ast.walk(test)):
        if isinstance(node, ast.Name) and node.id in values:
            substitute(test, node, values[node.id])


def _promises(case: Case) -> list[str]:
    """The checks that someone stated, rather than recorded."""
    stated = (check for check in checks(test_of(case.tree())) if mark_of(check).oracle is not Oracle.OBSERVED)
    return [ast.unparse(check) for check in stated]


def _without_additions(new: Case, old: Case) -> Case:
    """Repair offers all that can be said of each value. Only what stands in for an old check is wanted."""

    def subject(check: ast.stmt) -> str:
        return ast.unparse(subject_of(check) or check)

    tree = new.tree()
    test = test_of(tree)
    optional = [check for check in checks(test) if mark_of(check).optional]
    missing = {*map(subject, checks(test_of(old.tree())))}
    missing -= {subject(check) for check in checks(test) if check not in optional}
    wanted = [check for check in optional if subject(check) in missing]
    needless = [
        check for check in optional if check not in (wanted or optional[: _STAND_INS * bool(missing)])
    ]
    drop_checks(test, needless)
    prune(tree)
    return new.edited(tree)


def _kind_of_result(case: Case) -> list[str]:
    return re.findall(r"pytest\.raises\(\w+|is (?:True|False|None)$|== (?:''|\[\]|\{\})$", case.source, re.M)
