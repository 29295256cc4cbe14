"""Imports point one way, and nothing is public by accident. docs/architecture.md has the picture."""

import ast
from pathlib import Path

import pytest_llmgen

PACKAGE = Path(pytest_llmgen.__file__).parent
# A room may import from the layers before its own, and from none beside it.
LAYERS = [
    {"_core"},
    {"_engine", "_sandbox"},
    {"_java", "_llm", "_python", "_report"},
    {"_retrieval"},
    {"_pytest"},
    {"__init__"},
    {"_workspace"},
    {"_mcp", "_study", "hookspecs"},
    {"cli", "plugin"},
]
RANKS = {room: rank for rank, layer in enumerate(LAYERS) for room in layer}


def rooms_imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        for top, _, rest in (name.partition(".") for name in names):
            if top == "pytest_llmgen":
                room = rest.partition(".")[0]
                yield room if room in RANKS else "__init__"


def test_imports_point_one_way():
    upward = [
        f"{file.relative_to(PACKAGE)} imports {imported}"
        for file in PACKAGE.rglob("*.py")
        for room in [file.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for imported in rooms_imported_by(file)
        if imported != room and RANKS[imported] >= RANKS[room]
    ]
    assert upward == []


def test_only_the_entry_points_have_public_names():
    public = {path.name for path in PACKAGE.iterdir() if not path.name.startswith(("_", "."))}
    assert public == {"cli.py", "hookspecs.py", "plugin.py", "py.typed"}
