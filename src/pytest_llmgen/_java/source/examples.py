"""One of the project's own tests, to show a model how a class is used and how its tests are written."""

import re
from dataclasses import dataclass
from functools import cached_property

from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method, java_files, read
from pytest_llmgen._java.source.junit_class import JUnitClass, has_tests
from pytest_llmgen._java.source.project import Project

_MOST_TOKENS = 160
_OURS = re.compile(r".*Generated\d*Test")


@dataclass(frozen=True)
class _Test:
    class_name: str
    text: str
    words: frozenset[str]


class Examples:
    def __init__(self, project: Project) -> None:
        self._project = project

    def for_class_of(self, method: Method) -> str:
        """The shortest that names the class, and from that class's own tests if there are any."""
        name, top = method.owner.rpartition(".")[2], method.owner.partition(".")[0]
        best = min(
            (test for test in self._tests if name in test.words or test.class_name == f"{top}Test"),
            key=lambda test: (not test.class_name.startswith(top), name not in test.words, len(test.text)),
            default=None,
        )
        return best.text if best else ""

    @cached_property
    def _tests(self) -> list[_Test]:
        found = []
        for file in java_files(self._project.test_roots):
            if _OURS.fullmatch(file.stem) or file in self._project.private_files:
                continue
            source = read(file)
            if not any(map(has_tests, syntax.parts(syntax.parse(source)))):
                continue
            for test in JUnitClass(source).tests.values():
                text = re.sub(r"\n\s*\n", "\n", syntax.dedented(test.node))
                if count_tokens(text) <= _MOST_TOKENS and re.search(r"\b(assert|verify)\w*\(", text):
                    found.append(_Test(file.stem, text, frozenset(re.findall(r"\w+", text))))
        return found
