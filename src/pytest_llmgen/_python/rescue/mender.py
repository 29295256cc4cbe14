"""The steps from a reply to its cases, in order."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._python.prove.authored import AuthoredTest
from pytest_llmgen._python.prove.case import Case, Origin, TestDef
from pytest_llmgen._python.rescue.assemble import Assembly, hoist_imports, qualify_pytest
from pytest_llmgen._python.rescue.blocks import Block, is_pasted, sort_block
from pytest_llmgen._python.rescue.classes import is_test, is_test_class
from pytest_llmgen._python.rescue.environment import Environment
from pytest_llmgen._python.rescue.extract import find_code, read
from pytest_llmgen._python.rescue.idioms import simplify_checks, tidy
from pytest_llmgen._python.rescue.imports import Importer
from pytest_llmgen._python.rescue.limits import MAX_CASES, MAX_REPLY_CHARS, MAX_STATEMENTS, Unfit
from pytest_llmgen._python.rescue.plugins import drop_marks, fit_async, replace_mocker
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.rescue.slicing import Place, Slicer, places_of_tests, without
from pytest_llmgen._python.rescue.split import split
from pytest_llmgen._python.rescue.tables import expand
from pytest_llmgen._python.rescue.vet import private_name, vet, vet_authored, vet_source
from pytest_llmgen._python.source.imports import absolute, package_around
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.parsing import Unreadable, read_source
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import (
    Definition,
    Import,
    clone,
    dotted,
    is_constant,
    mentions,
    parse,
    reads,
    walk,
)


@dataclass(frozen=True)
class Mended:
    cases: tuple[Case, ...]
    rejected: tuple[Rejected, ...]


class Mender:
    """Deterministic and thread-safe. It never imports or runs the project's code, or the model's."""

    def __init__(
        self, index: SourceIndex, suite: Suite, *, allow_private: bool, splits_replies: bool = True
    ) -> None:
        """A reply's test that is not split keeps its name, and so do the rows of its table."""
        self._splits_replies = splits_replies
        self._root, self._private = index.root, index.private
        self._suite = suite
        self._allow_private = allow_private
        self._project = Project(index)
        self._environment = Environment(index, suite)

    @property
    def oldest_python(self) -> int:
        """The minor version."""
        return self._environment.oldest_python[1]

    def as_written(
        self, text: str, function: Function, *, cut_off: bool, beside: Path | None = None
    ) -> dict[Place, AuthoredTest]:
        """The tests of a reply that can be tried as they stand. They may use what the file `beside` has."""
        if len(text) > MAX_REPLY_CHARS:
            return {}
        blocks = find_code(text, cut_off=cut_off).blocks[:MAX_CASES]
        theirs = [self._statements_of(beside)] if beside else [[]]
        preamble = without(theirs, list(places_of_tests(theirs)))
        importer = Importer(self._project, self._environment, function, guesses=True)
        slicer = Slicer([*preamble, *blocks], importer)
        tests = {}
        for position, place in enumerate(islice(places_of_tests(blocks), MAX_CASES)):
            # The mender says what is wrong with the others.
            with suppress(Unfit, SyntaxError, ValueError, RecursionError):
                test = slicer.slice(replace(place, block=place.block + 1), position)
                self._vet_as_written(test, function)
                tests[place] = test
        return tests

    def _vet_as_written(self, test: AuthoredTest, function: Function) -> None:
        tree = parse(test.source)
        if any(is_pasted(node, self._project, function) for node in tree.body):
            raise Unfit(Rejection.PATCHES_TARGET, "it tests its own copy of the code")
        vet_authored(tree, test.function_in(tree), function, self._project, self._suite)
        vet_source(test.source, tree, self._environment)
        if not self._allow_private and private_name(tree):
            raise Unfit(Rejection.PRIVATE, "it touches a private name")

    def mend(
        self,
        text: str,
        function: Function,
        *,
        cut_off: bool = False,
        origin: Origin = "model",
        leaving_out: Sequence[Place] = (),
    ) -> Mended:
        if len(text) > MAX_REPLY_CHARS:
            detail = f"the reply is longer than {MAX_REPLY_CHARS:,} characters; write a few short tests"
            return Mended((), (Rejected(Rejection.NO_CODE, detail),))
        code = find_code(text, cut_off=cut_off)
        mended = _collect(self._results(without(code.blocks, leaving_out), function, origin))
        rejected = (*dict.fromkeys(code.broken[:MAX_CASES]), *mended.rejected)
        if not mended.cases and not rejected and not leaving_out:
            detail = f"the reply holds no test; write pytest functions that call `{function.qualname}`"
            rejected = (Rejected(Rejection.NO_CODE, detail),)
        return Mended(mended.cases, rejected)

    def adopt(self, path: Path, name: str, function: Function) -> tuple[Case, ...]:
        """One test of the user's suite, `test_x` or `TestY.test_x`, or nothing if it can't stand alone."""
        nodes = self._statements_of(self._root / path)
        block = sort_block(_only(nodes, name), None, self._project, function, is_reply=False)
        importer = Importer(self._project, self._environment, function, guesses=False)
        return _collect(self._block_results(block, function, importer, "suite")).cases

    def _statements_of(self, path: Path) -> list[ast.stmt]:
        """Of a test file, with imports that work from any folder."""
        try:
            nodes = [] if path in self._private else read(read_source(path))
        except (Unreadable, SyntaxError):
            return []
        for node in walk(*nodes):
            if isinstance(node, ast.ImportFrom) and node.level:
                node.module, node.level = absolute(node, package_around(path)), 0
        return nodes

    def touches_private(self, case: Case) -> bool:
        return private_name(parse(case.source)) is not None

    def _results(
        self, blocks: list[list[ast.stmt]], function: Function, origin: Origin
    ) -> Iterator[Case | Rejected]:
        importer = Importer(self._project, self._environment, function, guesses=True)
        block = None
        for nodes in blocks[:MAX_CASES]:
            block = sort_block(nodes, block, self._project, function, is_reply=True)
            yield from self._block_results(block, function, importer, origin)

    def _block_results(
        self, block: Block, function: Function, importer: Importer, origin: Origin
    ) -> Iterator[Case | Rejected]:
        qualify_pytest(block)
        whole = origin == "model" and not self._splits_replies
        for written in block.tests:
            test = clone(written)
            del test.body[MAX_STATEMENTS:]
            hoisted = hoist_imports(test)
            assembly = partial(Assembly, block, written, hoisted, importer, self._suite)
            try:
                for part in self._parts(test, written, block, function, whole=whole):
                    named = (whole or part is test) and written is not block.script
                    yield from self._part_results(part, assembly, function, origin, named=named)
            except Unfit as unfit:
                yield Rejected(unfit.reason, unfit.detail, _shown(written))

    def _part_results(
        self,
        test: TestDef,
        assembly: Callable[[], Assembly],
        function: Function,
        origin: Origin,
        *,
        named: bool,
    ) -> Iterator[Case | Rejected]:
        try:
            yield self._case(clone(test), assembly(), function, origin, named=named)
        except Unfit as unfit:
            yield Rejected(unfit.reason, unfit.detail, _shown(test))
            # What comes before a made-up name may be a good test by itself.
            end = next((at for at, node in enumerate(test.body) if unfit.name in reads(node)), 0)
            if end and mentions(*test.body[:end]) & set(function.qualname.split(".")):
                del test.body[end:]
                with suppress(Unfit):
                    yield self._case(test, assembly(), function, origin, named=False)

    def _parts(
        self, test: TestDef, written: TestDef, block: Block, function: Function, *, whole: bool
    ) -> Iterator[TestDef]:
        def constant(name: str) -> ast.expr | None:
            match block.definition(name, written):
                case [ast.Assign([ast.Name()], value) | ast.AnnAssign(value=ast.expr() as value)]:
                    return value
            return None

        def may_change(name: str) -> bool:
            nodes = block.definition(name, written)
            value = constant(name)
            return not (value and is_constant(value)) and any(
                not isinstance(node, (Import, Definition)) for node in nodes
            )

        drop_marks(test, self._suite)
        tidy(test)
        for row in expand(test, constant):
            del row.body[MAX_STATEMENTS:]
            simplify_checks(row)
            if whole:
                yield row
                continue
            yield from split(
                row,
                subjects=set(function.qualname.split(".")),
                shared=set(filter(may_change, reads(row))),
                stateful=self._project.stateful(function.module),
            )

    def _case(
        self, test: TestDef, assembly: Assembly, function: Function, origin: Origin, *, named: bool
    ) -> Case:
        replace_mocker(test, self._suite)
        tree = assembly.around(fit_async(test, self._suite))
        vet(tree, function, self._project, self._suite)
        if not self._allow_private and (name := private_name(tree)):
            raise Unfit(Rejection.PRIVATE, f"`{name}` is private; reach the code through public names")
        try:
            case = Case.of(tree, origin, named=named)
        except (ValueError, RecursionError) as error:  # Such as a number with too many digits to print.
            raise Unfit(
                Rejection.UNMERGEABLE, "the test cannot be written out; use plain, small values"
            ) from error
        vet_source(case.source, tree, self._environment)
        return case


def _collect(results: Iterator[Case | Rejected]) -> Mended:
    cases: dict[str, Case] = {}
    rejected: dict[Rejected, None] = {}
    for result in islice(results, MAX_CASES):
        if isinstance(result, Case):
            cases.setdefault(result.key, result)
        else:
            rejected[result] = None
    if next(results, None):
        rejected[Rejected(Rejection.UNMERGEABLE, f"only the first {MAX_CASES} cases of a reply are used")] = (
            None
        )
    return Mended(tuple(cases.values()), tuple(rejected))


def _shown(test: TestDef) -> str:
    try:
        return ast.unparse(ast.fix_missing_locations(test))
    except (ValueError, RecursionError):
        return ""


def _only(nodes: list[ast.stmt], name: str) -> list[ast.stmt]:
    """The module without its other tests, and with its `pytestmark` on the one that is left."""
    owner, _, wanted = name.rpartition(".")
    marks = [
        mark
        for node in nodes
        if isinstance(node, ast.Assign) and dotted(node.targets[0]) == "pytestmark"
        for mark in getattr(node.value, "elts", [node.value])
    ]

    def keep(body: list[ast.stmt], here: str) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in body:
            if isinstance(node, ast.ClassDef) and is_test_class(node):
                node.body = keep(node.body, node.name) or [ast.Pass()]
            elif isinstance(node, TestDef) and is_test(node):
                if (here, node.name) != (owner, wanted):
                    continue
                node.decorator_list += marks
            kept.append(node)
        return kept

    return keep(nodes, "")
