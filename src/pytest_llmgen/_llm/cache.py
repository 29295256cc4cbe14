"""Replies on disk, by the content of their request."""

import contextlib
import dataclasses
import hashlib
import json
from pathlib import Path

from pytest_llmgen._core.files import ignored_folder, write_atomically
from pytest_llmgen._core.records import Reply, Request

_FORMAT = 1


class ReplyCache:
    """One file a reply. The request and the model's identity are stored only as a hash."""

    def __init__(self, folder: Path, model_identity: str) -> None:
        self._folder = folder
        self._model_identity = model_identity

    def get(self, request: Request) -> Reply | None:
        """The stored reply, with no usage: it costs nothing now."""
        try:
            entry = json.loads(self._path(request).read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        match entry:
            case {"text": str(text), "cut_off": bool(cut_off)} if entry == _entry(text, cut_off):
                return Reply(text, cut_off)
        return None

    def put(self, request: Request, reply: Reply) -> None:
        # A reply that cannot be stored is still good for this run.
        with contextlib.suppress(OSError):
            ignored_folder(self._folder)
            write_atomically(self._path(request), json.dumps(_entry(reply.text, reply.cut_off)).encode())

    def _path(self, request: Request) -> Path:
        content = dataclasses.asdict(request) | {"temperature": float(request.temperature)}
        del content["disputes"]  # the messages hold them, and stored keys were made without this field
        return self._folder / f"{_digest([self._model_identity, content])}.json"


def _entry(text: str, cut_off: bool) -> dict[str, object]:
    return {"format": _FORMAT, "text": text, "cut_off": cut_off, "checksum": _digest([text, cut_off])}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
