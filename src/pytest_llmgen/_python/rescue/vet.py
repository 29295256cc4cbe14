"""Refuse the tests that a maintainer would not merge, whatever they cover."""

import ast

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._python.prove.case import TestDef, test_of
from pytest_llmgen._python.rescue.environment import Environment
from pytest_llmgen._python.rescue.imports import imported_names
from pytest_llmgen._python.rescue.limits import MAX_CASE_CHARS, MAX_LITERAL_CHARS, MAX_SLEEP_SECONDS, Unfit
from pytest_llmgen._python.rescue.patches import Patch, patches, spelled_out
from pytest_llmgen._python.rescue.project import Project
from pytest_llmgen._python.rescue.pruning import requested_fixtures
from pytest_llmgen._python.source.exports import is_private
from pytest_llmgen._python.source.parsing import Unreadable, check_compiles
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import (
    Definition,
    bindings,
    called_name,
    callee,
    dotted,
    is_literal,
    parse,
    reads,
    stores,
    text_of,
    walk,
    walk_scope,
)

_PLATFORM = ("sys.platform", "os.name", "sys.version_info", "sys.version", "platform.system")
_IMPORT_SYSTEM = ("sys.modules", "builtins.__import__", "sys.meta_path")
_NAMEDTUPLE_API = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
# Underscored, yet documented.
_DOCUMENTED = {"_meta", "_missing_", "_value_", "_name_", "_exit", "_getframe"}
_PYTEST_MARKS = ("filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail")
_BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}


def vet(tree: ast.Module, function: Function, project: Project, suite: Suite) -> None:
    """For a test of ours, or one that we have mended."""
    _vet_any(tree, test_of(tree), function, project)
    nodes = walk(tree)
    imported = imported_names(nodes)
    for patch in patches(nodes, imported):
        _vet_own_patch(patch, nodes, project)
    for node in nodes:
        if spelled_out(getattr(node, "func", node), imported) in ("importlib.reload", "imp.reload"):
            raise Unfit(Rejection.PATCHES_TARGET, "do not reload modules; call the code as it is imported")
    own_fixtures = {fixture.name for fixture in suite.fixtures}
    leads_there = (project.owns(name) or _is_among_the_tests(name, suite) for name in imported.values())
    if not any(leads_there) and not any(
        isinstance(node, TestDef) and own_fixtures.intersection(requested_fixtures(node)) & reads(*node.body)
        for node in tree.body
    ):
        raise Unfit(Rejection.NO_CODE, f"the test never uses the project; call `{function.qualname}`")


def vet_authored(tree: ast.Module, test: TestDef, function: Function, project: Project, suite: Suite) -> None:
    """Less is guessed from its text: a trial shows what it reaches, and what it leaves behind."""
    _vet_any(tree, test, function, project)
    nodes = walk(tree)
    imported = imported_names(nodes)
    for node in nodes:
        if isinstance(node, ast.Attribute) and spelled_out(node.value, imported) == "pytest.mark":
            if node.attr not in {*suite.markers, *_PYTEST_MARKS}:
                raise Unfit(Rejection.FAILED, f"the project has no mark `{node.attr}`")
    has_own_loop = isinstance(tree.body[-1], ast.ClassDef) and tree.body[-1].bases
    if isinstance(test, ast.AsyncFunctionDef) and not (suite.async_mark or has_own_loop):
        raise Unfit(Rejection.FAILED, "the project runs no `async def` tests")


def _vet_any(tree: ast.Module, test: TestDef, function: Function, project: Project) -> None:
    nodes = walk(tree)
    imported = imported_names(nodes)
    own_steps = set(walk_scope(*test.body))
    for patch in patches(nodes, imported):
        _vet_patch(patch, nodes, function, project)
    for node in nodes:
        if isinstance(node, ast.Call):
            _vet_call(node, spelled_out(node.func, imported), in_test=node in own_steps)
            if any(project.owns(spelled_out(each, imported)) for each in node.args if _is_docstring(each)):
                raise Unfit(Rejection.UNMERGEABLE, "write the input out; a docstring may be reworded")
    if "MemoryError" in reads(tree):
        # Only a trial has a limit on memory: once kept, the test would take all there is.
        raise Unfit(Rejection.MEMORY, "do not expect a MemoryError; use a small input")


def vet_source(source: str, tree: ast.Module, environment: Environment) -> None:
    if len(source) > MAX_CASE_CHARS:
        raise Unfit(Rejection.UNMERGEABLE, "the test is too long to review; write several short ones")
    nodes = walk(tree)
    for node in nodes if len(source) > MAX_LITERAL_CHARS else ():
        is_value = isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict)
        if is_value and is_literal(node) and len(ast.unparse(node)) > MAX_LITERAL_CHARS:
            raise Unfit(Rejection.UNMERGEABLE, "a literal is too long to review; use a small input")
    version = environment.oldest_python
    supported = f"the project supports Python {version[0]}.{version[1]}"
    try:
        parse(source, version)
    except SyntaxError as error:
        raise Unfit(Rejection.UNMERGEABLE, f"{supported}: {error.msg}") from error
    try:
        check_compiles(source)
    except Unreadable as error:  # It parses, but has a `return` or `global` in the wrong place, say.
        raise Unfit(Rejection.FAILED, f"SyntaxError: {getattr(error.__cause__, 'msg', error)}") from error
    imported = imported_names(nodes)
    used = [spelled_out(node, imported) for node in nodes if isinstance(node, ast.Attribute)]
    for name in (*imported.values(), *(name.rpartition(".")[0] for name in imported.values()), *used):
        if environment.is_too_new(name):
            raise Unfit(Rejection.UNAVAILABLE_IMPORT, f"{supported}, which lacks `{name}`")


def private_name(tree: ast.Module) -> str | None:
    """The first underscored name that the test uses and did not make itself."""
    nodes = walk(tree)
    imported = imported_names(nodes)
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    if found := next(filter(is_private, (*imported.values(), *modules)), None):
        return found
    own = _NAMEDTUPLE_API | _DOCUMENTED
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            own |= {*bindings(*node.body)}
            own |= {part.attr for part in stores(walk(node)) if isinstance(part, ast.Attribute)}
    names = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    names += [part for patch in patches(nodes, imported) for part in patch.path.split(".")[1:]]
    names += [
        text_of(node.args[1]) or ""
        for node in nodes
        if isinstance(node, ast.Call) and callee(node) in _BY_NAME and len(node.args) > 1
    ]
    return next((name for name in names if is_private(name) and name not in own), None)


def _is_docstring(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "__doc__"


def _vet_call(call: ast.Call, name: str, *, in_test: bool) -> None:
    if name in ("exec", "eval"):
        raise Unfit(Rejection.UNMERGEABLE, f"call the code directly, without `{name}`")
    # In a helper, a long asynchronous sleep is the usual stand-in for work that gets cancelled.
    if call.args and (name == "time.sleep" or (in_test and name in ("asyncio.sleep", "anyio.sleep"))):
        seconds = getattr(call.args[0], "value", None)
        if isinstance(seconds, int | float) and seconds > MAX_SLEEP_SECONDS:
            raise Unfit(Rejection.UNMERGEABLE, "do not sleep; pass the time in, or patch the clock")


def _vet_patch(patch: Patch, nodes: list[ast.AST], function: Function, project: Project) -> None:
    path = patch.path
    if any(f".{path}".endswith(f".{name}") for name in _PLATFORM):
        raise Unfit(Rejection.PATCHES_TARGET, f"do not patch `{path}`; test only what runs on this platform")
    if patch.replaces and _is_target(path, nodes, function, is_global=_is_global(patch, nodes, project)):
        raise Unfit(
            Rejection.PATCHES_TARGET, f"do not replace `{function.qualname}`; it is the code under test"
        )


def _vet_own_patch(patch: Patch, nodes: list[ast.AST], project: Project) -> None:
    path, is_global = patch.path, _is_global(patch, nodes, project)
    if any(f".{path}".endswith(f".{name}") for name in _IMPORT_SYSTEM):
        raise Unfit(Rejection.PATCHES_TARGET, f"do not change `{path}`; use the modules as they are imported")
    if is_global and not patch.undone and "." in path and not _is_restored(patch, nodes):
        raise Unfit(Rejection.LEAKS, f"changing `{path}` affects other tests; use `monkeypatch`")
    is_code = _is_code(patch, project) if is_global else project.has_method(patch.attribute)
    if patch.replaces and is_private(patch.attribute) and is_code:
        raise Unfit(
            Rejection.UNMERGEABLE,
            f"do not mock the project's own `{patch.attribute}`; pass input that reaches it",
        )


def _is_global(patch: Patch, nodes: list[ast.AST], project: Project) -> bool:
    start = patch.path.rpartition(".")[0].partition(".")[0]
    return project.owns(patch.path) and start not in _variables(nodes)


def _variables(nodes: list[ast.AST]) -> set[str]:
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return names | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _is_target(path: str, nodes: list[ast.AST], function: Function, *, is_global: bool) -> bool:
    parts = function.qualname.split(".")
    if is_global:
        return any(path.endswith("." + ".".join(parts[:length])) for length in range(1, len(parts) + 1))
    owner, _, attribute = path.rpartition(".")
    if function.kind not in ("method", "classmethod", "staticmethod") or attribute != parts[-1]:
        return False
    return any(
        isinstance(node, ast.Assign)
        and dotted(node.targets[0]) == owner
        and isinstance(node.value, ast.Call)
        and called_name(node.value) in parts[-2:-1]
        for node in nodes
    )


def _is_restored(patch: Patch, nodes: list[ast.AST]) -> bool:
    """Whether the change may be undone by hand, or be no change. A trial will tell."""
    if not patch.replaces and not any(
        isinstance(node, ast.Subscript) and dotted(node.value).endswith(patch.attribute)
        for node in stores(nodes)
    ):
        return True  # A method that is merely named like a container's.
    return any(isinstance(node, ast.Yield) or getattr(node, "finalbody", None) for node in nodes)


def _is_code(patch: Patch, project: Project) -> bool:
    """A function or class, as opposed to a setting or a cache."""
    module = patch.path.rpartition(".")[0]
    if project.has_module(module):
        home = project.origin(module, patch.attribute)
        return bool(home and isinstance(project.namespace(home.module).defined.get(home.name), Definition))
    return patch.value is None or not is_literal(patch.value)


def _is_among_the_tests(name: str, suite: Suite) -> bool:
    """Such as a factory, which leads to the project as a fixture does."""
    top = name.partition(".")[0]
    folders = {path.parent for path in suite.test_files}
    return any(top in folder.parts[-2:] or (folder / f"{top}.py").is_file() for folder in folders)
