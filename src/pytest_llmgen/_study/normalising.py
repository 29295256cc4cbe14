"""Test code with each name and literal replaced by its role in the syntax, so that only its shape is left."""

import ast
import contextlib

from pytest_llmgen._study import raw

# These say what kind of test it is, in any project.
_KEPT = {"approx", "caplog", "capsys", "fixture", "mark", "mock", "monkeypatch", "parametrize", "patch"}
_KEPT |= {"MagicMock", "Mock", "pytest", "raises", "return_value", "self", "side_effect", "tmp_path", "warns"}
_LITERALS = {
    str: "STRING",
    bytes: "BYTES",
    int: "INTEGER",
    float: "FLOAT",
    complex: "COMPLEX",
    bool: "BOOLEAN",
}


def normalised_tests(code: str) -> list[str]:
    """Each test function by itself, without comments and docstrings."""
    tests = []
    for test in raw.tests_in(code):
        # A model that repeats itself can write a sum of hundreds of terms.
        with contextlib.suppress(RecursionError):
            tests.append(ast.unparse(_Roles().visit(test)))
    return tests


def _role(name: str, role: str) -> str:
    return name if name in _KEPT or name.startswith("assert") else role


class _Roles(ast.NodeTransformer):
    def __init__(self) -> None:
        self._called: set[ast.AST] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Constant(value=value) if type(value) in _LITERALS:
                return ast.Name(_LITERALS[type(value)])
            case ast.JoinedStr():
                return ast.Name("STRING")
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                helper = "Class" if isinstance(node, ast.ClassDef) else "helper"
                node.name = "test" if node.name.startswith("test") else helper
                if ast.get_docstring(node) is not None:
                    node.body = node.body[1:] or [ast.Pass()]
            case ast.Call():
                self._called.add(node.func)
            case ast.Name():
                node.id = _role(node.id, "function" if node in self._called else "variable")
            case ast.Attribute():
                node.attr = _role(node.attr, "method" if node in self._called else "attribute")
            case ast.arg():
                node.arg = _role(node.arg, "parameter")
            case ast.keyword(arg=str(name)):
                node.arg = _role(name, "keyword")
            case ast.ExceptHandler(name=str()):
                node.name = "variable"
            case ast.ImportFrom():
                node.module = "module"
            case ast.alias():
                return ast.alias(_role(node.name, "name"))
        return self.generic_visit(node)
