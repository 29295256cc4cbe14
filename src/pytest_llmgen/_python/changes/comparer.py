"""One comparison, from the edits to the changes."""

import ast
import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from pytest_llmgen._core.changes import Change, Compared, Comparison
from pytest_llmgen._core.log import HOW_TO_LOG, log
from pytest_llmgen._core.records import Reply, Target
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._engine.diff import changes_since
from pytest_llmgen._python.changes import stated
from pytest_llmgen._python.changes.blame import Evidence, Group
from pytest_llmgen._python.changes.describing import old_value
from pytest_llmgen._python.changes.differences import is_comparable
from pytest_llmgen._python.changes.edits import Edit, Edits
from pytest_llmgen._python.changes.examples import Sighting, confirmed, shrunk, sightings
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.parts import Statement
from pytest_llmgen._python.changes.search import Search
from pytest_llmgen._python.changes.seeds import Seeds
from pytest_llmgen._python.changes.sides import Side, Sides
from pytest_llmgen._python.explore.patterns import samples_matching
from pytest_llmgen._python.explore.seeds.examples import Example
from pytest_llmgen._python.prove.case import Case, checks, is_expectation, test_of
from pytest_llmgen._python.prove.steps import steps
from pytest_llmgen._python.rescue.pruning import PASSIVE_FIXTURES
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch

# Inputs that the search makes up on each side: for one function, at least, and for a whole diff.
_EXECUTIONS, _FEWEST_EXECUTIONS, _ALL_EXECUTIONS = 800, 200, 8000
_CONSTANTS = 40
_LONGEST_CONSTANT, _LARGEST_CONSTANT = 40, 1e15
_CONFIRMATIONS = 3
_CHANGES_PER_FUNCTION = 4


def compare(
    index: SourceIndex, launch: Launch, reference: str, *, tests: Sequence[str] = (), pool: Pool | None = None
) -> Comparison:
    """`tests` are the node ids of the user's tests that pass."""
    diff = changes_since(reference, index.root, ".py", [index.root / path for path in index.files])
    files = tuple(sorted({index.root / nodeid.partition("::")[0] for nodeid in tests}))
    suite = Suite(test_files=files, passed=tuple(tests))
    with closing(Comparer(index, suite, launch, Edits(index, diff), pool)) as comparer:
        for name in comparer.start():
            comparer.examine(name)
        return comparer.result()


class Comparer:
    """Call `start`, then `examine` for each name that it gives, then `result`."""

    def __init__(
        self,
        index: SourceIndex,
        suite: Suite,
        launch: Launch,
        edits: Edits,
        pool: Pool | None,
        failed: Sequence[str] = (),
    ) -> None:
        """`failed` are the user's tests that fail. Their calls are as real as those of `suite.passed`."""
        self._index, self._suite, self._diff, self._failed = index, suite, edits.diff, failed
        self._edits = edits
        self._sites = [site for edit in edits.by_target.values() for site in edit.sites]
        self._sides = Sides(index, launch, edits.diff, pool)
        self._evidence = Evidence(self._sites)
        self._problems = {path: f"the base cannot be parsed: {why}" for path, why in edits.unreadable.items()}
        self._examined: set[str] = set()
        self._tested: dict[str, dict[Input, str]] = defaultdict(dict)
        """By target: the calls that the diff's tests make, each with the reason to give."""
        self._documented: dict[Input, Example] = {}
        self._changes: dict[tuple[Sighting, int | None], Change | None] = {}

    def start(self) -> list[str]:
        """Returns the names of the functions to examine."""
        edits, sides, suite = self._edits.by_target, self._sides, self._suite
        if not edits:
            return []
        self._seeds = seeds = Seeds(self._index, suite, edits)
        paths = {each.path for edit in edits.values() for each in seeds.entrances(edit.function)}
        sides.open(self._edits, self._sites, paths, suite.test_prefix)
        for name, edit in edits.items():
            if why := sides.broken.get(edit.new.path) or sides.broken.get(edit.old.path):
                self._problems[name] = why
        if names := [name for name in edits if name not in self._problems]:
            nodeids = sorted({*suite.passed, *self._failed})
            edited = [nodeid for nodeid in nodeids if nodeid.partition("::")[0] in self._diff.before]
            seeds.record(sides.new, nodeids, [*self._failed, *edited])
            for given, ran, reason in stated.by_tests(
                self._index, self._diff, sides.old, seeds.recorded, suite.passed
            ):
                for name in ran & edits.keys():
                    self._tested[name].setdefault(given, reason)
        return names

    def examine(self, name: str) -> None:
        with self._contained(name):
            self._examine(name)

    @contextmanager
    def _contained(self, name: str) -> Iterator[None]:
        """A fault of ours costs one function, and must not pass for "no difference"."""
        try:
            yield
        except Exception:
            log.exception("comparing %s failed", name)
            self._problems[name] = f"a fault in pytest-llmgen; to report it, {HOW_TO_LOG}"

    def _examine(self, name: str) -> None:
        edit = self._edits.by_target[name]
        documented = {
            given: example
            for example in stated.new_examples(edit)
            for given in self._seeds.from_example(example, edit.function)
        }
        self._documented |= documented
        self._search(edit, [*self._tested[name], *documented, *self._seeds.for_edit(edit)])
        self._examined.add(name)

    def add_reply(self, name: str, reply: Reply) -> None:
        """Examine the function again, from the calls in a model's tests."""
        edit = self._edits.by_target[name]
        with self._contained(name):
            self._search(edit, self._seeds.from_reply(edit, reply.text, cut_off=reply.cut_off))

    def _search(self, edit: Edit, seeds: Sequence[Input]) -> None:
        if self._sides.has_old_conftests:
            seeds = [seed for seed in seeds if seed.fixtures <= PASSIVE_FIXTURES]
        if edit.function.private and self._has_a_new_job(edit):
            seeds = [seed for seed in seeds if not seed.is_private]
        seeds, constants = tuple(dict.fromkeys(seeds)), _constants(edit, self._sides.new.version.secrets)
        executions = min(max(_ALL_EXECUTIONS // len(self._edits.by_target), _FEWEST_EXECUTIONS), _EXECUTIONS)

        def search(side: Side) -> Sequence[Input]:
            wanted = (edit.function.name, side.is_old)
            own = {
                number: site
                for number, site in enumerate(self._sites)
                if (site.target, site.is_old) == wanted
            }
            focus = [Place(site.path, site.lines[0]) for site in own.values()]
            if not side.is_old:
                focus += [Place(each.path, each.last_line) for each in self._seeds.entrances(edit.function)]
            job = Search(side.version, seeds, frozenset(own), tuple(focus), constants, executions)
            return side.pool.run(job).results if own and seeds else ()

        old, new = self._sides.both(search)
        inputs = [given for given in dict.fromkeys([*new, *old]) if given not in self._evidence]
        found, runs = sightings(self._sides, inputs)
        log.info(
            "compared %s: %d seeds, %d inputs, %d differ",
            edit.function.name,
            len(seeds),
            len(runs),
            len(found),
        )
        self._evidence.add(edit.function.name, found, runs)

    def _has_a_new_job(self, edit: Edit) -> bool:
        """A private function is free to take other arguments, or to trade work with its callers."""
        callers = (self._edits.by_target.get(each.name) for each in self._index.callers(edit.function))
        is_traded = any(site.is_edited for caller in callers if caller for site in caller.sites)
        return is_traded or edit.old.signature != edit.new.signature

    def result(self) -> Comparison:
        changes: dict[tuple[str, str, str], Change] = {}
        for group in self._evidence.groups():
            count = sum(change.target == group.target for change in changes.values())
            with self._contained(group.target):
                if count < _CHANGES_PER_FUNCTION and (change := self._change(group)):
                    changes.setdefault(
                        (change.call, change.before, change.after), self._judged(change, group)
                    )
        functions = [self._compared(name) for name in self._edits.by_target]
        functions += [Compared(path, problem=self._problems[path]) for path in self._edits.unreadable]
        places = {
            name: (edit.function.path, edit.function.first_line)
            for name, edit in self._edits.by_target.items()
        }
        return Comparison(
            tuple(sorted(changes.values(), key=lambda change: places[change.target])),
            tuple(functions),
            tuple(map(mask_secrets, self._edits.notes)),
        )

    def _compared(self, name: str) -> Compared:
        if name in self._problems or name not in self._examined:
            return Compared(name, problem=self._problems.get(name, "the run stopped before its turn"))
        lines = (f"{site.path}:{site.lines[0]}" for site in self._evidence.unreached(name))
        return Compared(name, self._evidence.inputs_for(name), tuple(dict.fromkeys(lines)))

    def _change(self, group: Group) -> Change | None:
        function = self._edits.by_target[group.target].function
        for sighting in group.sightings[:_CONFIRMATIONS]:
            key = (sighting, group.site)
            if key not in self._changes:
                forms = dict.fromkeys([shrunk(self._sides, sighting, group.site), sighting])
                self._changes[key] = next(
                    filter(None, (confirmed(self._sides, function, each) for each in forms)), None
                )
            if change := self._changes[key]:
                return change
        return None

    def _judged(self, change: Change, group: Group) -> Change:
        edit = self._edits.by_target[group.target]
        for sighting in group.sightings:
            if reason := self._tested[group.target].get(sighting.given):
                return replace(change, verdict="intended", reason=reason)
            if example := self._documented.get(sighting.given):
                own = confirmed(self._sides, edit.function, sighting)
                if own and stated.agrees(example, own):
                    return replace(
                        change, verdict="intended", reason="a new example in its docstring shows it"
                    )
        if stated.names_the_error(edit, change):
            return replace(change, verdict="intended", reason="its docstring now names that error")
        if change.is_crash:
            return replace(change, verdict="unintended", reason="it is a new crash")
        return change

    def excerpt(self, name: str) -> str:
        """How the function, and what it uses, has changed."""
        edit = self._edits.by_target[name]
        texts = []
        for routine, others in ((edit.old, edit.old_code), (edit.new, edit.new_code)):
            own = {each.node for each in (routine.header, *routine.body)}
            nodes = [*(each.node for each in others if each.node not in own), routine.node]
            texts.append("\n".join(ast.unparse(node) for node in nodes).split("\n"))
        lines = difflib.unified_diff(texts[0], texts[1], n=20, lineterm="")
        return mask_secrets("\n".join(list(lines)[3:]))

    def old_values(self, case: Case) -> Mapping[int, str]:
        """By the number of each check that fails on the base: what its subject was there, in words."""
        if not self._examined:
            return {}
        tree = case.tree()
        ordered = steps(test_of(tree))
        (seen,) = self._sides.old.replay([Input(ast.unparse(tree), ())], spell=True)
        if seen is None or not is_comparable(seen):
            return {}
        words = {}
        for number, check in enumerate(checks(test_of(tree))):
            subject = check.body[-1] if is_expectation(check) else check
            if check in ordered and subject in ordered and ordered.index(check) in seen.failures:
                words[number] = old_value(seen, ordered.index(subject))
        return {number: text for number, text in words.items() if text}

    def target(self, name: str) -> Target:
        each = self._edits.by_target[name].function
        return Target(
            name, each.path, each.first_line, each.last_line, each.fingerprint, each.private, frozenset()
        )

    def close(self) -> None:
        self._sides.close()


def _constants(edit: Edit, secrets: Collection[str]) -> tuple[object, ...]:
    """First those that only one version has, then the rest of the changed statements, then the others."""

    def in_statements(statements: Sequence[Statement]) -> dict[str, object]:
        nodes = (node for each in statements if not isinstance(each.node, ast.Raise) for node in each.nodes)
        values = (
            node.value for node in nodes if isinstance(node, ast.Constant) and node.value not in secrets
        )
        return {repr(each): each for value in values for each in _as_inputs(value)}

    old, new = in_statements(edit.old_code), in_statements(edit.new_code)
    changed = {text: value for text, value in (old | new).items() if (text in old) != (text in new)}
    return tuple((changed | old | new | in_statements(edit.new.body)).values())[:_CONSTANTS]


def _as_inputs(value: Any) -> Sequence[object]:
    if type(value) in (int, float):
        return [value] if abs(value) < _LARGEST_CONSTANT else []
    if type(value) is not str:
        return []
    if len(value) > 1 and set(value) & set("\\^[(|*+"):
        return samples_matching(value)[:3]
    return [value] if 0 < len(value) <= _LONGEST_CONSTANT else []
