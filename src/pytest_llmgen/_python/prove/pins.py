"""Lines of plain pytest that settle what a test would otherwise ask of its surroundings."""

import ast
import re
from collections.abc import Iterable

from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.prove.steps import add_imports
from pytest_llmgen._python.source.syntax import statement
from pytest_llmgen._sandbox.consults import (
    DRAW_FUNCTIONS,
    HOME_VARIABLES,
    MACHINE_FUNCTIONS,
    Consult,
    Kind,
)

STAND_IN = "example"
_FIXTURES = ("monkeypatch", "tmp_path")
_FUNCTIONS = MACHINE_FUNCTIONS | DRAW_FUNCTIONS
_STAND_INS = "|".join(re.escape(text) for text in _FUNCTIONS.values() if text)
_PIN = re.compile(
    rf"""monkeypatch\.(chdir\(tmp_path\)
      | delenv\('[^']*',\ raising=False\)
      | setenv\('[^']*',\ ('{STAND_IN}'|str\(tmp_path\))\)
      | setattr\('[\w.]+',\ ({_STAND_INS}|[^(]*|str\(tmp_path[^(]*\))(,\ raising=False)?\))""",
    re.VERBOSE,
)


def pins_for(consult: Consult) -> tuple[str, ...]:
    """Nothing where a test cannot settle it."""
    match consult.kind:
        case Kind.WORKING_FOLDER:
            return ("monkeypatch.chdir(tmp_path)",)
        case Kind.TEMP_FOLDER:
            return (replacing("tempfile.tempdir", "str(tmp_path)"),)
        case Kind.ENVIRONMENT:
            return (replacing("os.environ", "{}"),)
        case Kind.VARIABLE if consult.name in HOME_VARIABLES:
            return tuple(f"monkeypatch.setenv({name!r}, str(tmp_path))" for name in HOME_VARIABLES)
        case Kind.VARIABLE if consult.answer == "required":
            return (f"monkeypatch.setenv({consult.name!r}, {STAND_IN!r})",)
        case Kind.VARIABLE:
            return (f"monkeypatch.delenv({consult.name!r}, raising=False)",)
        case Kind.MACHINE | Kind.DRAW if stand_in := _FUNCTIONS[consult.name]:
            return (replacing(consult.patch_at, stand_in),)
    return ()


def replacing(dotted_name: str, value: str) -> str:
    return f"monkeypatch.setattr({dotted_name!r}, {value})"


def pinned(case: Case, pins: Iterable[str]) -> Case:
    """The case with these lines at its start. It is the same case if it has them all."""
    tree = case.tree()
    test = test_of(tree)
    present = {ast.unparse(step) for step in test.body}
    lines = [statement(pin) for pin in dict.fromkeys(pins) if pin not in present]
    if not lines:
        return case
    names = {node.id for line in lines for node in ast.walk(line) if isinstance(node, ast.Name)}
    parameters = test.args.args
    missing = [name for name in _FIXTURES if name in names - {each.arg for each in parameters}]
    # After the mocks that decorators pass by position, and before any default.
    end = len(parameters) - len(test.args.defaults)
    parameters[end:end] = map(ast.arg, missing)
    start = ast.get_docstring(test) is not None
    test.body[start:start] = lines
    add_imports(tree, {"import os"} if "os" in names else set())
    return case.edited(tree)


def is_pin(step: ast.stmt) -> bool:
    """It sets the scene, so it is no input to vary and no tampering with the code."""
    return isinstance(step, ast.Expr) and _PIN.fullmatch(ast.unparse(step)) is not None


def makes_up_a_value(case: Case) -> bool:
    """Then a wrong result may be our doing. An empty folder or an unset variable is fair to any code."""
    steps = test_of(ast.parse(case.source)).body
    return any(is_pin(step) and ast.unparse(step).startswith("monkeypatch.set") for step in steps)
