"""Where to start exploring a function, and what to make of the inputs found.

A search is costly, and goes only a few edits from its start. So it starts from a few tests that already
stand at different places where something is missing, public ones first: a goal that they reach is not
sought again through a private name. Each find is cut to the statements that matter, and then proved.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pytest_llmgen._core.records import Goal, Target
from pytest_llmgen._engine.language import Results, StartingPoint
from pytest_llmgen._python.explore.samples import samples_for
from pytest_llmgen._python.explore.search import Found, Material
from pytest_llmgen._python.explore.skeleton import (
    class_named_by,
    defaults_of,
    drop_defaults,
    skeleton_of,
    slots_in,
)
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.mutants import is_mutant, line_of
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import add_imports, assigned_name, is_literal
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, called_name, walk

_STARTING_POINTS = 4
_EDITS_FOR_A_MUTANT = 2
_EXAMPLES, _LONGEST_EXAMPLE = 20, 120
_NEARBY_FUNCTIONS = 6
_CONSTANTS = 30
_LONGEST_CONSTANT = 24
_LARGEST_CONSTANT = 10**9


class Guide:
    def __init__(self, scope: Scope, trials: Trials, examiner: Examiner) -> None:
        self._scope, self._trials, self._examiner = scope, trials, examiner

    def explore(
        self,
        target: Target,
        starting_points: Sequence[StartingPoint],
        wanted: frozenset[Goal],
        unreached: frozenset[Goal],
    ) -> Iterator[Results]:
        function = self._scope.index.functions[target.name]
        focus = self._place_in(function)
        texts = samples_for(self._scope.index, function.module).texts
        constants = self._constants(function)
        by_role = self._examples(starting_points)
        all_leads = self._leads(function, starting_points)
        done: set[Goal] = set()
        for point in _most_promising(starting_points, target.name, wanted):
            missing = (unreached if point.private else wanted) - done
            called = self._scope.called(point.payload.tree(), point.reach)
            callees = self._scope.nodes(called)
            if not missing or (point.private and "patch" in point.payload.source):
                continue
            skeleton = skeleton_of(self._with_named_defaults(point.payload, called.values()), callees)
            if skeleton is None:
                continue
            goals = frozenset(goal for goal in missing if not is_mutant(goal))
            leads = frozenset() if point.private else all_leads - done
            likely = frozenset().union(*point.reach.values())
            # Each edit takes an input further from what a person would write. A mutant is worth few.
            reach_for_mutants = _EDITS_FOR_A_MUTANT - (point.payload.origin == "explored")
            nearby = self._nearby(function, point) if goals or leads else ()
            roles = self._roles(skeleton, point)
            examples = {slot: by_role.get(role, ()) for slot, (_, role) in enumerate(roles)}
            material = Material(constants, examples, reach_for_mutants, texts, _word_of(skeleton), nearby)
            finds, effort = self._trials.explore(
                skeleton, focus, goals | leads, sorted(missing - goals), material, likely
            )
            yield Results(effort=effort)
            for found in finds:
                if not found.gains or not found.gains <= done:
                    results = self._shortest(found, callees)
                    done.update(*(test.goals | test.kills for test in results.tests))
                    yield results

    def _place_in(self, function: Function) -> Place:
        return Place(function.path, self._scope.index.node(function).body[-1].lineno)

    def _nearby(self, function: Function, point: StartingPoint) -> tuple[Place, ...]:
        """The functions of its file that the starting point runs, then those that it calls."""
        index = self._scope.index
        names = _names_called(index.node(function))
        others = [each for each in index.in_file(function.path) if each != function and each.kind != "nested"]
        running = [each for each in others if each.name in point.reach]
        named = [each for each in others if each.qualname.rpartition(".")[2] in names]
        return tuple(map(self._place_in, dict.fromkeys([*running, *named])))[:_NEARBY_FUNCTIONS]

    def _leads(self, function: Function, starting_points: Sequence[StartingPoint]) -> frozenset[Goal]:
        """The first line of each private function that it may lead to, and that no starting point enters.

        Nothing else would get there: no call of one is made up, and its own search has nowhere to start.
        """
        index = self._scope.index
        entered = {name for point in starting_points for name in point.reach}
        leads = set()
        pending, others = [function], set(index.in_file(function.path)) - {function}
        while pending:
            names = _names_called(index.node(pending.pop()))
            called = {each for each in others if each.qualname.rpartition(".")[2] in names}
            others -= called
            pending += called
            for callee in called:
                if callee.private and callee.name not in entered:
                    lines = (Place(callee.path, each.lineno).goal for each in index.node(callee).body)
                    leads.update([line for line in lines if line in self._scope.goals][:1])
        return frozenset(leads)

    def _with_named_defaults(self, case: Case, called: Iterable[Function]) -> Case:
        """Imports the class of a default such as `Unit.METRE`, so that its other members can be tried."""
        tree = case.tree()
        taken = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        imports = set()
        for function in called:
            for _, default in defaults_of(self._scope.index.node(function)):
                name = class_named_by(default)
                if name and name not in taken and (home := self._home_of(name, function)):
                    imports.add(f"from {home} import {name}")
        add_imports(tree, imports)
        return case.edited(tree) if imports else case

    def _home_of(self, name: str, function: Function) -> str | None:
        """The module from which to import a name that the function's module has."""
        for statement in self._scope.index.tree(function.path).body:
            if isinstance(statement, ast.ClassDef) and statement.name == name:
                return function.module
            if isinstance(statement, ast.ImportFrom) and name in imported_names([statement]):
                is_plain = not statement.level and all(alias.asname != name for alias in statement.names)
                return statement.module if is_plain else function.module
        return None

    def _shortest(self, found: Found, callees: Mapping[str, FunctionNode]) -> Results:
        """The first of its forms whose checks really gain as much as the whole one's."""
        tried = []
        for case in (*found.shorter, found.case):
            results = self._examiner.examine(drop_defaults(case, callees))
            gained = found.gains & frozenset().union(*(test.goals | test.kills for test in results.tests))
            if gained == found.gains:
                return results
            tried.append((gained, results))
        whole, results = tried[-1]
        # Without some of its set-up, a crash may be our own doing. So only the whole one's findings count.
        return next(each for gained, each in tried if gained >= whole) if whole else results

    def _examples(self, starting_points: Sequence[StartingPoint]) -> dict[str, tuple[object, ...]]:
        """Inputs that someone wrote, by role."""
        texts: dict[str, dict[str, None]] = defaultdict(dict)
        for point in starting_points:
            is_written = point.payload.origin in ("docs", "model", "suite")
            if is_written and (skeleton := skeleton_of(point.payload, {})):
                for slot, role in self._roles(skeleton, point):
                    if is_literal(slot) and len(text := ast.unparse(slot)) <= _LONGEST_EXAMPLE:
                        texts[role][text] = None
        return {role: tuple(map(ast.literal_eval, each))[:_EXAMPLES] for role, each in texts.items()}

    def _roles(self, skeleton: Case, point: StartingPoint) -> list[tuple[ast.expr, str]]:
        """Each slot, with the name of the other call that it feeds, such as `write_text`.

        The project's functions share one role: what a private one took may work through a public one.
        """
        tree = skeleton.tree()
        own = self._scope.called(tree, point.reach)
        roles: dict[ast.AST, str] = {}
        for call in ast.walk(tree):  # outer calls come first
            if isinstance(call, ast.Call):
                role = "" if called_name(call) in own else called_name(call)
                roles |= dict.fromkeys(walk(*call.args, *call.keywords), role)
        return [(slot, roles.get(slot, "")) for slot in slots_in(test_of(tree))]

    def _constants(self, function: Function) -> tuple[object, ...]:
        """Those in the function, then those in the module-level values that it names."""
        index = self._scope.index
        node = index.node(function)
        names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        definitions = [each for each in index.tree(function.path).body if assigned_name(each) in names]
        found: list[object] = [
            constant.value
            for root in (*node.body, *definitions)
            for constant in _without_wording(root)
            if isinstance(constant, ast.Constant) and _is_input_like(constant.value)
        ]
        return tuple({repr(value): value for value in found}.values())[:_CONSTANTS]


def _names_called(function: ast.AST) -> set[str]:
    return {called_name(node) for node in ast.walk(function) if isinstance(node, ast.Call)}


def _word_of(skeleton: Case) -> str:
    """The last word of its longest text, which is likelier to be content than a keyword of some format."""
    nodes = [node for slot in slots_in(test_of(skeleton.tree())) for node in ast.walk(slot)]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    words = re.findall(r"\b[a-z]{3,12}\b", max(texts, key=len, default="").lower())
    return words[-1] if words else "abc"


def _is_wording(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def _without_wording(node: ast.AST) -> Iterator[ast.AST]:
    if not _is_wording(node):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _without_wording(child)


def _is_input_like(value: object) -> bool:
    if type(value) is str:
        return 0 < len(value) <= _LONGEST_CONSTANT and not set(value) & set("\\^{[(|")
    return type(value) in (int, float) and abs(value) < _LARGEST_CONSTANT  # type: ignore[arg-type]


def _most_promising(
    starting_points: Sequence[StartingPoint], name: str, wanted: frozenset[Goal]
) -> list[StartingPoint]:
    """Those that stand at the most places where something is missing; public ones first."""
    chosen: list[StartingPoint] = []
    for private in (False, True):
        places = {line_of(goal).goal for goal in wanted}
        candidates = [point for point in starting_points if point.private == private]
        for _ in range(min(_STARTING_POINTS // (1 + private), len(candidates))):
            best = max(
                candidates, key=lambda point: (len(places & point.reach[name]) + 0.5) / (point.cost + 10)
            )
            places -= best.reach[name]
            candidates.remove(best)
            chosen.append(best)
    return chosen
