"""The folder of litellm's pinned packages, in the user's cache.

It is filled under another name and then renamed, so it is whole or absent, whenever a run is killed. The lock
only saves a second run the same download. It is no virtual environment: one of those breaks when the Python
that made it goes, while this folder serves every project that has the same kind of Python.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import uuid
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement

from pytest_llmgen._core.errors import ModelUnusable
from pytest_llmgen._core.secrets.credentials import secrets_in
from pytest_llmgen._core.secrets.masking import redact
from pytest_llmgen._llm.hosted.pip_settings import for_uv

PINS = Path(__file__).with_name("requirements.txt")
EXTRA = "litellm>=1.115.1,<2"
"""What the `hosted` extra requires."""

_LAUNCHER = Path(__file__).with_name("launch.py")
# Written last. It is there unless somebody has emptied the folder.
_MARKER = "llmgen-requirements.txt"
# These are about the project's own packages.
_NOT_FOR_UV = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_REQUIRE_HASHES", "UV_WORKING_DIR")
_ERROR_LINES = 6


class Packages:
    def __init__(self, environ: Mapping[str, str], say: Callable[[str], None], pins: Path = PINS) -> None:
        self._environ, self._say, self._pins = environ, say, pins
        self._working_folder = Path.cwd()
        self.folder = _cache_folder(environ) / "pytest-llmgen" / f"litellm-{_key(pins)}"

    @property
    def are_ready(self) -> bool:
        return (self.folder / _MARKER).is_file()

    def command_for(self, module: str) -> list[str]:
        """How to run one of our modules with them."""
        return [sys.executable, "-I", "-S", "-W", "ignore", str(_LAUNCHER), str(self.folder), module]

    def install(self) -> None:
        """Raises ModelUnusable."""
        if self.are_ready:
            return
        self._say(f"llmgen: installing litellm into {self.folder}, once; your environment is not changed")
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.folder}.lock"):
                if not self.are_ready:
                    self._fill()
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise _cannot_install(f"{cause} (XDG_CACHE_HOME chooses the folder)") from None

    def _fill(self) -> None:
        for left_over in [self.folder, *self.folder.parent.glob(f"{self.folder.name}.*.partial")]:
            shutil.rmtree(left_over, ignore_errors=True)
        # A new name each time, since the uv of a killed run may still be writing.
        partial = self.folder.with_name(f"{self.folder.name}.{uuid.uuid4().hex}.partial")
        try:
            self._run_uv(partial)
            shutil.copyfile(self._pins, partial / _MARKER)
            partial.rename(self.folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _run_uv(self, target: Path) -> None:
        options, variables = for_uv(self._environ, self._working_folder)
        environ = {name: value for name, value in self._environ.items() if _is_for_uv(name)}
        # On standard input, since uv splits a file's name at spaces.
        arguments = ["--requirements=-", "--no-deps", "--target", str(target), "--python", sys.executable]
        done = subprocess.run(
            [_find_uv(), "pip", "install", "--quiet", "--color=never", *arguments, *options],
            input=self._pins.read_bytes(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environ | variables,
            # Anywhere below a project, uv would apply that project's constraints and overrides.
            cwd=target.anchor,
        )
        if done.returncode:
            lines = done.stdout.decode(errors="replace").strip().splitlines()[:_ERROR_LINES]
            secrets = secrets_in(self._environ, None)
            said = " ".join(redact(line, secrets) for line in lines)
            raise _cannot_install(said or f"uv ended with exit code {done.returncode}")


def extra_is_installed() -> bool:
    """Whether this environment has a litellm that is new enough, and all that it requires.

    pip lets a later install downgrade pydantic, say, and only warns.
    """
    litellm = Requirement(EXTRA)
    if not _is_met(litellm):
        return False
    needs = map(Requirement, metadata.requires(litellm.name) or ())
    return all(_is_met(need) for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))


def _is_met(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def _is_for_uv(variable: str) -> bool:
    """A package without a wheel runs its build script, which has no use for a provider's key."""
    return variable not in _NOT_FOR_UV and not variable.endswith("_API_KEY")


def _find_uv() -> str:
    try:
        from uv import find_uv_bin

        return str(find_uv_bin())
    except (ImportError, FileNotFoundError):
        raise _cannot_install("the package uv is missing; install pytest-llmgen again") from None


def _cannot_install(cause: str) -> ModelUnusable:
    return ModelUnusable(
        f"cannot install litellm: {cause}\n"
        "Where no package index can be reached at run time, install pytest-llmgen with its `hosted` extra."
    )


def _cache_folder(environ: Mapping[str, str]) -> Path:
    if os.path.isabs(chosen := environ.get("XDG_CACHE_HOME", "")):
        return Path(chosen)
    if sys.platform == "win32" and "LOCALAPPDATA" in environ:
        return Path(environ["LOCALAPPDATA"])
    home = Path(os.path.expanduser("~")).absolute()
    return home / "Library" / "Caches" if sys.platform == "darwin" else home / ".cache"


def _key(pins: Path) -> str:
    """Differs wherever other wheels would be chosen."""
    python = (sys.implementation.cache_tag, sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_platform())
    described = (pins.read_text(encoding="utf-8"), python, platform.libc_ver())
    return hashlib.sha256(repr(described).encode()).hexdigest()[:12]
