"""Folder listings as another machine would give them, so that no kept test depends on this one's."""

import functools
import os
from collections.abc import Iterator, Sequence
from os.path import realpath  # bound now, because tests patch it
from pathlib import Path
from typing import Any


class _Entries(Iterator["os.DirEntry[Any]"]):
    """What `os.scandir` returns."""

    def __init__(self, entries: Sequence["os.DirEntry[Any]"]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> "os.DirEntry[Any]":
        return next(self._entries)

    def __enter__(self) -> "_Entries":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def vary_listings(cluttered: Sequence[Path], strays: Path) -> None:
    """Reverses every listing. Those of the `cluttered` folders gain a file, which really lies in `strays`."""
    strays.mkdir(exist_ok=True)
    (strays / "stray.txt").touch()
    listdir, scandir = os.listdir, os.scandir
    crowded = set(map(realpath, cluttered))

    def folders(path: Any) -> list[Any]:
        is_crowded = isinstance(path, str | os.PathLike | None) and realpath(path or ".") in crowded
        return [path, strays] if is_crowded else [path]

    @functools.wraps(listdir)
    def varied_listdir(path: Any = None) -> list[Any]:
        return [name for folder in folders(path) for name in listdir(folder)][::-1]

    @functools.wraps(scandir)
    def varied_scandir(path: Any = None) -> _Entries:
        return _Entries([entry for folder in folders(path) for entry in scandir(folder)][::-1])

    for real, varied in ((listdir, varied_listdir), (scandir, varied_scandir)):
        setattr(os, real.__name__, varied)
        if real in os.supports_fd:
            os.supports_fd.add(varied)
