"""From any reply to single tests that stand alone: no fields, no set-up, and the imports that they need."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._java.prove import replies
from pytest_llmgen._java.prove.case import Case, Origin, Step, is_call, temporary_folder
from pytest_llmgen._java.prove.checks import checks_in
from pytest_llmgen._java.rescue.statements import declarations, expecting, steps_of
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.junit_class import TEST_MARKS
from pytest_llmgen._java.source.syntax import dedented, descendants, field, members, modifiers, parts, text

_STATIC_HOME = re.compile(
    r"(?<![\w.\"])(?:[a-z.]+\.)?(?:Assertions|Assert|Mockito|ArgumentMatchers)\.(?=[a-z])"
)
_SET_UP = {"@Before", "@BeforeEach", "@BeforeAll", "@BeforeClass"}
_TEAR_DOWN = {"@After", "@AfterEach", "@AfterAll", "@AfterClass"}
_RULE = re.compile(r"\bTemporaryFolder\s+(\w+)\s*=\s*new\s+TemporaryFolder\(\)")
_MOST_STEPS = 60


@dataclass(frozen=True)
class Mended:
    cases: tuple[Case, ...]
    rejected: tuple[Rejected, ...]


def opening_name(method: Method) -> str:
    """The name of a test that is started for a model. It says nothing, so that test may be taken apart."""
    return "test" + method.called[:1].upper() + method.called[1:]


def mend(reply: str, method: Method, own_types: Sequence[str], *, cut_off: bool = False) -> Mended:
    """`own_types` are those of the method's file. A pasted copy of one would be tested in its place."""
    cases: dict[str, Case] = {}
    rejected = []
    blocks = list(replies.blocks(reply, cut_off))
    blank = Case(method, (), imports=tuple(line for block in blocks for line in block.imports))
    for block in (each for each in blocks if "(" in each.code):
        code = _class_of(_without_rules(_STATIC_HOME.sub("", block.code)))
        for whole in _cases(code, code.root, blank, own_types, (), ()):
            if refusal := replies.refusal("\n".join([whole.body, *dict(whole.helpers).values()]), method):
                rejected.append(refusal)
            else:
                for case in separate(whole):
                    cases.setdefault(case.key, case)
    if not cases and not rejected:
        rejected.append(Rejected(Rejection.NO_CODE, "the reply holds no JUnit test"))
    return Mended(tuple(cases.values())[: replies.MOST_TESTS], tuple(rejected))


def _without_rules(code: str) -> str:
    """JUnit 4's `TemporaryFolder` becomes a `@TempDir`, which we can write for either JUnit."""
    for name in map(re.escape, _RULE.findall(code)):
        for call, plain in (
            (r"getRoot\(\)", r"\1"),
            (r"newFile\(\)", r'File.createTempFile("test", null, \1)'),
            (r"newFolder\(\)", r"Files.createTempDirectory(\1.toPath(), null).toFile()"),
            (r"newFile\(([^()]+)\)", r"Files.createFile(\1.toPath().resolve(\2)).toFile()"),
            (r"newFolder\(([^(),]+)\)", r"Files.createDirectory(\1.toPath().resolve(\2)).toFile()"),
        ):
            code = re.sub(rf"\b({name})\.{call}", plain, code)
    return _RULE.sub(r"@TempDir File \1", code)


def _class_of(code: str) -> replies.Wrapped:
    has_methods = re.search(r"\bvoid\s+\w+\s*\(", code)
    # A started reply may close a method that it did not open.
    return replies.wrapped(code if has_methods else f"@Test void test() {{\n{replies.balanced(code)}\n}}")


def _cases(
    code: replies.Wrapped,
    node: Node,
    blank: Case,
    own_types: Sequence[str],
    set_up: Sequence[Step],
    tear_down: Sequence[Step],
) -> Iterator[Case]:
    inside = _flattened(members(node) if node.type in syntax.TYPES else parts(node))
    methods = [member for member in inside if member.type == "method_declaration"]
    tests = [member for member in methods if _is_test(member)]
    classes = [member for member in inside if member.type in syntax.TYPES]
    holders = [each for each in classes if any(map(_is_test, descendants(each, "method_declaration")))]
    pasted = {name.rpartition(".")[2] for name in own_types}
    stubs = [
        Step(
            "other",
            re.sub(r"^((public|private|static)\s+)+", "", dedented(each)),
            variable=field(each, "name"),
        )
        for each in classes
        if each not in holders and field(each, "name") not in pasted
    ]
    set_up = [*set_up, *stubs, *_fields(inside), *_bodies(methods, _SET_UP, "setUp")]
    tear_down = [*_bodies(methods, _TEAR_DOWN, "tearDown"), *tear_down]
    helpers = [
        (field(member, "name"), dedented(member))
        for member in methods
        if member not in tests and not member.has_error and field(member, "name") != blank.method.member
        if not modifiers(member) & (_SET_UP | _TEAR_DOWN)
    ]
    blank = replace(blank, helpers=(*blank.helpers, *helpers))
    for test in tests:
        name = field(test, "name")
        says_nothing = re.fullmatch(rf"(test_?)?({blank.method.called})?_?\d*|main", name, re.IGNORECASE)
        runs = list(_runs_of(test))
        for steps in runs:
            yield _with_used_helpers(
                replace(
                    blank,
                    steps=(*set_up, *steps[:_MOST_STEPS], *tear_down),
                    name="" if says_nothing or len(runs) > 1 else name,
                    origin=Origin(name, dedented(test)),
                    promised=len(checks_in(test)) + (not code.is_whole(test)),
                )
            )
    for holder in holders:
        yield from _cases(code, holder, blank, own_types, set_up, tear_down)


def _flattened(nodes: Sequence[Node]) -> list[Node]:
    """Prose between two methods can put both inside an error."""
    return [part for node in nodes for part in (_flattened(parts(node)) if node.type == "ERROR" else [node])]


def _is_test(method: Node) -> bool:
    marked = modifiers(method) & TEST_MARKS
    return bool(marked or (field(method, "type") == "void" and re.match("test|main$", field(method, "name"))))


def _bodies(methods: Sequence[Node], marks: set[str], name: str) -> list[Step]:
    chosen = (method for method in methods if modifiers(method) & marks or field(method, "name") == name)
    steps = (step for method in chosen for step in steps_of(method.child_by_field_name("body")))
    return [Step("other", step.plain) if step.kind == "call" else step for step in steps]


def _fields(inside: Sequence[Node]) -> list[Step]:
    """As local variables. Mockito's annotations need an extension that the project may lack."""
    mocks, others = [], []
    for member in (each for each in inside if each.type == "field_declaration" and not each.has_error):
        for step in declarations(member):
            raw = step.type.partition("<")[0]
            if "@Mock" in modifiers(member):
                mocks.append(replace(step, subject=f"mock({raw}.class)"))
            elif "@Spy" in modifiers(member):
                mocks.append(replace(step, subject=f"spy({step.subject or f'new {raw}()'})"))
            elif "@TempDir" in modifiers(member):
                others.append(temporary_folder(step.type, step.variable))
            elif "@InjectMocks" in modifiers(member) and not step.subject:
                others.append(replace(step, subject=f"new {raw}(\0)"))
            else:
                others.append(step)
    arguments = ", ".join(step.variable for step in mocks)
    return [*mocks, *(replace(step, subject=step.subject.replace("\0", arguments)) for step in others)]


def _runs_of(test: Node) -> Iterator[list[Step]]:
    """One for each row of a parameterized test."""
    steps = steps_of(test.child_by_field_name("body"))
    annotations = {field(each, "name"): each for each in descendants(test, "annotation")}
    if expected := re.search(r"expected\s*=\s*([\w.]+)\.class", text(annotations.get("Test"))):
        steps = expecting(steps, expected[1])
    parameters = [] if field(test, "name") == "main" else parts(test.child_by_field_name("parameters"))
    folders = [each for each in parameters if "@TempDir" in modifiers(each)]
    steps = [*(temporary_folder(field(each, "type"), field(each, "name")) for each in folders), *steps]
    parameters = [each for each in parameters if each not in folders]
    table = annotations.get("ValueSource") or annotations.get("CsvSource")
    if not parameters:
        yield steps
    rows = parts(next(descendants(table, "element_value_array_initializer"), None)) if table else []
    for row in map(text, rows if parameters else ()):
        cells = [cell.strip() for cell in row[1:-1].split(",")] if "CsvSource" in annotations else [row]
        values = [
            Step(
                "declare",
                subject=_cell(cell, field(p, "type")),
                type=field(p, "type"),
                variable=field(p, "name"),
            )
            for p, cell in zip(parameters, cells, strict=False)
        ]
        yield values + steps


def _cell(cell: str, kind: str) -> str:
    if cell.startswith('"') or (cell and kind[0].islower()):
        return cell
    if kind == "String" or not cell:
        return '"{}"'.format(cell.strip("'")) if cell else "null"
    return f"{kind}.{cell}" if cell.isidentifier() and cell.isupper() else cell


def _with_used_helpers(case: Case) -> Case:
    used: dict[str, str] = {}
    code = case.body
    while new := {
        name: each for name, each in case.helpers if name in syntax.names(code) and name not in used
    }:
        used |= new
        code = "\n".join(new.values())
    return replace(case, helpers=tuple(used.items()))


def separate(case: Case) -> list[Case]:
    """A test with a telling name stays whole. Any other falls into its parts that share no variable."""
    steps, original = _assigned_once(case.steps)
    groups: list[list[int]] = []
    variables = {step.variable for step in steps if step.variable}
    # A literal that several parts use is copied into each.
    constants = {step.variable for step in steps if step.kind == "declare" and _is_constant(step.subject)}
    constants -= {name for step in steps if step.kind == "other" for name in step.names}
    for at, step in enumerate(steps):
        if step.variable in constants:
            continue
        shared = step.names & variables - constants
        linked = [g for g in groups if case.name or any(steps[other].names & shared for other in g)]
        groups = [group for group in groups if group not in linked]
        groups.append([*sorted(other for group in linked for other in group), at])
    cases = []
    for group in sorted(groups):
        chosen = tidied([step for at, step in enumerate(steps) if at in group or step.variable in constants])
        taken = {name for step in chosen for name in step.names}
        restored = {}
        for step in chosen:
            if (name := original.get(step.variable)) and name not in taken:
                restored[step.variable] = name
                taken.add(name)
        if any(step.kind != "declare" for step in chosen):
            promised = case.promised if case.name else sum(step.checks for step in chosen)
            own = tuple(step.renamed(restored) for step in chosen)
            cases.append(replace(case, steps=own, promised=promised))
    return cases


def _is_constant(code: str) -> bool:
    node = syntax.expression(code) if code else None
    return node is not None and syntax.is_literal(node)


def _assigned_once(steps: Sequence[Step]) -> tuple[list[Step], dict[str, str]]:
    """Small models declare `result` again and again, and a lambda can use only what is assigned once."""
    taken = {name for step in steps for name in step.names}
    types: dict[str, str] = {}
    current: dict[str, str] = {}
    original = {}
    result = []
    for step in steps:
        name, step = step.variable, step.renamed(current)
        if step.kind == "declare":
            new = syntax.unused(name, taken.__contains__) if name in types else name
            types[name] = step.type or types.get(name, "var")
            taken.add(new)
            current[name], original[new] = new, name
            step = replace(step, type=types[name], variable=new)
        result.append(step)
    return result, original


def tidied(steps: Sequence[Step]) -> list[Step]:
    """Without variables that nothing reads. The call that filled one stays, to have its result recorded."""
    result: list[Step] = []
    read: set[str] = set()
    for step in reversed(steps):
        if step.variable and step.variable not in read:
            is_idle = step.is_folder or step.subject.startswith("mock(")
            if step.kind != "declare" or not is_call(step.subject) or is_idle:
                continue
            step = Step("call", subject=step.subject, quote=step.quote)
        if step.kind != "value" or result[-1:] != [step]:
            result.append(step)
        read |= step.names
    return result[::-1]
