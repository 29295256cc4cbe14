"""Writes that leave either the old file or the new one, whenever the process dies."""

import contextlib
import glob
import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except FileNotFoundError:
        # Another writer finished meanwhile, and took this one for dead. Its content counts as the later one.
        if not path.exists():
            raise
    finally:
        partial.unlink(missing_ok=True)
    remove_partial_files(path.parent, glob.escape(path.name))


def remove_partial_files(folder: Path, pattern: str = "*") -> None:
    """Remove what killed writers have left of the files that match."""
    for partial in folder.glob(f".{pattern}.{'[0-9a-f]' * 32}.partial"):
        with contextlib.suppress(OSError):
            partial.unlink()


def ignored_folder(folder: Path) -> Path:
    """Make a folder that git leaves out, whatever the project's own .gitignore says."""
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")
    return folder
