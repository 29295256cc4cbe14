"""What a model is shown about a function.

`builder` shows the function itself and finds the definitions that it needs. `surroundings` then fills the
`page` from the other modules: the `entrances` of an application, the nearest test of the `suite` with its
`scaffolding`, the project's `documents`, and other `names`. Only the entrances come from running anything.
`lookup` answers a model that asks for more.
"""

from pytest_llmgen._python.context.builder import Context, ContextBuilder
from pytest_llmgen._python.context.suite import ExistingTest

__all__ = ["Context", "ContextBuilder", "ExistingTest"]
