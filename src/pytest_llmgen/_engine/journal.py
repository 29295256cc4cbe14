"""Makes the writing of several files one step, whenever the process dies.

Test files without their ledger would be taken for the user's own, and the findings of their run would be
lost. So all that is to be written is stored first, and the next run finishes what a killed one has begun.
The caller holds the lock on writing.
"""

import base64
import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from pytest_llmgen._core.files import write_atomically

Changes = Mapping[Path, bytes | None]
"""New contents, in the order of writing. None removes a file."""

_FORMAT = 1
_DAMAGE = (ValueError, TypeError, KeyError)


def apply(changes: Changes) -> None:
    for path, content in changes.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            write_atomically(path, content)


def digest_of(path: Path) -> str | None:
    """None where there is no file."""
    try:
        return _digest(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


class Journal:
    def __init__(self, root: Path, cache: Path) -> None:
        self._root, self._path = root, cache / "write.journal"

    @property
    def is_open(self) -> bool:
        return self._path.is_file()

    def commit(self, changes: Changes) -> None:
        entries = [
            {
                "path": os.path.relpath(path, self._root),
                "before": digest_of(path),
                "content": None if content is None else base64.b64encode(content).decode(),
            }
            for path, content in changes.items()
        ]
        write_atomically(self._path, json.dumps({"format": _FORMAT, "files": entries}).encode())
        apply(changes)
        self._path.unlink(missing_ok=True)

    def recover(self) -> None:
        if self.is_open:
            with contextlib.suppress(*_DAMAGE):
                apply(self._left_to_do())
            self._path.unlink(missing_ok=True)

    def _left_to_do(self) -> Changes:
        """Nothing, unless the files are just as the killed run left them, and it had begun to write."""
        stored = json.loads(self._path.read_bytes())
        left: dict[Path, bytes | None] = {}
        has_begun = False
        for entry in stored["files"] if stored["format"] == _FORMAT else ():
            path = Path(os.path.normpath(self._root / entry["path"]))
            content = None if entry["content"] is None else base64.b64decode(entry["content"])
            now = digest_of(path)
            if now == entry["before"]:
                left[path] = content
            elif now == _digest(content):
                has_begun = True
            else:
                return {}
        return left if has_begun else {}


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
