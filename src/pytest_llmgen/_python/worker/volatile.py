"""Text that belongs to this machine or this release, and so is never recorded in a test."""

import contextlib
import os
import platform
import re
import sys
import tempfile
from collections.abc import Collection

from pytest_llmgen._core.secrets.credentials import credential_start

_ADDRESS = re.compile(r"\bat 0x[0-9a-fA-F]+|\b0x[0-9a-f]{10,}|\bid='\d+'")
_VERSION = re.compile(r"\d+\.\d+(?:\.\w+)+")
# Shorter values, such as "1", are inside too many innocent strings.
_TELLING_LENGTH = 4


class Volatile:
    def __init__(self, credentials: Collection[str], test: str = "", variables: Collection[str] = ()) -> None:
        """What `test` spells out is its own. `variables` fills with the variables that it reads."""
        self._credentials, self._test, self._variables = credentials, test, variables
        folders = [os.path.expanduser("~"), tempfile.gettempdir(), sys.prefix]
        with contextlib.suppress(FileNotFoundError):  # a test has removed the folder that it was in
            folders.append(os.getcwd())
        self._values = {text for text in (*folders, platform.node()) if len(text) > _TELLING_LENGTH}

    def may_record(self, text: str) -> bool:
        return self.safe_prefix(text) == text

    def safe_prefix(self, text: str) -> str:
        starts = [credential_start(text, self._credentials, self._test)]
        for value in (*self._values, *self._variables):
            if value == text or (len(value) >= _TELLING_LENGTH and value in text):
                starts.append(text.index(value))
        if address := _ADDRESS.search(text):
            starts.append(address.start())
        starts += [found.start() for found in _VERSION.finditer(text) if found[0] in _versions()]
        return text[: min(starts)]


def _versions() -> set[object]:
    modules = [vars(module) for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
    declared = (module.get(name) for module in modules for name in ("__version__", "VERSION"))
    return {platform.python_version(), *(version for version in declared if isinstance(version, str))}
