"""Turn a model's reply into clean, self-contained single tests, without running anything."""

from pytest_llmgen._python.mend.mender import Mended, Mender
from pytest_llmgen._python.mend.pruning import prune

__all__ = ["Mended", "Mender", "prune"]
