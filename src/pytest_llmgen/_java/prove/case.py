"""A candidate: one test method, as a list of statements that each know what they check."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from pytest_llmgen._core.records import Oracle
from pytest_llmgen._java.prove.checks import checks_in
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method

Kind = Literal["declare", "call", "value", "throws", "check", "other"]

RULE = "temporaryFolder"
"""The name of JUnit 4's rule in a generated class."""
COLLABORATOR = (
    r"\bmock\((?P<mocked>[\w.]+)\.class\)"
    r"|\bnew (?P<buffer>StringBuilder|StringWriter|ByteArrayOutputStream)\(\)"
)
"""What a test makes in order to see what the code does with it."""
EMPTY = re.compile(r'""|(new \w+\[] )?\{}|\w+\.(of|asList|empty\w*)\(\)|new \w+(<>\(\)|Reader\(""\))')
"""A text, an array or a collection with nothing in it."""


@dataclass(frozen=True)
class Step:
    """By kind:

    - declare: `type variable = subject;`, where the subject may be empty
    - call: `subject;`, with nothing checked yet
    - value: `code` asserts that the subject is `expected`
    - throws: the subject throws `expected`, with `message` if that is not empty
    - check: `code` asserts something that we cannot repair, such as a mock's calls
    - other: `code`
    """

    kind: Kind
    code: str = ""
    subject: str = ""
    expected: str = ""
    message: str = ""
    type: str = ""
    variable: str = ""
    oracle: Oracle | None = None
    quote: str = ""
    """The comment above it, which may quote the docs."""

    @property
    def plain(self) -> str:
        """As a statement. An expected exception is left out, since its form depends on JUnit."""
        if self.kind == "declare":
            return f"{self.type} {self.variable}" + (f" = {self.subject};" if self.subject else ";")
        return f"{self.subject};" if self.kind in ("call", "throws") else self.code

    @property
    def checks(self) -> int:
        if self.kind == "check":
            return len(checks_in(syntax.parse(self.code)))
        return 1 + bool(self.message) if self.oracle else 0

    @property
    def is_folder(self) -> bool:
        """It declares a temporary folder, in JUnit 4's form. With JUnit 5 it is printed as a parameter."""
        return self.kind == "declare" and self.subject.startswith(f"{RULE}.")

    @property
    def names(self) -> set[str]:
        return set(syntax.names(f"{self.plain} {self.expected} {self.message}"))

    def renamed(self, new: dict[str, str], *, calls: bool = False) -> "Step":
        texts = (self.code, self.subject, self.expected, self.message, self.type, self.variable)
        code, subject, expected, message, kind, variable = (
            syntax.renamed(t, new, calls=calls) for t in texts
        )
        return Step(self.kind, code, subject, expected, message, kind, variable, self.oracle, self.quote)


@dataclass(frozen=True)
class Origin:
    """The test in a reply that a case was made from."""

    name: str
    text: str


@dataclass(frozen=True)
class Case:
    method: Method
    """What it was written for. It lives in this method's package."""
    steps: tuple[Step, ...]
    name: str = ""
    """Empty where its author gave none that says something."""
    helpers: tuple[tuple[str, str], ...] = ()
    """Methods beside it, by name."""
    imports: tuple[str, ...] = ()
    """More than it needs. They read as `java.util.List` or `static org.junit.Assert.fail`."""
    origin: Origin | None = None
    """Where a model wrote it."""
    promised: int = 0
    """How many checks its author wrote."""

    @property
    def has_lost_a_check(self) -> bool:
        kept = (step for step in self.steps if step.oracle not in (None, Oracle.OBSERVED))
        return sum(step.checks for step in kept) < self.promised

    @property
    def is_ours(self) -> bool:
        """A check of its author's is gone, or we have added one. So it may not mean what its name says."""
        return self.has_lost_a_check or any(step.oracle is Oracle.OBSERVED for step in self.steps)

    @property
    def body(self) -> str:
        return "\n".join(step.plain for step in self.steps)

    @property
    def key(self) -> str:
        steps = [(step.plain, step.expected, step.message) for step in self.steps]
        return hashlib.sha256(repr((self.method.package, steps, self.helpers)).encode()).hexdigest()[:12]

    @property
    def variables(self) -> set[str]:
        return {step.variable for step in self.steps if step.variable}

    @property
    def outcome(self) -> str:
        """One of `outcomes`, if its last check is about what its method returns. Otherwise it is empty.

        That nothing comes of nothing is no news.
        """
        last = self.steps[-1] if self.steps else None
        call = syntax.expression(last.subject) if last and last.kind == "value" else None
        if not last or not call or syntax.field(call, "name") != self.method.member:
            return ""
        is_given_nothing = any(EMPTY.fullmatch(syntax.text(each)) for each in syntax.parts(call.children[-1]))
        if EMPTY.fullmatch(last.expected) and (
            is_given_nothing or any(EMPTY.fullmatch(s.subject) for s in self.steps)
        ):
            return ""
        kind = last.expected if last.expected in ("true", "false", "null") else "value"
        return f"{self.method.name} gives {'nothing' if EMPTY.fullmatch(last.expected) else kind}"

    def with_steps(self, steps: list[Step]) -> "Case":
        return replace(self, steps=tuple(steps))


def outcomes(method: Method) -> frozenset[str]:
    """The kinds of result. A reader wants to see each that a method has, even if one line makes them all."""
    return frozenset(f"{method.name} gives {kind}" for kind in ("true", "false", "null", "nothing", "value"))


def temporary_folder(kind: str, variable: str) -> Step:
    """`kind` is `Path` or `File`."""
    subject = f"{RULE}.newFolder()" if kind.endswith("File") else f"{RULE}.newFolder().toPath()"
    return Step("declare", subject=subject, type=kind, variable=variable)


def up_to_last_check(steps: list[Step]) -> list[Step]:
    """And what may clean up after it."""
    end = max((at for at, step in enumerate(steps, 1) if step.oracle), default=0)
    return steps[:end] + [step for step in steps[end:] if end and step.kind == "other"]


def repeated_arguments(case: Case) -> list[tuple[int, Node]]:
    """The numbers and texts that a call is given more than once, after the first, each with its step."""
    found = []
    for at, step in enumerate(case.steps):
        code = syntax.parse(f"{step.subject};" if step.subject else step.code)
        for listed in syntax.descendants(code, "argument_list") if step.kind != "check" else ():
            literals = [each for each in syntax.parts(listed) if re.match(r'-?\d|"', syntax.text(each))]
            literals = [each for each in literals if syntax.is_literal(each)]
            texts = list(map(syntax.text, literals))
            found += [(at, each) for place, each in enumerate(literals) if texts[place] in texts[:place]]
    return found


def is_call(code: str) -> bool:
    node = syntax.expression(code)
    return node is not None and node.type in ("method_invocation", "object_creation_expression")


def capitalised(word: str) -> str:
    return word[:1].upper() + word[1:]


def variable_for(kind: str) -> str:
    name = re.sub(r"<.*|\W", "", kind.partition("<")[0].rpartition(".")[2])
    return re.sub(r"^[A-Z]+(?![a-z])|^.", lambda head: head[0].lower(), name)
