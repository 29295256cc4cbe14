"""The chosen tests as files. Authors' tests come first, so that theirs are the names that stay."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_llmgen._core.records import KeptTest, Oracle
from pytest_llmgen._engine.language import Choice, Rendering
from pytest_llmgen._java.prove.authored import Authored
from pytest_llmgen._java.prove.case import Case
from pytest_llmgen._java.prove.checks import checks_in
from pytest_llmgen._java.prove.trials import Trials
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.junit_class import JUnitClass
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._java.write import files, naming, printing


def render(project: Project, imports: Imports, trials: Trials, choices: Sequence[Choice]) -> Rendering:
    renderer = _Renderer(project, imports, trials)
    authored = [choice for choice in choices if choice.test.authored]
    for choice in sorted(authored, key=lambda each: (each.test.payload.position, each.test.code)):
        renderer.add_authored(choice)
    ours = [choice for choice in choices if not choice.test.authored]
    # The simplest test of a method comes first, and gets the plainest name.
    renderer.add_ours(sorted(ours, key=lambda each: (*_place(each), each.test.cost, each.test.code)))
    return renderer.rendering()


def _place(choice: Choice) -> tuple[str, int]:
    return choice.test.payload.method.path, choice.test.payload.method.first_line


class _Renderer:
    def __init__(self, project: Project, imports: Imports, trials: Trials) -> None:
        self._project, self._imports, self._trials = project, imports, trials
        self._drafts: dict[Path, files.Draft] = {}
        self._tests: dict[Path, list[KeptTest]] = defaultdict(list)

    def rendering(self) -> Rendering:
        paths = sorted(self._tests)
        tests = tuple(test for path in paths for test in self._tests[path])
        return Rendering({path: self._drafts[path].content() for path in paths}, tests)

    def add_authored(self, choice: Choice) -> None:
        test: Authored = choice.test.payload
        for draft in self._drafts_for(test.method):
            if name := draft.add_test(test.junit_class, test.imports):
                oracles = (Oracle.PREDICTED,) * max(1, len(checks_in(test.test.node)))
                code = JUnitClass(draft.source).tests[name].text
                self._note(draft, name, choice, test.method, code, oracles)
                return

    def add_ours(self, choices: Sequence[Choice]) -> None:
        """They were proved without any set-up."""
        by_file: dict[files.Draft, list[Choice]] = defaultdict(list)
        for choice in choices:
            drafts = self._drafts_for(choice.test.payload.method)
            by_file[next(draft for draft in drafts if not draft.has_set_up)].append(choice)
        for draft, chosen in by_file.items():
            self._add_cases(draft, chosen)

    def _add_cases(self, draft: files.Draft, chosen: Sequence[Choice]) -> None:
        project = self._project
        taken = draft.names
        lines = {line.rpartition(".")[2]: line for line in (*draft.imports, self._imports.test_annotation)}
        blocks: list[str] = []
        helpers: dict[str, str] = {}
        throwing = self._trials.need_throws([choice.test.payload for choice in chosen])
        for choice, throws in zip(chosen, throwing, strict=True):
            case: Case = choice.test.payload
            name = case.name or naming.name_for(case, taken, project.index.files[case.method.path].methods)
            name = syntax.unused(name, taken.__contains__)
            taken.add(name)
            code = printing.method(project, case, name, throws=throws)
            own = {}
            for helper, text in case.helpers:
                if helpers.get(helper) != text:
                    own[helper] = syntax.unused(helper, taken.__contains__)
                    taken.add(own[helper])
            clashes = {}
            for line in self._imports.used("\n".join([code, *dict(case.helpers).values()]), case.imports):
                if lines.setdefault(line.rpartition(".")[2], line) != line:
                    clashes[line.rpartition(".")[2]] = line.removeprefix("static ")
            code, *texts = (
                syntax.renamed(syntax.renamed(each, own | clashes, calls=True), clashes)
                for each in (code, *dict(case.helpers).values())
            )
            for (helper, _), text in zip(case.helpers, texts, strict=True):
                if helper in own:
                    helpers[own[helper]] = text
            blocks.append(code)
            oracles = tuple(step.oracle for step in case.steps if step.oracle)
            self._note(draft, name, choice, _target(project, choice), code, oracles)
        fields = [] if printing.fields_for(draft.source) else printing.fields_for("\n".join(blocks))
        draft.add_members(
            [*fields, *blocks, *helpers.values()], list(lines.values()), public=project.junit == 4
        )

    def _drafts_for(self, method: Method) -> Iterator[files.Draft]:
        for path in files.files_for(method, self._project.settings.out):
            if path not in self._drafts:
                self._drafts[path] = files.Draft(path, method, self._project.index.files[method.path].text)
            yield self._drafts[path]

    def _note(
        self,
        draft: files.Draft,
        name: str,
        choice: Choice,
        target: Method,
        code: str,
        oracles: tuple[Oracle, ...],
    ) -> None:
        test = choice.test
        nodeid = f"{draft.path.relative_to(self._project.settings.root).as_posix()}::{name}"
        goals = test.goals | (choice.kept_for & test.kills)
        kept = KeptTest(nodeid, target.name, Counter(oracles), (test.key,), goals, code, sources=(oracles,))
        self._tests[draft.path].append(kept)


def _target(project: Project, choice: Choice) -> Method:
    """A model that is asked about one method may test its neighbour."""
    case: Case = choice.test.payload
    if case.method.name in choice.test.runs:
        return case.method
    methods = [project.index.methods[name] for name in sorted(choice.test.runs)]
    return max(methods, key=lambda method: case.body.rfind(f"{method.called}("), default=case.method)
