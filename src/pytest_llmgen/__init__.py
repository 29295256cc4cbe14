"""Fill coverage gaps with tests that a language model proposes and execution proves.

The names here are what the `pytest_llmgen_*` hooks take and return. Every pytest run imports this module,
so each is loaded on first use. PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_llmgen._core.errors import ModelUnusable, RequestFailed
    from pytest_llmgen._core.records import KeptTest, Message, Reply, Request, Target, Usage
    from pytest_llmgen._pytest.own_model import Model
    from pytest_llmgen._python.frameworks.protocol import Client, Command, Framework, Input, Route, Table

__all__ = [
    "Client",
    "Command",
    "Framework",
    "Input",
    "KeptTest",
    "Message",
    "Model",
    "ModelUnusable",
    "Reply",
    "Request",
    "RequestFailed",
    "Route",
    "Table",
    "Target",
    "Usage",
]

_HOMES = {"Model": "_pytest.own_model", "ModelUnusable": "_core.errors", "RequestFailed": "_core.errors"}
_HOMES |= dict.fromkeys(
    ("Client", "Command", "Framework", "Input", "Route", "Table"), "_python.frameworks.protocol"
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, '_core.records')}"), name)
