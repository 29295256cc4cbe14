"""Records of the project's Python source and test suite."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Function:
    name: str
    """The target's name: `pkg.mod:Class.method`, or `pkg.mod:outer.inner` for a nested function."""
    module: str
    qualname: str
    path: str
    """Relative to the project's root, with forward slashes."""
    first_line: int
    """Of its first decorator, like `co_firstlineno`."""
    last_line: int
    kind: Literal["function", "method", "classmethod", "staticmethod", "property", "setter", "nested"]
    is_async: bool
    private: bool
    """No public name leads straight to it. Special methods of a public class are public."""
    fingerprint: str


@dataclass(frozen=True)
class Fixture:
    name: str
    path: Path
    line: int


@dataclass(frozen=True)
class Suite:
    """What the user's pytest session knows about its tests."""

    test_files: tuple[Path, ...] = ()
    passed: tuple[str, ...] = ()
    """Node ids."""
    fixtures: tuple[Fixture, ...] = ()
    """The project's own fixtures that a test in the output folder can use."""
    plugin_fixtures: frozenset[str] = frozenset()
    """Those of pytest and its plugins, without any that is installed only because of us."""
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    python_functions: tuple[str, ...] = ("test",)
    async_mark: Literal["asyncio", "anyio", "auto"] | None = None
    """How the project runs `async def` tests: by a mark, with no mark ("auto"), or not at all."""
    markers: Mapping[str, str] = field(default_factory=dict)
    """Registered marks, with their descriptions."""
    has_adapter: bool = False
    """A plugin implements `pytest_llmgen_framework`."""

    @property
    def test_prefix(self) -> str:
        """How a function's name must start for pytest to collect it."""
        prefixes = [pattern.rstrip("*") for pattern in self.python_functions]
        if any("test_".startswith(prefix) for prefix in prefixes):
            return "test_"
        return next((prefix.rstrip("_") + "_" for prefix in prefixes if prefix.isidentifier()), "test_")
