"""What a model is shown about a function, found by static analysis."""

from pytest_llmgen._python.context.builder import Context, ContextBuilder
from pytest_llmgen._python.context.suite import ExistingTest

__all__ = ["Context", "ContextBuilder", "ExistingTest"]
