"""What a study keeps in its output folder, so that nothing is paid for or computed twice."""

import hashlib
import json
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock
from pydantic import TypeAdapter

from pytest_llmgen._core.errors import StorageError
from pytest_llmgen._core.files import write_atomically
from pytest_llmgen._core.records import Usage

T = TypeVar("T")

_FORMAT = 1


class Shelf(Generic[T]):
    """Records of one type, a file each, by a key that can be anything that JSON can hold."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self._folder = folder
        self._adapter = TypeAdapter(kind)

    def get(self, key: object) -> T | None:
        path = self._path(key)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != _FORMAT:
                raise StorageError(f"{path} is from another version of pytest-llmgen; choose another --out")
            return self._adapter.validate_python(stored["record"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise StorageError(f"{path} is damaged; delete it, and it is made again") from None

    def put(self, key: object, record: T) -> None:
        stored = {"format": _FORMAT, "record": self._adapter.dump_python(record)}
        write_atomically(self._path(key), json.dumps(stored).encode())

    def _path(self, key: object) -> Path:
        return (
            self._folder / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]}.json"
        )


class Purse:
    """All that has been spent for an output folder, by any run and any process."""

    def __init__(self, results: Path) -> None:
        self._shelf = Shelf(results / "spent", Usage)
        self._lock = FileLock(results / "spent.lock")

    def spent(self) -> Usage:
        """Its cost is that of the models whose price is known."""
        return self._shelf.get("total") or Usage()

    def pay(self, usage: Usage) -> None:
        with self._lock:
            priced = Usage(usage.requests, usage.prompt_tokens, usage.completion_tokens, usage.cost or 0.0)
            self._shelf.put("total", self.spent() + priced)
