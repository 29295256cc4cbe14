"""The last check of the rendered files, in a fresh JVM."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._engine.language import Rendering
from pytest_llmgen._java.prove.runner import Run, Runner
from pytest_llmgen._java.prove.trials import selector
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.junit_class import JUnitClass
from pytest_llmgen._java.source.project import Project, one_line
from pytest_llmgen._sandbox.folders import remove_tree

_ONCE_FOR_ALL = {"BeforeAll", "BeforeClass", "ClassRule", "TestInstance"}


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
            file = JUnitClass(content.decode("utf-8-sig"))
            prefix = f"{path.relative_to(project.settings.root).as_posix()}::"
            names = [
                test.nodeid.removeprefix(prefix) for test in rendering.tests if test.nodeid.startswith(prefix)
            ]
            owner, seconds = class_name(path, file.source), project.settings.trial_seconds * len(file.tests)
            found = _compile_errors(project, file, folder, names)
            for variation, order in enumerate([] if found else [names, names[::-1], sorted(names)]):
                selectors = {name: selector(owner, name) for name in order}
                run = runner.run([folder], list(selectors.values()), variation, seconds)
                found = _failures(run, selectors) | found
            # Run one by one, each test has had a set-up of its own. The project's build shares that.
            if not found and _ONCE_FOR_ALL.intersection(syntax.names(file.source)):
                found = _failures_together(runner.run([folder], [owner], 0, seconds), names)
            failures |= {prefix + name: why for name, why in found.items()}
    finally:
        runner.close()
        remove_tree(folder)
    return failures


def _compile_errors(
    project: Project, file: JUnitClass, folder: Path, names: Sequence[str]
) -> dict[str, Rejected]:
    found: dict[str, Rejected] = {}
    nodes = {name: file.tests[name].node for name in names}
    for _, line, message in project.tools.ask("compile", file.name, file.source, folder)["errors"]:
        inside = [
            name for name, node in nodes.items() if node.start_point.row < line <= node.end_point.row + 1
        ]
        found |= dict.fromkeys(
            inside or names, Rejected(Rejection.FAILED, f"does not compile: {one_line(message)}")
        )
    return found


def _failures(run: Run, selectors: dict[str, str]) -> dict[str, Rejected]:
    if run.stopped:
        return dict.fromkeys(selectors, run.stopped)
    found = {}
    for name, chosen in selectors.items():
        own = tuple(result for result in run.results if result.selector == chosen)
        if failure := Run(own).failure:
            found[name] = replace(failure, reason=Rejection.UNSTABLE)
    return found


def _failures_together(run: Run, names: Sequence[str]) -> dict[str, Rejected]:
    """Where an older test fails, any new one may be the cause."""
    failed = {re.split(r"[(\[]", result.name)[0] for result in run.results if result.thrown}
    if not failed and not run.stopped:
        return {}
    why = run.stopped or Rejected(Rejection.UNSTABLE, "it shares state with another test of its class")
    return dict.fromkeys([name for name in names if name.rpartition(".")[2] in failed] or names, why)
