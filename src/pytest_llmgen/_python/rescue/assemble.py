"""Give one test the imports, helpers and fixtures that it needs, and nothing else."""

import ast
import builtins

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.case import TestDef
from pytest_llmgen._python.rescue.blocks import Block
from pytest_llmgen._python.rescue.imports import (
    Importer,
    import_of,
    imported_names,
    is_placeholder,
    single_imports,
)
from pytest_llmgen._python.rescue.limits import MAX_HELPERS, Unfit
from pytest_llmgen._python.rescue.patches import patches
from pytest_llmgen._python.rescue.plugins import does_nothing, fit_fixture
from pytest_llmgen._python.rescue.pruning import PASSIVE_FIXTURES, prune, requested_fixtures
from pytest_llmgen._python.source.imports import Home
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.source.syntax import (
    Import,
    add_parameter,
    bindings,
    bound_name,
    clone,
    drop_parameters,
    fixture_decorator,
    forward_references,
    mentions,
    parameters,
    reads,
    rename,
    rewrite,
    rewrite_body,
    text_of,
    walk,
)

_ALWAYS_DEFINED = frozenset(vars(builtins)).difference(["_"]) | {"__file__", "__class__", "__builtins__"}
_PYTEST_FIXTURES = PASSIVE_FIXTURES - {"mocker"} | {"recwarn", "capsysbinary", "capfdbinary", "pytestconfig"}
_QUALIFIED = {"pytest.raises", "pytest.warns", "pytest.approx", "pytest.deprecated_call"}


def hoist_imports(test: TestDef) -> dict[str, list[ast.stmt]]:
    """Take the imports out of a test, unless a patch or an expected error comes before them."""
    hoisted: dict[str, list[ast.stmt]] = {}
    if not any(isinstance(node, Import) for node in walk(*test.body)):
        return hoisted
    local = bindings(*test.body) + parameters(test)
    if mentions(test) & {"ImportError", "ModuleNotFoundError"}:
        return hoisted

    def take(node: ast.stmt) -> list[ast.stmt]:
        if not isinstance(node, Import):
            return [node]
        left: list[ast.stmt] = []
        for single in single_imports(node):
            name = bound_name(single.names[0])
            if name in patched or local.count(name) > imports.count(name):
                left.append(single)
            else:
                hoisted.setdefault(name, []).append(single)
        return left

    nodes = walk(test)
    imports = bindings(*(node for node in nodes if isinstance(node, Import)))
    patched = {patch.attribute for patch in patches(nodes, {})}
    test.body = rewrite_body(test.body, take) or [ast.Pass()]
    return hoisted


def _merge_imports(tree: ast.Module) -> None:
    body = tree.body[:1]
    for node in tree.body[1:]:
        last = body[-1]
        if (
            isinstance(node, ast.ImportFrom)
            and isinstance(last, ast.ImportFrom)
            and node.module == last.module
        ):
            last.names += node.names
        else:
            body.append(node)
    tree.body = body


def qualify_pytest(block: Block) -> None:
    """Later steps know `pytest.raises` only by that name."""
    names = {name: full for name, full in imported_names(block.body).items() if full in _QUALIFIED}

    def change(node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load):
            return ast.Attribute(ast.Name("pytest", ast.Load()), names[node.id].partition(".")[2], ast.Load())
        return node

    for test in block.tests if names else ():
        rewrite(test, change)


class Assembly:
    """The module of one case."""

    def __init__(
        self,
        block: Block,
        written: TestDef,
        hoisted: dict[str, list[ast.stmt]],
        importer: Importer,
        suite: Suite,
    ) -> None:
        self._block = block
        self._written = written
        self._hoisted = hoisted
        self._importer = importer
        self._suite = suite
        self._imports: list[Import] = []
        self._helpers: dict[ast.stmt, ast.stmt] = {}
        self._resolved: set[str] = set()
        self._pending: list[ast.stmt] = []

    def around(self, test: TestDef) -> ast.Module:
        for name in self._block.autouse:
            add_parameter(test, name)
        self._supply(test, is_test=True)
        while self._pending:
            self._supply(self._pending.pop(0), is_test=False)
        helpers = [self._helpers[node] for node in sorted(self._helpers, key=self._block.order)]
        imports = {ast.unparse(node): node for node in self._imports}
        ordered = [
            imports[text] for text in sorted(imports, key=lambda text: (text.startswith("from"), text))
        ]
        tree = ast.Module([*map(clone, self._block.future), *ordered, *helpers, test], [])
        self._correct_inner_names(tree)
        prune(tree)
        _merge_imports(tree)
        return tree

    def _supply(self, node: ast.stmt, *, is_test: bool) -> None:
        takes_fixtures = isinstance(node, TestDef) and (is_test or fixture_decorator(node) is not None)
        for name in sorted(reads(node)):
            if isinstance(node, TestDef) and takes_fixtures and self._is_forgotten_fixture(name, node):
                add_parameter(node, name)
            else:
                self._define(name, node)
        for name in sorted(forward_references(node)):
            if self._definition(name):
                self._define(name, node)
        if isinstance(node, TestDef) and takes_fixtures:
            for name in requested_fixtures(node):
                self._provide_fixture(name, node)

    def _definition(self, name: str) -> list[ast.stmt]:
        return self._hoisted.get(name) or self._block.definition(name, self._written)

    def _is_forgotten_fixture(self, name: str, user: TestDef) -> bool:
        found = self._definition(name)
        if found:
            is_called = any(
                isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name
                for node in (walk(user) if fixture_decorator(found[0]) else ())
            )
            return bool(fixture_decorator(found[0])) and not is_called
        return name in PASSIVE_FIXTURES - {"request"} and self._is_known_fixture(name)

    def _is_known_fixture(self, name: str) -> bool:
        suite = self._suite
        return (
            name in _PYTEST_FIXTURES
            or name in suite.plugin_fixtures
            or any(fixture.name == name for fixture in suite.fixtures)
        )

    def _define(self, name: str, user: ast.stmt) -> None:
        if name in self._resolved:
            return
        self._resolved.add(name)
        found = self._definition(name)
        for node in found:
            if isinstance(node, Import):
                self._imports.append(clone(self._importer.corrected(node)))
            else:
                self._add_helper(node)
        if found or (name in _ALWAYS_DEFINED and name != self._importer.target):
            return
        if name == "pytest_asyncio":
            self._imports.append(import_of(Home(name), name))
        elif supplied := self._importer.supply(name, self._block.stars, user):
            self._imports.append(supplied)
        elif name == "self":
            raise Unfit(Rejection.FAILED, "write a plain pytest function, with no `self`")
        else:
            raise Unfit(
                Rejection.FAILED,
                f"`{name}` is not defined; define it, or import it from where it lives",
                name=name,
            )

    def _add_helper(self, node: ast.stmt, *, as_fixture: bool = False) -> None:
        if len(self._helpers) > MAX_HELPERS:
            raise Unfit(Rejection.UNMERGEABLE, "the test needs too many helpers; write a short one")
        if node not in self._helpers:
            helper = self._helpers[node] = clone(node)
            if isinstance(helper, TestDef):
                if ast.get_docstring(helper) and fixture_decorator(helper) and len(helper.body) > 1:
                    del helper.body[0]
                if as_fixture or fixture_decorator(helper):
                    fit_fixture(helper, self._suite)
            self._pending.append(helper)

    def _provide_fixture(self, name: str, user: TestDef) -> None:
        own = next((node for node in self._definition(name) if isinstance(node, TestDef)), None)
        is_used = name in reads(*user.body)
        if own and (fixture_decorator(own) or not self._is_known_fixture(name)):
            if does_nothing(own) and not is_used and name in parameters(user):
                drop_parameters(user, [name])
            else:
                self._add_helper(own, as_fixture=True)
        elif not self._is_known_fixture(name):
            if is_used or name not in parameters(user):
                raise Unfit(
                    Rejection.FAILED, f"there is no fixture `{name}`; build that value inside the test"
                )
            drop_parameters(user, [name])

    def _correct_inner_names(self, tree: ast.Module) -> None:
        """Made-up modules also hide in patch strings, inner imports and aliases."""
        nodes = walk(*(node for node in tree.body if not isinstance(node, Import)))
        for patch in patches(nodes, {}):
            if patch.string and (path := text_of(patch.string)):
                patch.string.value = self._importer.patch_path(path)

        def corrected(node: ast.stmt) -> list[ast.stmt]:
            if isinstance(node, Import):
                return [self._importer.corrected(single) for single in single_imports(node)]
            return [node]

        if any(isinstance(node, Import) for node in nodes):
            for node in nodes:
                if isinstance(node, TestDef):
                    node.body = rewrite_body(node.body, corrected)
        for node in self._imports:
            alias = node.names[0]
            if alias.asname and is_placeholder(alias.asname) and alias.name not in mentions(tree):
                rename(tree, alias.asname, alias.name)
                alias.asname = None
