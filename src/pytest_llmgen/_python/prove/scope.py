"""What counts in this run: the suite's gaps, and the mutants that the suite cannot have killed."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pytest_llmgen._core.records import Goal, Target
from pytest_llmgen._python.prove.mutants import is_mutant, line_of, mutants_of
from pytest_llmgen._python.source.goals import Place, place_of
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode

# One test is run against at most this many mutants, so that its trial does not grow with the project.
_MUTANTS_PER_TEST = 500


class Scope:
    def __init__(self, index: SourceIndex, targets: Sequence[Target], *, mutate: bool) -> None:
        self.index = index
        self.goals = frozenset(goal for target in targets for goal in target.goals if not is_mutant(goal))
        self.documentation: dict[str, str] = {}
        """By target: what is written about it outside its source."""
        self.unkilled: dict[str, frozenset[Goal]] = {}
        """By target: the mutants whose kill is news."""
        self._goals_of = {target.name: target.goals for target in targets}
        self._at_line: dict[Goal, list[Goal]] = defaultdict(list)
        self._mattering: set[Goal] = set()
        for target in targets:
            mutants = mutants_of(index.node(index.functions[target.name]), target.path) if mutate else []
            gap_lines = {line_of(goal).line for goal in target.goals if not is_mutant(goal)}
            # A line that ran but lacks a branch has mutants too. They show that a test can fail, and no more.
            for mutant in mutants:
                if mutant.body_line in gap_lines or mutant.id in target.goals:
                    self._at_line[Place(target.path, mutant.line).goal].append(mutant.id)
            self.unkilled[target.name] = frozenset(
                mutant.id
                for mutant in mutants
                if mutant.id in target.goals or Place(target.path, mutant.body_line).goal in target.goals
            )
            self._mattering |= {mutant.id for mutant in mutants if mutant.matters}
        self.all_unkilled = frozenset().union(*self.unkilled.values())

    def wanted_in(self, name: str) -> frozenset[Goal]:
        """The goals and mutants of one function."""
        return self._goals_of.get(name, frozenset()) | self.unkilled.get(name, frozenset())

    def owner(self, goal: Goal) -> Function | None:
        return owner_of(self.index, line_of(goal))

    def by_function(self, goals: Iterable[Goal]) -> dict[str, frozenset[Goal]]:
        grouped = defaultdict(set)
        for goal in goals:
            if function := self.owner(goal):
                grouped[function.name].add(goal)
        return {name: frozenset(found) for name, found in sorted(grouped.items())}

    def mutants_on(self, goals: Iterable[Goal]) -> list[Goal]:
        lines = sorted({line_of(goal) for goal in goals})
        return [mutant for line in lines for mutant in self._at_line.get(line.goal, ())]

    def mutants_for(self, reach: Mapping[str, frozenset[Goal]], first: Iterable[str]) -> tuple[Goal, ...]:
        """For a test with this reach. Those that matter lead, then those in the functions `first`."""
        names = dict.fromkeys(name for name in (*first, *reach) if name in reach)
        mutants = [mutant for name in names for mutant in self.mutants_on(reach[name])]
        mutants.sort(key=lambda mutant: mutant not in self._mattering)
        return tuple(mutants[:_MUTANTS_PER_TEST])

    def entered(self, entries: Iterable[Place]) -> list[Function]:
        """The functions that begin at these places."""
        return [
            function
            for place in entries
            for function in self.index.in_file(place.path)
            if function.first_line == place.line
        ]

    def called(
        self, tree: ast.Module, runs: Iterable[str], within: Sequence[ast.AST] = ()
    ) -> dict[str, Function]:
        """Of the functions that ran, those that the test names, by that name and in its order.

        With `within`, only those parts of the test are read.
        """
        origins = {
            alias.asname or alias.name: self.index.origin(node.module, alias.name)
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module
            for alias in node.names
        }
        by_name: dict[str, list[Function]] = defaultdict(list)
        for function in map(self.index.functions.__getitem__, sorted(runs)):
            *owners, name = function.qualname.split(".")
            if function.kind != "nested":
                by_name[owners[-1] if owners and name in CONSTRUCTORS else name].append(function)

        def meant_by(node: ast.Name | ast.Attribute) -> Function | None:
            def is_imported(function: Function) -> bool:
                return (function.module, function.qualname.partition(".")[0]) in origins.values()

            if isinstance(node, ast.Attribute):
                return min(by_name[node.attr], key=lambda f: (not is_imported(f), f.private), default=None)
            module, name = origins.get(node.id) or ("", node.id)
            found = (f for f in by_name[name] if f.qualname.partition(".")[0] == name)
            return next((f for f in found if module in ("", f.module)), None)

        parts = within or [tree.body[-1]]
        mentions = [n for part in parts for n in ast.walk(part) if isinstance(n, ast.Name | ast.Attribute)]
        mentions.sort(key=lambda node: (node.end_lineno or 0, node.end_col_offset or 0))
        meant = ((node, meant_by(node)) for node in mentions)
        return {node.id if isinstance(node, ast.Name) else node.attr: f for node, f in meant if f}

    def nodes(self, called: Mapping[str, Function]) -> dict[str, FunctionNode]:
        return {name: self.index.node(function) for name, function in called.items()}

    def docs_of(self, function: Function) -> str:
        """Its docstring and other documentation; for a constructor, its class's docstring too."""
        is_constructor = function.qualname.endswith(("__init__", "__post_init__"))
        owner = self.class_of(function) if is_constructor else None
        texts = self.index.docstring(function), ast.get_docstring(owner) if owner else None
        return "\n\n".join(filter(None, [*texts, self.documentation.get(function.name)]))

    def class_of(self, function: Function) -> ast.ClassDef | None:
        holders = [
            node
            for node in ast.walk(self.index.tree(function.path))
            if isinstance(node, ast.ClassDef) and node.lineno <= function.first_line <= (node.end_lineno or 0)
        ]
        return holders[-1] if holders and function.kind not in ("function", "nested") else None


def owner_of(index: SourceIndex, place: Place) -> Function | None:
    """The function whose body holds the line, or else the one that the line decorates."""
    if holder := index.at(place.path, place.line):
        return holder
    around = (each for each in index.in_file(place.path) if each.first_line <= place.line <= each.last_line)
    return next((each for each in around if place.line < index.node(each).lineno), None)


def paths_of(goals: Iterable[Goal]) -> frozenset[str]:
    return frozenset(place_of(goal).path for goal in goals)
