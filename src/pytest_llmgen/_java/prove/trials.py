"""Candidates are compiled together, in one class, and run one by one, each in a fresh class loader."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_llmgen._core.records import Oracle, Rejected, Rejection
from pytest_llmgen._java.prove.authored import Authored
from pytest_llmgen._java.prove.case import Case, Step, is_call
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.rescue.mend import tidied
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.imports import Imports, simplified
from pytest_llmgen._java.source.project import Project, one_line
from pytest_llmgen._java.write import printing
from pytest_llmgen._sandbox.folders import remove_tree

TRIAL_CLASS = "LlmgenTrial"
# javac reports syntax, types and flow in turn, and a dropped statement can take others with it.
_ROUNDS = 8
_TOO_LARGE = re.compile(r"(?<![\w.\"])\d{10,19}(?![\w.\"])")

Printer = Callable[[Case, int], str]


@dataclass(frozen=True)
class Compiled:
    """A test that is ready to run."""

    folders: tuple[Path, ...]
    selector: str


@dataclass
class Batch:
    """Those that compile, in their order, perhaps without some statements."""

    cases: list[Case] = field(default_factory=list)
    types: list[dict[str, str]] = field(default_factory=list)
    """Of each case's expressions, by their text."""
    rejected: list[Rejected] = field(default_factory=list)
    folder: Path | None = None

    def test(self, number: int) -> Compiled:
        assert self.folder
        package = self.cases[number].method.package
        return Compiled((self.folder,), f"{package}.{TRIAL_CLASS}#case{number}".lstrip("."))


class Trials:
    def __init__(self, project: Project, imports: Imports) -> None:
        self._project, self._imports = project, imports
        self._runner = Runner(project, confined=True)
        self._numbers = itertools.count()

    def close(self) -> None:
        self._runner.close()

    def checked(self, cases: Sequence[Case]) -> Batch:
        """Nothing is written, so these cannot be run."""
        return self._compile(cases, lambda case, at: _as_statement(case.steps[at]), None, mend=True)

    @contextlib.contextmanager
    def compiled(self, cases: Sequence[Case], printer: Printer, *, mend: bool) -> Iterator[Batch]:
        folder = self._project.folder / f"trial-{next(self._numbers)}"
        try:
            yield self._compile(cases, printer, folder, mend=mend)
        finally:
            remove_tree(folder)

    @contextlib.contextmanager
    def compiled_as_written(self, test: Authored) -> Iterator[Compiled | Rejected]:
        project, source = self._project, trial_source(test)
        folder = project.folder / f"trial-{next(self._numbers)}"
        try:
            # Only the check that writes nothing looks for constants of ignored files.
            errors = (
                project.has_ignored_sources
                and project.tools.ask("compile", TRIAL_CLASS, source, "")["errors"]
            )
            if errors := errors or project.tools.ask("compile", TRIAL_CLASS, source, folder)["errors"]:
                yield _compile_error("", errors[0][2])
            else:
                yield Compiled(
                    (folder,), selector(f"{test.method.package}.{TRIAL_CLASS}".lstrip("."), test.test.name)
                )
        finally:
            remove_tree(folder)

    def run(self, test: Compiled, variation: int = 0, seconds: float = 0, *, most_turns: int = 0) -> Run:
        seconds = seconds or self._project.settings.trial_seconds
        return self._runner.run(test.folders, [test.selector], variation, seconds, most_turns=most_turns)

    def need_throws(self, cases: Sequence[Case]) -> list[bool]:
        """Whether each must declare a checked exception."""
        source, places = self._source(cases, self.as_kept, False)
        errors = self._project.tools.ask("compile", TRIAL_CLASS, source, "")["errors"]
        throwing = {
            number for _, line, _ in errors for number, _ in self._blamed(cases, source, places, line)
        }
        return [number in throwing for number in range(len(cases))]

    def as_kept(self, case: Case, at: int) -> str:
        return printing.statement(self._project, case, case.steps[at])

    def _compile(self, cases: Sequence[Case], printer: Printer, folder: Path | None, *, mend: bool) -> Batch:
        batch = Batch(list(cases), folder=folder)
        for round_number in itertools.count(1):
            if not batch.cases:
                break
            source, places = self._source(batch.cases, printer, True)
            answer = self._project.tools.ask("compile", TRIAL_CLASS, source, folder or "")
            if not answer["errors"]:
                batch.types = [{} for _ in batch.cases]
                for line, code, kind in answer["types"]:
                    if line in places:
                        batch.types[places[line][0]][" ".join(code.split())] = kind
                break
            errors: dict[int, dict[int | None, str]] = {}
            for _, line, message in answer["errors"]:
                for number, step in self._blamed(batch.cases, source, places, line):
                    errors.setdefault(number, {}).setdefault(step, message)
            survivors = []
            for number, case in enumerate(batch.cases):
                found = errors.get(number, {})
                mended = _mended(case, found) if mend and round_number < _ROUNDS else None
                batch.rejected += [_rejection(case, at, said) for at, said in found.items()][:1]
                survivors += [case] if not found else [self._imports.complete(mended)] if mended else []
            batch.cases = survivors
        return batch

    @staticmethod
    def _blamed(
        cases: Sequence[Case], source: str, places: dict[int, tuple[int, int | None]], line: int
    ) -> list[tuple[int, int | None]]:
        if line in places:
            return [places[line]]
        name = re.search(r"^import .*\.(\w+);", source.split("\n")[line - 1]) if line > 0 else None
        users: list[tuple[int, int | None]] = [
            (number, at)
            for number, case in enumerate(cases)
            for at, step in enumerate(case.steps)
            if name and name[1] in step.names
        ]
        return users or [(number, None) for number in range(len(cases))]

    def _source(
        self, cases: Sequence[Case], printer: Printer, throws: bool
    ) -> tuple[str, dict[int, tuple[int, int | None]]]:
        """With the case and step of each line. A helper's lines belong to its case as a whole."""
        pieces: list[tuple[str, tuple[int, int | None]]] = []
        for number, case in enumerate(cases):
            own = {name: f"{name}${number}" for name, _ in case.helpers}
            texts: list[tuple[str, int | None]] = [
                (printing.opening(self._project, f"case{number}", case.steps, throws=throws), None),
                *(
                    (printer(case, at), at)
                    for at, step in enumerate(case.steps)
                    if not printing.is_parameter(self._project, step)
                ),
                ("}", None),
                *((helper, None) for _, helper in case.helpers),
            ]
            pieces += [(syntax.renamed(text, own, calls=True), (number, at)) for text, at in texts]
        body = "\n".join(text for text, _ in pieces)
        imports = self._imports.used(body, (line for case in cases for line in case.imports))
        package = cases[0].method.package
        head = [
            f"package {package};" if package else "",
            *printing.import_lines([*imports, self._imports.test_annotation]),
            f"public class {TRIAL_CLASS} {{",
        ]
        lines = (place for text, place in pieces for _ in text.split("\n"))
        return "\n".join([*head, body, *printing.fields_for(body), "}"]), dict(
            enumerate(lines, len(head) + 1)
        )


def trial_source(test: Authored) -> str:
    """Under a name of ours, since the project may have a class with the author's."""
    package = [f"package {test.method.package};"] if test.method.package else []
    return "\n".join(
        [*package, *printing.import_lines(test.imports), test.junit_class.named(TRIAL_CLASS).source]
    )


def selector(class_name: str, test_name: str) -> str:
    """For the runner. The name of a test in a nested class is as in `WhenEmpty.totalIsZero`."""
    *groups, name = test_name.split(".")
    return f"{'$'.join([class_name, *groups])}#{name}"


def _as_statement(step: Step) -> str:
    """A variable or a field is no statement, yet its type is needed too."""
    is_statement = step.kind not in ("call", "throws") or is_call(step.subject)
    return step.plain if is_statement else f"{printing.WATCH}.see({step.subject});"


def _rejection(case: Case, at: int | None, message: str) -> Rejected:
    place = "" if at is None else f"`{' '.join(case.steps[at].plain.split())[:120]}` "
    return replace(_compile_error(place, message), code=case.body)


def _compile_error(place: str, message: str) -> Rejected:
    if lacking := re.match(r"package ([a-z][\w.]+) does not exist", message):
        return Rejected(Rejection.UNAVAILABLE_IMPORT, f"the project has no {lacking[1]}")
    return Rejected(Rejection.FAILED, f"{place}does not compile: {one_line(message)}")


def _mended(case: Case, errors: dict[int | None, str]) -> Case | None:
    if None in errors:
        return None
    steps: list[Step] = []
    imports = list(case.imports)
    lost: set[str] = set()
    retyped: set[str] = set()
    for at, step in enumerate(case.steps):
        # Its error may go with the new type of a variable that it uses.
        is_wrong = at in errors and not step.names & retyped
        mended = _mended_step(step, errors[at], imports) if is_wrong else step
        if mended and mended.type != step.type:
            retyped.add(step.variable)
        if mended is None or step.names & lost:
            lost |= {step.variable}
        else:
            steps.append(mended)
    steps = tidied(steps)
    return replace(case, steps=tuple(steps), imports=tuple(imports)) if steps else None


def _mended_step(step: Step, message: str, imports: list[str]) -> Step | None:
    if "integer number too large" in message:
        code, subject = (_TOO_LARGE.sub(r"\g<0>L", text) for text in (step.code, step.subject))
        return (
            replace(step, code=code, subject=subject)
            if (code, subject) != (step.code, step.subject)
            else None
        )
    wrong_type = re.fullmatch(
        r"incompatible types: (?:possible lossy conversion from (\S+) to|(\S+) cannot be converted to) (\S+)",
        message,
    )
    if step.kind == "declare" and wrong_type and simplified(wrong_type[3])[0] == step.type:
        kind, needed = simplified(wrong_type[1] or wrong_type[2])
        imports += needed
        return replace(step, type=kind) if is_call(step.subject) and kind != "void" else None
    if step.kind in ("value", "throws") and step.oracle is Oracle.PREDICTED:
        # The expectation may be all that is wrong.
        return Step("call", subject=step.subject)
    return None
