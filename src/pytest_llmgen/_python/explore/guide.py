"""Where to start exploring a function, and what to make of the inputs found."""

import ast
from collections.abc import Iterator, Sequence

from pytest_llmgen._core.records import Goal, Target
from pytest_llmgen._engine.language import Results, StartingPoint
from pytest_llmgen._python.explore.search import Material
from pytest_llmgen._python.explore.skeleton import drop_defaults, skeleton_of, slots_in
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.mutants import is_mutant, line_of
from pytest_llmgen._python.prove.pins import is_pin
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import assigned_name, is_literal, uses
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.rescue.pruning import prune
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.records import Function

_STARTING_POINTS = 4
_EDITS_FOR_A_MUTANT = 2
_EXAMPLES, _LONGEST_EXAMPLE = 20, 120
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
        focus = Place(target.path, self._scope.index.node(function).body[-1].lineno)
        constants = self._constants(function)
        examples = _examples(starting_points)
        done: set[Goal] = set()
        for point in _most_promising(starting_points, target.name, wanted):
            missing = (unreached if point.private else wanted) - done
            callees = self._scope.nodes(self._scope.called(point.payload.tree(), point.reach))
            if not missing or (point.private and "patch" in point.payload.source):
                continue
            if (skeleton := skeleton_of(point.payload, callees)) is None:
                continue
            goals = frozenset(goal for goal in missing if not is_mutant(goal))
            likely = frozenset().union(*point.reach.values())
            # Each edit takes an input further from what a person would write. A mutant is worth few.
            reach_for_mutants = _EDITS_FOR_A_MUTANT - (point.payload.origin == "explored")
            finds, effort = self._trials.explore(
                skeleton,
                focus,
                goals,
                sorted(missing - goals),
                Material(constants, examples, reach_for_mutants),
                likely,
            )
            yield Results(effort=effort)
            for found in finds:
                if not found.gains or not found.gains <= done:
                    results = self._shortest(drop_defaults(found.case, callees), found.gains)
                    done.update(*(test.goals | test.kills for test in results.tests))
                    yield results

    def _shortest(self, case: Case, gains: frozenset[Goal]) -> Results:
        """The starting point's other calls are left out, if the input does its job without them."""
        for shorter in _single_calls(case):
            results = self._examiner.examine(shorter)
            if results.findings or (
                gains and any(gains <= test.goals | test.kills for test in results.tests)
            ):
                return results
        return self._examiner.examine(case)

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


def _examples(starting_points: Sequence[StartingPoint]) -> tuple[object, ...]:
    """Inputs that someone wrote. What worked through a private name may work through a public one."""
    written = (
        point.payload for point in starting_points if point.payload.origin in ("docs", "model", "suite")
    )
    skeletons = filter(None, (skeleton_of(case, {}) for case in written))
    slots = (slot for skeleton in skeletons for slot in slots_in(test_of(skeleton.tree())))
    texts = dict.fromkeys(ast.unparse(slot) for slot in slots if is_literal(slot))
    return tuple(ast.literal_eval(text) for text in texts if len(text) <= _LONGEST_EXAMPLE)[:_EXAMPLES]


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


def _single_calls(case: Case) -> Iterator[Case]:
    """For each result that the test drops, a test that makes only that one."""
    body = test_of(case.tree()).body
    dropped = [
        at
        for at, step in enumerate(body)
        if (isinstance(step, ast.Expr) and not is_pin(step))
        or ((name := assigned_name(step)) and not any(uses(later, name) for later in body[at + 1 :]))
    ]
    for keep in reversed(dropped if 1 < len(dropped) <= 6 else []):
        tree = case.tree()
        test = test_of(tree)
        test.body = [step for at, step in enumerate(test.body[: keep + 1]) if at == keep or at not in dropped]
        prune(tree)
        yield case.edited(tree)
