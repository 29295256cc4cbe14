"""A case as Java: as it is kept, or probed, so that a trial reports what each step did."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._java.prove.case import COLLABORATOR, RULE, Case, Step
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write.wrapping import wrapped

OBSERVED = "// observed"
INDENT = "    "
WATCH = "llmgen.Watch"


def import_lines(imports: Iterable[str]) -> list[str]:
    """Static ones first, then a blank line."""
    lines = sorted(f"import {each};" for each in set(imports))
    static = [line for line in lines if line.startswith("import static ")]
    return [*static, *[""] * bool(static), *(line for line in lines if line not in static)]


def indented(code: str) -> str:
    return textwrap.indent(code, INDENT)


def opening(project: Project, name: str, steps: Sequence[Step] = (), *, throws: bool) -> str:
    folders = [f"@TempDir {step.type} {step.variable}" for step in steps if is_parameter(project, step)]
    head = f"{'public ' * (project.junit == 4)}void {name}({', '.join(folders)})"
    return f"@Test\n{head}{' throws Exception' * throws} {{"


def is_parameter(project: Project, step: Step) -> bool:
    return step.is_folder and project.junit == 5


def fields_for(code: str) -> list[str]:
    """What a class needs beside these methods."""
    rule = f"@Rule\npublic TemporaryFolder {RULE} = new TemporaryFolder();"
    return [rule] if RULE in syntax.names(code) else []


def statement(project: Project, case: Case, step: Step) -> str:
    code = _expectation(project, case, step) if step.kind == "throws" else step.plain
    width = project.line_length - 2 * len(INDENT)
    code = wrapped(code, width)
    if step.oracle is not Oracle.OBSERVED:
        return code
    fits = len(code) + len(OBSERVED) < width and "\n" not in code
    return f"{code} {OBSERVED}" if fits else f"{OBSERVED}\n{code}"


def method(project: Project, case: Case, name: str, *, throws: bool) -> str:
    body = "\n".join(statement(project, case, step) for step in case.steps if not is_parameter(project, step))
    return f"{opening(project, name, case.steps, throws=throws)}\n{indented(body)}\n}}"


def _expectation(project: Project, case: Case, step: Step) -> str:
    error = syntax.unused("error", case.variables.__contains__)
    message = f"assertEquals({step.message}, {error}.getMessage());" if step.message else ""
    # assertThrows came with JUnit 4.13, as did this type.
    if project.junit == 4 and not project.existing(["org.junit.function.ThrowingRunnable"]):
        attempt = indented(f'{step.subject};\nfail("expected {step.expected}");')
        handler = indented(message or "// expected")
        return f"try {{\n{attempt}\n}} catch ({step.expected} {error}) {{\n{handler}\n}}"
    call = f"assertThrows({step.expected}.class, () -> {step.subject});"
    if not message:
        return call
    earlier = sum(1 for each in case.steps[: case.steps.index(step)] if each.message)
    named = {error: f"{error}{earlier + 1}"} if earlier else {}
    return syntax.renamed(f"{step.expected} {error} = {call}\n{message}", named)


def probed(case: Case, number: int, type_of: Callable[[str], str]) -> str:
    """A step that checks or calls something can fail without ending the test."""
    step = case.steps[number]
    start = f"{WATCH}.step({number}); "
    if step.kind in ("declare", "other"):
        return start + step.plain
    if step.kind == "check":
        body = step.code
    elif step.kind == "value":
        head, _, tail = step.code.rpartition(step.subject)
        body = f"{head}{WATCH}.see({step.subject}){tail}"
    elif type_of(step.subject) == "void":
        mocks = {each.variable for each in case.steps[:number] if re.match(r"(mock|spy)\(", each.subject)}
        buffers = {each.variable for each in case.steps[:number] if re.fullmatch(COLLABORATOR, each.subject)}
        objects = sorted((step.names & case.variables | buffers - {""}) - mocks)
        before, after = (
            "".join(f'{WATCH}.state("{when} {name}", {name}); ' for name in objects)
            for when in ("before", "after")
        )
        calls = "".join(f'{WATCH}.calls("calls {name}", {name}); ' for name in sorted(mocks))
        body = f"{before}{step.subject}; {after}{calls}"
    else:
        body = f"{WATCH}.see({step.subject});"
        # A builder or a `with` method returns its object with a small change, which is the thing to check.
        receiver = next(
            (each for each in case.steps if each.variable == step.subject.partition(".")[0]), None
        )
        if receiver and type_of(step.subject).partition("<")[0].endswith(receiver.type.partition("<")[0]):
            body = f'{WATCH}.state("receiver", {receiver.variable}); {body}'
    if step.message:
        body = f'{WATCH}.state("message", {step.message}); {body}'
    return f"{start}try {{ {body} }} catch (Throwable llmgen$) {{ {WATCH}.raised(llmgen$); }}"
