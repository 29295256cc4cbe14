"""The one place that decides what a secret is.

A secret is known by where it comes from, or failing that, by how it looks:

- `files` says which files are private: those that git ignores, and `.env` files.
- `decoys` makes the made-up contents that trials see in their place.
- `credentials` knows the names and formats of credentials in tracked code and in the environment.
- `masking` hides those in text that is sent or written down.
"""

from pytest_llmgen._core.secrets.files import PrivateFiles
from pytest_llmgen._core.secrets.masking import MASK, mask_secrets

__all__ = ["MASK", "PrivateFiles", "mask_secrets"]
