"""The skill that teaches a coding agent to use the commands, in the Agent Skills format."""

from importlib.resources import files
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import write_atomically

NAME = "proving-tests"
"""The format wants the skill's folder to have its name."""


def write_skill(folder: Path, *, force: bool) -> Path:
    """`folder` holds skills, or is this skill's own."""
    file = (folder if folder.resolve().name == NAME else folder / NAME) / "SKILL.md"
    content = files(__name__).joinpath(file.name).read_bytes()
    try:
        # git may have given it other line endings.
        if file.exists() and not force and file.read_bytes().splitlines() != content.splitlines():
            raise SettingsError(f"{file} was edited, or is of another version; --force replaces it")
        write_atomically(file, content)
    except OSError as error:
        raise SettingsError(f"cannot write {file}: {error.strerror or error}") from None
    return file
