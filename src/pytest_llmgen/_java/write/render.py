"""The chosen tests as files, and the last check of those in a fresh JVM."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_llmgen._core.records import KeptTest, Rejected, Rejection
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._java.prove.case import Case, capitalised
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.prove.trials import Trials
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project, one_line
from pytest_llmgen._java.write import files, printing
from pytest_llmgen._sandbox.folders import remove_tree

_LONGEST_VALUE_IN_A_NAME = 24


def render(project: Project, imports: Imports, trials: Trials, choices: Sequence[Choice]) -> Rendering:
    by_file: dict[Path, list[Choice]] = defaultdict(list)
    for choice in sorted(choices, key=lambda each: (each.test.payload.method.first_line, each.test.code)):
        by_file[files.file_for(choice.test.payload.method, project.settings.out)].append(choice)
    contents, tests = {}, []
    for path, chosen in sorted(by_file.items()):
        old = files.read(path)
        taken = set(files.methods_in(old))
        lines = {line.rpartition(".")[2]: line for line in (*files.imports_in(old), imports.test_annotation)}
        blocks: list[str] = []
        helpers: dict[str, str] = {}
        throwing = trials.need_throws([choice.test.payload for choice in chosen])
        for choice, throws in zip(chosen, throwing, strict=True):
            case: Case = choice.test.payload
            name = syntax.unused(case.name or _name(case, _overload(case.method)), taken.__contains__)
            taken.add(name)
            code = printing.method(project, case, name, throws=throws)
            own = {}
            for helper, text in case.helpers:
                if helpers.get(helper) != text:
                    own[helper] = syntax.unused(helper, taken.__contains__)
                    taken.add(own[helper])
            clashes = {}
            for line in imports.used("\n".join([code, *dict(case.helpers).values()]), case.imports):
                if lines.setdefault(line.rpartition(".")[2], line) != line:
                    clashes[line.rpartition(".")[2]] = line.removeprefix("static ")
            code, *texts = (
                syntax.renamed(syntax.renamed(each, own | clashes, calls=True), clashes)
                for each in (code, *dict(case.helpers).values())
            )
            helpers |= {
                own[helper]: text
                for (helper, _), text in zip(case.helpers, texts, strict=True)
                if helper in own
            }
            blocks.append(code)
            oracles = tuple(step.oracle for step in case.steps if step.oracle)
            nodeid = f"{path.relative_to(project.settings.root).as_posix()}::{name}"
            target = _target(project, choice)
            tests.append(
                KeptTest(
                    nodeid,
                    target,
                    Counter(oracles),
                    (choice.test.key,),
                    choice.test.goals | (choice.kept_for & choice.test.kills),
                    code,
                    sources=(oracles,),
                )
            )
        fields = [] if printing.fields_for(old) else printing.fields_for("\n".join(blocks))
        members = [*fields, *blocks, *helpers.values()]
        contents[path] = files.extended(path, case.method, lines.values(), members, public=project.junit == 4)
    return Rendering(contents, tuple(tests))


def _target(project: Project, choice: Choice) -> str:
    """A model that is asked about one method may test its neighbour."""
    case: Case = choice.test.payload
    if case.method.name in choice.test.runs:
        return case.method.name
    methods = [project.index.methods[name] for name in sorted(choice.test.runs)]
    return max(methods, key=lambda method: case.body.rfind(f"{method.called}("), default=case.method).name


def _overload(method: Method) -> str:
    """What tells it from other methods of its name, as in `addAllWithIntArray`."""
    if "#" not in method.name or not method.parameters:
        return ""
    kinds = [re.sub(r"<.*>|\w+\.(?=\w)", "", kind) for kind, _ in method.parameters[:2]]
    return "With" + "And".join(capitalised(re.sub(r"\[]|\.\.\.", "Array", kind)) for kind in kinds)


def _name(case: Case, overload: str) -> str:
    method = case.method
    checks = [step for step in case.steps if step.oracle]
    calls = re.findall(r"\.(\w+)\(", " ".join(step.subject.partition("(")[0] + "(" for step in case.steps))
    asked = f"{method.called}(" in case.body or not calls
    own = "constructor" if method.member == "new" else method.member
    subject = own + re.sub(r"\W", "", overload) if asked else calls[-1]
    if throws := next((step for step in checks if step.kind == "throws"), None):
        return f"{subject}Throws{throws.expected.rpartition('.')[2]}"
    last = checks[-1]
    if last.kind == "check":
        verified = re.search(r"verify\(.*?\)\.(\w+)", last.code)
        return f"{subject}Calls{capitalised(verified[1])}" if verified else f"{subject}Works"
    getter = re.fullmatch(r"\w+\.(?:get|is)?(\w+)\(\)", last.subject)
    if getter and f".{method.member}(" not in last.subject:
        return f"{subject}{'Gives' if last.subject.startswith('result') else 'Sets'}{capitalised(getter[1])}"
    value = re.sub(r"^(new \w+\(|(Double|Float|Integer|Long)\.)|(?<=\d)([Lf]|\.0f?)$", "", last.expected)
    value = {'""': "Empty"}.get(value, re.sub(r"^-", "Minus", re.sub(r"(?<=\d)\.(?=\d)", "Point", value)))
    words = "".join(
        word.title() if word.isupper() else capitalised(word) for word in re.findall(r"[A-Za-z0-9]+", value)
    )
    is_short = words and len(words) <= _LONGEST_VALUE_IN_A_NAME and len(checks) == 1
    is_short = is_short and not re.search(r"\d{6}|\dE\d", words)
    return f"{subject}Returns{words if is_short else 'ExpectedValue' + 's' * (len(checks) > 1)}"


def class_name(path: Path, source: str) -> str:
    package = re.search(r"(?m)^\s*package\s+([\w.]+)\s*;", source)
    return f"{package[1]}.{path.stem}" if package else path.stem


def verify(project: Project, rendering: Rendering) -> dict[str, Rejected]:
    """Each file's new tests in one class loader, forwards and backwards, with other clocks and locales."""
    failures: dict[str, Rejected] = {}
    runner = Runner(project, confined=True)
    folder = project.folder / "verified"
    try:
        for path, content in rendering.files.items():
            source = content.decode("utf-8-sig")
            prefix = f"{path.relative_to(project.settings.root).as_posix()}::"
            names = [
                test.nodeid.removeprefix(prefix) for test in rendering.tests if test.nodeid.startswith(prefix)
            ]
            found = _compile_errors(project, path, source, folder, names)
            for variation, order in enumerate([] if found else [names, names[::-1], sorted(names)]):
                selectors = [f"{class_name(path, source)}#{name}" for name in order]
                run = runner.run([folder], selectors, variation, project.settings.trial_seconds * len(names))
                found = _failures(run, order) | found
            failures |= {prefix + name: why for name, why in found.items()}
    finally:
        runner.close()
        remove_tree(folder)
    return failures


def _compile_errors(
    project: Project, path: Path, source: str, folder: Path, names: Sequence[str]
) -> dict[str, Rejected]:
    found: dict[str, Rejected] = {}
    nodes = files.methods_in(source)
    for _, line, message in project.tools.ask("compile", path.stem, source, folder)["errors"]:
        inside = [
            name for name in names if nodes[name].start_point.row < line <= nodes[name].end_point.row + 1
        ]
        found |= dict.fromkeys(
            inside or names, Rejected(Rejection.FAILED, f"does not compile: {one_line(message)}")
        )
    return found


def _failures(run: Run, order: Sequence[str]) -> dict[str, Rejected]:
    if run.stopped:
        return dict.fromkeys(order, run.stopped)
    found = {}
    for name in order:
        own = tuple(result for result in run.results if result.selector.endswith(f"#{name}"))
        if failure := Run(own).failure:
            found[name] = replace(failure, reason=Rejection.UNSTABLE)
    return found
