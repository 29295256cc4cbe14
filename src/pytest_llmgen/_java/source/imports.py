"""Which type or static method each name in a test stands for. Only what the project can see counts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_llmgen._java.prove.case import RULE, Case
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.junit_class import JUnitClass
from pytest_llmgen._java.source.project import Project

_USUAL_PACKAGES = (
    *(f"java.{name}" for name in ("util", "math", "time", "io", "text", "net", "nio")),
    *(f"java.util.{name}" for name in ("function", "stream", "concurrent", "concurrent.atomic", "regex")),
    *(f"java.{name}" for name in ("nio.file", "nio.charset", "time.temporal", "time.format")),
    "org.mockito",
)
_JUNIT_PACKAGES = {
    4: ("org.junit", "org.junit.rules", "org.junit.runner", "org.junit.runners", "org.mockito.junit"),
    5: (
        *(f"org.junit.jupiter.{name}" for name in ("api", "api.io", "api.extension", "api.function")),
        *(f"org.junit.jupiter.{name}" for name in ("params", "params.provider")),
        "org.mockito.junit.jupiter",
    ),
}
_OTHER_JUNIT = {4: r"\borg\.junit\.(jupiter|platform)\.", 5: r"\borg\.junit\.(?!jupiter\.|platform\.)"}
_ASSERTJ = "org.assertj.core.api.Assertions"
_USUAL_STATICS = (
    _ASSERTJ,
    *(f"org.mockito.{name}" for name in ("Mockito", "BDDMockito")),
    "org.junit.jupiter.params.provider.Arguments",
    *(f"org.hamcrest.{name}" for name in ("MatcherAssert", "Matchers", "CoreMatchers")),
)
_ASSERTION = re.compile(
    r"fail|assert(Equals|NotEquals|ArrayEquals|True|False|Null|NotNull|Same|NotSame|Throws|InstanceOf"
    r"|IterableEquals|LinesMatch|DoesNotThrow|ThrowsExactly|All)"
)
_MOCKITO = re.compile(
    r"mock|spy|when|verify(No(More)?Interactions|ZeroInteractions)?|times|never|atLeast(Once)?|atMost|inOrder"
    r"|do(Return|Throw|Answer|Nothing)|any([A-Z][a-z]+)?|eq|isNull|notNull|isA|same|argThat|CALLS_REAL_METHODS"
)
_QUALIFIED = re.compile(r"\b((?:[a-z]\w*\.)+)([A-Z]\w*)")


class Imports:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._own: dict[str, list[str]] = defaultdict(list)
        # The second has the helpers of the tests too.
        for folder in (project.classes, project.instrumented):
            for file in sorted(folder.rglob("*.class")):
                name = ".".join(file.relative_to(folder).with_suffix("").parts).replace("$", ".")
                if name not in (namesakes := self._own[name.rpartition(".")[2]]):
                    namesakes.append(name)

    @property
    def test_annotation(self) -> str:
        return "org.junit.jupiter.api.Test" if self._project.junit == 5 else "org.junit.Test"

    @property
    def _assertions(self) -> str:
        return "org.junit.jupiter.api.Assertions" if self._project.junit == 5 else "org.junit.Assert"

    def of_class(self, test: JUnitClass, written: Sequence[str], method: Method) -> tuple[str, ...]:
        """For an author's test: the imports that it uses, as written where those exist, and no wildcard."""
        written = [line for line in written if not re.search(_OTHER_JUNIT[self._project.junit], line)]
        names = sorted(set(syntax.names(test.source)) - test.declared)
        calls = syntax.descendants(test.node, "method_invocation")
        called = {syntax.field(call, "name") for call in calls if not call.child_by_field_name("object")}
        statics = {name: self._static_imports(name, name in called, written, method) for name in names}
        options = {
            name: self._homes_of_type(name, written, method)
            for name in names
            if name[0].isupper() and not statics[name]
        }
        existing = set(self._project.existing(line for lines in options.values() for line in lines))
        types = (next((line for line in lines if line in existing), "") for lines in options.values())
        needed = [
            line for line in types if line and line.rpartition(".")[0] not in ("java.lang", method.package)
        ]
        return (*needed, *(line for lines in statics.values() for line in lines))

    def _static_imports(
        self, name: str, is_called: bool, written: Sequence[str], method: Method
    ) -> list[str]:
        def among(homes: Iterable[str]) -> list[str]:
            found = self._project.statics(homes)
            return [f"static {home}.{name}" for home, members in found.items() if name in members]

        lines = [line for line in written if line.startswith("static ")]
        if found := among(_home(line) for line in lines if line.endswith(f".{name}")):
            return found
        if not is_called and not name[0].isupper():
            return []
        if found := among(_home(line) for line in lines if line.endswith(".*")):
            return found
        if not is_called and not name.isupper():
            return []
        # JUnit 4 has an `assertThat` too, which a model seldom means.
        first = [_ASSERTJ] if name == "assertThat" else []
        own = [method.qualified_owner] if method.package else []
        return among([*first, self._assertions, *own, *_USUAL_STATICS])[:1]

    def _homes_of_type(self, name: str, written: Sequence[str], method: Method) -> list[str]:
        def among(lines: Sequence[str], ending: str) -> list[str]:
            plain = (line for line in lines if not line.startswith("static ") and line.endswith(ending))
            return [line.rpartition(".")[0] for line in plain]

        in_source = self._project.index.files[method.path].imports
        homes = [*among(written, f".{name}"), method.package, *among(written, ".*"), "java.lang"]
        homes += [method.qualified_owner, *among(in_source, f".{name}"), *among(in_source, ".*")]
        homes += [*_JUNIT_PACKAGES[self._project.junit], *_USUAL_PACKAGES]
        return [*(f"{home}.{name}".lstrip(".") for home in homes), *self._own[name]]

    def complete(self, case: Case) -> Case:
        """Calls get the class that the model left out, and types get imports that exist."""
        method = case.method
        file = self._project.index.files[method.path]
        helpers = {name for name, _ in case.helpers}
        statics = {
            each.member: f"{each.owner}.{each.member}"
            for each in file.methods
            if each.static and each.owner == method.owner and each.member not in helpers
        }
        constants = {
            name: field
            for field in file.fields
            if (name := field.removeprefix(f"{method.owner}.")).isupper() and name not in case.variables
        }
        case = case.with_steps([step.renamed(statics, calls=True).renamed(constants) for step in case.steps])
        code = " ".join([*(f"{s.plain} {s.expected}" for s in case.steps), *dict(case.helpers).values()])
        hints = [*case.imports, *file.imports]
        wanted = sorted(set(syntax.names(code)) - case.variables - helpers)
        # Which class has the member is left to javac to tell.
        hints += [
            hint.removesuffix("*") + name
            for hint in hints
            if re.fullmatch(r"static (?!org\.mockito\.Mockito).*\*", hint)
            for name in wanted
            if re.fullmatch(r"[A-Z][A-Z_0-9]{4,}", name)
            or re.search(rf"(?<![\w.])(?=[a-z]){re.escape(name)}\(", code)
            if name not in ("if", "for", "while", "switch", "catch", "super", "this")
        ]
        options = {
            name: self._options(name, method.package, method.qualified_owner, hints) for name in wanted
        }
        existing = set(self._project.existing(_home(line) for lines in options.values() for line in lines))
        found = (next((line for line in lines if _home(line) in existing), "") for lines in options.values())
        visible = ("java.lang", method.package)
        return replace(case, imports=tuple(x for x in found if x and x.rpartition(".")[0] not in visible))

    def used(self, code: str, imports: Iterable[str]) -> set[str]:
        """With those of JUnit and Mockito, which `complete` leaves to this."""
        names = set(syntax.names(code))
        lines = {line for line in imports if line.rpartition(".")[2] in names}
        if "TempDir" in names:
            lines.add("org.junit.jupiter.api.io.TempDir")
        if RULE in names:
            lines |= {"org.junit.Rule", "org.junit.rules.TemporaryFolder"}
        for name in names - {line.rpartition(".")[2] for line in lines}:
            is_called = re.search(rf"(?<![\w.]){re.escape(name)}\s*\(", code) or name.isupper()
            if is_called and _ASSERTION.fullmatch(name):
                lines.add(f"static {self._assertions}.{name}")
            elif is_called and self._project.has_mockito and _MOCKITO.fullmatch(name):
                lines.add(f"static org.mockito.Mockito.{name}")
        return lines

    def _options(self, name: str, package: str, owner: str, hints: Sequence[str]) -> list[str]:
        if _ASSERTION.fullmatch(name) or _MOCKITO.fullmatch(name):
            return []
        named = [hint for hint in hints if hint.endswith(f".{name}") and "junit" not in hint]
        if not name[0].isupper():
            return [hint for hint in named if hint.startswith("static ")]
        if name.isupper() and len(name) > len("UUID"):
            return named
        wildcards = [hint[:-2] for hint in hints if hint.endswith(".*") and not hint.startswith("static ")]
        nearest = [f"{home}.{name}".lstrip(".") for home in (package, owner)]
        usual = [f"{home}.{name}" for home in ("java.lang", *wildcards, *_USUAL_PACKAGES)]
        return [*nearest, *named, *usual, *self._own[name]]


def _home(line: str) -> str:
    """The type that must exist for this import to work."""
    return line.removeprefix("static ").rpartition(".")[0] if line.startswith("static ") else line


def simplified(qualified: str) -> tuple[str, list[str]]:
    """A type as javac prints it, in simple names, and the imports of those."""
    plain = re.sub(r"@[\w.]+(\([^)]*\))?[ ,]*|capture#\d+ of ", "", qualified).replace(",", ", ")
    return _QUALIFIED.sub(r"\2", plain), [home + name for home, name in _QUALIFIED.findall(plain)]
