"""Sort a block of code into its tests and the helpers that they may use."""

import ast
import re
from dataclasses import dataclass, field

from pytest_llmgen._python.prove.case import TestDef, is_check
from pytest_llmgen._python.rescue.classes import flatten, is_test, is_test_class, plain_asserts, surround
from pytest_llmgen._python.rescue.imports import imported_names, single_imports
from pytest_llmgen._python.rescue.limits import MAX_HELPERS
from pytest_llmgen._python.rescue.patches import mend_patch
from pytest_llmgen._python.rescue.plugins import does_nothing, is_autouse
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.rescue.pruning import changed_names
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import (
    Definition,
    Import,
    bindings,
    clone,
    dotted,
    drop_parameters,
    fixture_decorator,
    function_def,
    keyword,
    mentions,
    parameters,
    reads,
    rename,
    rewrite_body,
    text_of,
    walk_scope,
)

_SET_UP = ("setup_module", "setUpModule", "setup_function")
_TEAR_DOWN = ("teardown_function", "teardown_module", "tearDownModule")
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)


@dataclass
class Block:
    earlier: "Block | None"
    script: TestDef | None
    """The test that was made of loose statements."""
    body: list[ast.stmt] = field(default_factory=list)
    tests: list[TestDef] = field(default_factory=list)
    stars: list[str] = field(default_factory=list)
    autouse: list[str] = field(default_factory=list)
    future: list[ast.stmt] = field(default_factory=list)
    _changers: dict[str, list[int]] = field(default_factory=dict)
    _positions: dict[ast.stmt, int] = field(default_factory=dict)

    def add(self, node: ast.stmt) -> None:
        self._positions[node] = len(self.body)
        if is_test(node) and isinstance(node, TestDef):
            self.tests.append(node)
        else:
            for name in changed_names(node):
                self._changers.setdefault(name, []).append(len(self.body))
        self.body.append(node)

    def definition(self, name: str, test: TestDef) -> list[ast.stmt]:
        """The statements that make a name what it is for this test. Earlier blocks fill the gaps."""
        block: Block | None = self
        while block:
            if found := block._own_definition(name, block._positions.get(test, len(block.body))):
                return found
            block = block.earlier
        return []

    def order(self, node: ast.stmt) -> tuple[int, int]:
        block, age = self, 0
        while node not in block._positions and block.earlier:
            block, age = block.earlier, age - 1
        return age, block._positions[node]

    def _own_definition(self, name: str, position: int) -> list[ast.stmt]:
        positions = self._changers.get(name, [])
        nodes = [self.body[at] for at in positions]
        starts = [
            at
            for at, node in zip(positions, nodes, strict=True)
            if name in bindings(node) and (isinstance(node, Definition) or name not in reads(node))
        ]
        if not starts:
            return []
        start = max((at for at in starts if at < position), default=starts[0])
        if isinstance(self.body[start], ast.Import):  # `import a.b` and `import a.c` add up.
            return [node for node in nodes if isinstance(node, ast.Import)]
        if isinstance(self.body[start], ast.ImportFrom):
            return [self.body[start]]
        end = min((at for at in starts if at > start), default=len(self.body))
        return [self.body[at] for at in positions if start <= at < end]


def sort_block(
    nodes: list[ast.stmt], earlier: Block | None, project: Project, function: Function, *, is_reply: bool
) -> Block:
    nodes = [node for node in _unwrapped(nodes) if not (is_reply and is_pasted(node, project, function))]
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    nodes = [
        part
        for node in nodes
        for part in (
            flatten(node, classes) if isinstance(node, ast.ClassDef) and is_test_class(node) else [node]
        )
    ]
    _rename_lookalikes(nodes)
    functions: dict[str, ast.stmt] = {node.name: node for node in nodes if isinstance(node, TestDef)}
    script = _script(nodes, function) if is_reply else None
    imported = {name for name, path in imported_names(nodes).items() if project.owns(path)}
    block = Block(earlier, script, stars=list(earlier.stars) if earlier else [])
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            block.future = [node]
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            block.stars.append(node.module or "")
        elif isinstance(node, (Import, Definition, _ASSIGNMENTS, ast.Expr, ast.For)):
            if isinstance(node, TestDef):
                if is_reply:
                    _drop_pasted(node, project, function)
                    node.body = rewrite_body(node.body, lambda inner: mend_patch(inner, imported)) or [
                        ast.Pass()
                    ]
                _prepare(node, functions)
                if is_autouse(node) and not does_nothing(node):
                    block.autouse.append(node.name)
            block.add(node)
    if script:
        block.add(script)
    return block


def _prepare(node: TestDef, functions: dict[str, ast.stmt]) -> None:
    if decorator := fixture_decorator(node):
        alias = text_of(keyword(decorator, "name")) or ""
        node.name = alias if alias.isidentifier() else node.name
    elif is_test(node):
        if "self" in parameters(node) or "self" in reads(node):  # A method that came without its class.
            node.body = plain_asserts(node.body)
            drop_parameters(node, ["self"])
        before, after = (
            [functions[name] for name in names if name in functions] for names in (_SET_UP, _TEAR_DOWN)
        )
        if before or after:
            surround(node, before, after)


def _unwrapped(nodes: list[ast.stmt]) -> list[ast.stmt]:
    """One import a statement, out of any guard. A main block counts only where there is no test."""
    has_tests = any(
        is_test(node) or (isinstance(node, ast.ClassDef) and is_test_class(node)) for node in nodes
    )
    result: list[ast.stmt] = []
    for node in nodes:
        if isinstance(node, Import):
            result += single_imports(node)
        elif isinstance(node, ast.If) and "__name__" in reads(node.test):
            result += [] if has_tests else _unwrapped(node.body)
        elif isinstance(node, ast.Try | ast.If) and all(isinstance(inner, Import) for inner in node.body):
            result += _unwrapped(node.body)
        else:
            result.append(node)
    return result


def is_pasted(node: ast.stmt, project: Project, function: Function) -> bool:
    if isinstance(node, Definition):
        if fixture_decorator(node) or is_test(node):
            return False
        name = node.name
    elif isinstance(node, ast.Assign) and dotted(node.targets[0]).isupper():
        name = dotted(node.targets[0])
    else:
        return False
    home = project.origin(function.module, name)
    real = project.namespace(home.module).defined.get(home.name) if home else None
    if isinstance(node, Definition):
        return isinstance(real, Definition)
    return real is not None


def _drop_pasted(test: TestDef, project: Project, function: Function) -> None:
    """Inside a test, a function with another of the project's names is more likely a stand-in."""
    target = function.qualname.partition(".")[0]
    test.body = [
        node
        for node in test.body
        if not (isinstance(node, ast.ClassDef) or getattr(node, "name", "") == target)
        or not is_pasted(node, project, function)
    ]


def _rename_lookalikes(nodes: list[ast.stmt]) -> None:
    """pytest would collect a helper that is named like a test."""
    definitions = [node for node in nodes if isinstance(node, Definition)]
    names = {
        node.name for node in definitions if isinstance(node, ast.ClassDef) and node.name.startswith("Test")
    }
    unchecked = {
        node.name
        for node in definitions
        if is_test(node)
        and not any(isinstance(part, ast.stmt) and is_check(part) for part in walk_scope(*node.body))
    }
    if unchecked:
        names |= unchecked & reads(*definitions)
    taken = set(bindings(*nodes))
    for name in sorted(names)[:MAX_HELPERS]:
        new = re.sub("^[Tt]est", "Sample" if name[0] == "T" else "sample", name)
        while new in taken:
            new += "_"
        for node in nodes:
            rename(node, name, new, in_strings=True)


def _script(nodes: list[ast.stmt], function: Function) -> TestDef | None:
    """A test made of the checks and calls that have no function around them."""
    loose = [node for node in nodes if not isinstance(node, (Import, Definition))]
    parts = walk_scope(*loose)
    if not any(isinstance(part, ast.stmt) and is_check(part) for part in parts):
        subjects = set(function.qualname.split("."))
        calls = [part.func for part in parts if isinstance(part, ast.Call)]
        if any(map(is_test, nodes)) or not mentions(*calls) & subjects:
            return None
    steps = [clone(node) for node in loose if not _runs_tests(node)]
    return function_def("test_script", plain_asserts(steps)) if steps else None


def _runs_tests(node: ast.stmt) -> bool:
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return False
    name = dotted(node.value.func)
    return name.startswith("test") or name in ("pytest.main", "unittest.main")
