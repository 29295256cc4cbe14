"""Removing what trials leave behind."""

import contextlib
import os
import shutil
from pathlib import Path


def remove_tree(path: Path) -> None:
    """Remove a file or a folder, also where a test has taken permissions away."""
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
    shutil.rmtree(path, ignore_errors=True)
    if not os.path.lexists(path):
        return
    with contextlib.suppress(OSError):
        path.chmod(0o700)
    for folder, subfolders, files in os.walk(path):
        for entry in (Path(folder, name) for name in subfolders + files):
            with contextlib.suppress(OSError):
                if not entry.is_symlink():
                    entry.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
