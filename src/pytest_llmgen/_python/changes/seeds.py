"""The inputs that the search for a difference starts from."""

import ast
import itertools
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pytest_llmgen._python.changes.edits import Edit
from pytest_llmgen._python.changes.inputs import Input
from pytest_llmgen._python.changes.recording import Entry, Record, Recorded
from pytest_llmgen._python.changes.sides import Side
from pytest_llmgen._python.context.routes import routes_to
from pytest_llmgen._python.context.suite import SuiteReader
from pytest_llmgen._python.explore.seeds.examples import Example, examples_in
from pytest_llmgen._python.explore.seeds.signature import calls_by_signature
from pytest_llmgen._python.explore.skeleton import skeleton_of
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import FunctionNode

T = TypeVar("T")

_PUBLIC_CALLERS = 3
_CLOSEST_TESTS = 40
_TESTS = 300
_ADOPTED_TESTS, _ADOPTED_CASES = 3, 4
_EXAMPLES = 15
# Of the suite's calls. Each shape is compiled several times, which costs as much as thirty runs.
_SHAPES, _INPUTS = 25, 300
_SHAPES_WITH_DEFAULTS = 8
_INPUTS_WITH_DEFAULTS = 30


class Seeds:
    def __init__(self, index: SourceIndex, suite: Suite, edits: Mapping[str, Edit]) -> None:
        self._index, self._edits = index, edits
        self._mender = Mender(index, suite, allow_private=True)
        self._suite = SuiteReader(index, suite)
        self.recorded: list[Recorded] = []

    def entrances(self, function: Function) -> list[Function]:
        """The function, and the nearest public ones that lead to it if it is not public itself."""
        if not function.private and not function.qualname.endswith("__"):
            return [function]
        callers = (route[0] for route in routes_to(self._index, function) if len(route) > 1)
        return [function, *itertools.islice((each for each in callers if not each.private), _PUBLIC_CALLERS)]

    def record(self, side: Side, nodeids: Sequence[str], first: Sequence[str]) -> None:
        """Run the tests that are most likely to reach an edit, and others only where those do not."""
        index = self._index
        closest = {
            (test.path.name, test.name)
            for edit in self._edits.values()
            for test in self._suite.closest(edit.function, _CLOSEST_TESTS)
        }
        likely = [nodeid for nodeid in nodeids if _file_and_name(nodeid) in closest]
        others = sorted(set(nodeids).difference(likely, first))
        batches = (dict.fromkeys([*first, *_sample(likely, _TESTS)]), _sample(others, _TESTS))
        functions = (each for each in index.functions.values() if each.kind != "nested")
        entries = {
            (each.path, each.first_line): Entry(each, *index.public_import(each)) for each in functions
        }
        wanted: dict[tuple[str, int], frozenset[str]] = {}
        for name, edit in self._edits.items():
            for each in index.in_file(edit.function.path):
                if edit.function.first_line <= each.first_line <= edit.function.last_line:
                    wanted[each.path, each.first_line] = frozenset({name})
        for batch in batches:
            reached = {name for test in self.recorded for _, ran in test.scripts for name in ran}
            if batch and not self._edits.keys() <= reached:
                self.recorded += side.pool.run(Record(side.version, tuple(batch), entries, wanted)).results

    def for_edit(self, edit: Edit) -> list[Input]:
        entrances = self.entrances(edit.function)
        written = self._from_suite(edit.function.name)
        for function in entrances:
            for example in self._examples(function)[:_EXAMPLES]:
                written += self.from_example(example, function)
        for test in self._suite.closest(edit.function, _ADOPTED_TESTS):
            cases = self._mender.adopt(test.path, test.name, edit.function)[:_ADOPTED_CASES]
            written += _inputs(cases, is_written=True)
        guessed = []
        for function in entrances:
            if function.kind != "nested":
                reply = calls_by_signature(self._index, function, lambda _: True)
                guessed += _inputs(self._mender.mend(reply, function, origin="hints").cases, is_written=False)
        seeds = [*written, *guessed]
        return list(dict.fromkeys([*seeds, *self._with_defaults(seeds, entrances)]))

    def from_reply(self, edit: Edit, text: str, *, cut_off: bool) -> list[Input]:
        """A model may get a type wrong, so the hints must vouch for its calls as for our own guesses."""
        seeds = _inputs(self._mender.mend(text, edit.function, cut_off=cut_off).cases, is_written=False)
        return list(dict.fromkeys([*seeds, *self._with_defaults(seeds, self.entrances(edit.function))]))

    def from_example(self, example: Example, function: Function) -> list[Input]:
        name = function.qualname + "("
        setup = [line for line in example.setup if not line.startswith((name, f"print({name}"))]
        code = "def test_example():\n" + textwrap.indent("\n".join([*setup, example.source]), "    ")
        cases = self._mender.mend(f"```python\n{code}\n```", function, origin="docs").cases
        return _inputs(cases[-1:], is_written=True)

    def _examples(self, function: Function) -> list[Example]:
        owner = function.qualname.rpartition(".")[0]
        classes = (node for node in self._index.tree(function.path).body if isinstance(node, ast.ClassDef))
        docstrings = [self._index.docstring(function)]
        docstrings += [ast.get_docstring(node) or "" for node in classes if node.name == owner]
        return [example for docstring in docstrings for example in examples_in(docstring)]

    def _from_suite(self, target: str) -> list[Input]:
        """First those that run another line of the function, then the shortest."""
        scripts = {code: ran for test in self.recorded for code, ran in test.scripts if target in ran}
        novel: list[str] = []
        lines: set[str] = set()
        ordered = sorted(scripts, key=lambda code: (len(code), code))
        for code in ordered:
            if not scripts[code] <= lines:
                novel.append(code)
                lines |= scripts[code]
        chosen: list[Input] = []
        shapes: set[str] = set()
        for code in dict.fromkeys([*novel, *_sample(ordered, _INPUTS)]):
            if (given := input_of(code)) and (given.shape in shapes or len(shapes) < _SHAPES):
                shapes.add(given.shape)
                chosen.append(given)
        return chosen

    def _with_defaults(self, seeds: Sequence[Input], entrances: Iterable[Function]) -> Iterator[Input]:
        """With the optional parameters spelled out, so that the search can vary them too."""
        callees: dict[str, FunctionNode] = {}
        for function in entrances:
            edit = self._edits.get(function.name)
            if edit is None or edit.old.signature == edit.new.signature:
                *owners, name = function.qualname.split(".")
                callees[owners[-1] if owners and name == "__init__" else name] = self._index.node(function)
        shapes = list(dict.fromkeys(seed.shape for seed in seeds))[:_SHAPES_WITH_DEFAULTS]
        for seed in _sample([seed for seed in seeds if seed.shape in shapes], _INPUTS_WITH_DEFAULTS):
            if skeleton := skeleton_of(Case.of(seed.tree(), "explored"), callees):
                yield replace(Input.of(skeleton.tree()), is_trusted=seed.is_trusted)


def input_of(script: str) -> Input | None:
    try:
        return Input.of(ast.parse(script), is_trusted=True, is_written=True)
    except (SyntaxError, ValueError):  # as where `**options` held a key that is no name
        return None


def _inputs(cases: Iterable[Case], *, is_written: bool) -> list[Input]:
    skeletons = filter(None, (skeleton_of(case, {}) for case in cases))
    return [Input.of(each.tree(), is_trusted=is_written, is_written=is_written) for each in skeletons]


def _file_and_name(nodeid: str) -> tuple[str, str]:
    file, *names = nodeid.partition("[")[0].split("::")
    return file.rpartition("/")[2], ".".join(names)


def _sample(items: Sequence[T], most: int) -> Sequence[T]:
    """Evenly spread."""
    return items if len(items) <= most else [items[number * len(items) // most] for number in range(most)]
