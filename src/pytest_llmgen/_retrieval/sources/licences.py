"""The licence that a package or a source tree states, for the credits in reports."""

import tomllib
from importlib.metadata import Distribution, PackageMetadata
from pathlib import Path

# A longer value is the licence's whole text.
_LONGEST_NAME = 60


def stated_in(about: PackageMetadata) -> str | None:
    classifiers = [each for each in about.get_all("Classifier") or () if each.startswith("License ::")]
    licences = [
        *(about.get_all("License-Expression") or ()),
        *(each for each in about.get_all("License") or () if 0 < len(each) <= _LONGEST_NAME),
        *(each.rpartition(":: ")[2] for each in classifiers),
    ]
    return next(iter(licences), None)


def around(path: Path) -> str | None:
    """That of the source release or the project whose root is this folder, or the one above it.

    Further up, the project may merely hold a copy of someone else's files.
    """
    for folder in (path, path.parent):
        try:
            if (folder / "PKG-INFO").is_file():
                return stated_in(Distribution.at(folder).metadata)
            if (folder / "pyproject.toml").is_file():
                return _in_pyproject((folder / "pyproject.toml").read_text("utf-8-sig"))
        except (OSError, ValueError):
            return None
    return None


def _in_pyproject(text: str) -> str | None:
    match tomllib.loads(text):
        case {"project": {"license": str(name) | {"text": str(name)}}} if len(name) <= _LONGEST_NAME:
            return name
    return None
