"""Which paths a test may look at, wherever and whenever it runs."""

import os
import sysconfig
from os.path import dirname, exists, isabs, isfile, join, realpath  # bound now, because tests patch them
from pathlib import Path
from typing import Literal

from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._core.secrets.files import is_installed
from pytest_llmgen._sandbox.consults import Consult, Kind
from pytest_llmgen._sandbox.protocol import Launch

Use = Literal["look", "list", "read", "read a decoy", "change"]

_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom", "/dev/random", "/dev/stdout", "/dev/stderr", "/dev/shm")
# Libraries find their certificates, fonts and time zones here.
_SYSTEM = ("/etc/", "/usr/", "/lib/", "/opt/", "/proc/", "/sys/", "/dev/", "/System/", "/Library/")


class Places:
    def __init__(self, launch: Launch, private: PrivateFiles, scratch: Path) -> None:
        self._private = private
        self._root = realpath(launch.root)
        self._home = realpath(os.path.expanduser("~"))
        self._scratch = str(scratch)
        self._base = join(scratch, "pytest", "")
        self._allowed = [realpath(path) for path in (*launch.allow.write, *launch.allow.read)]
        self._fixed = [*_DEVICES, realpath(sysconfig.get_path("stdlib")), dirname(dirname(__file__))]
        self.made: set[str] = set()
        """Temporary files and folders that have a random name, and so are the test's own."""

    def judge(self, name: str, use: Use, *, by_library: bool) -> Consult | None:
        path = realpath(name)
        if self.is_own(path) or is_installed(path) or _is_in(path, *self._fixed):
            return None
        if use == "look" and (_is_in(self._base, path) or _is_in(self._root, path)):
            return None  # a folder on the way, as `resolve` looks at them
        if _is_in(path, self._scratch):
            return Consult(Kind.TEMP_FOLDER)
        is_private = path in self._private
        is_shared = not is_private and _is_in(path, self._root) and self._private.is_in_every_clone(path)
        is_certain = is_shared and use in ("look", "read")
        if not isabs(name) and not _is_in(os.getcwd(), self._scratch):
            # The user's own tests count on being started in the project's folder, too.
            is_disclosed = use == "read" and not is_shared and isfile(path)
            return Consult(
                Kind.WORKING_FOLDER, firm=not is_certain, answer="read" * is_disclosed, is_private=is_private
            )
        if is_certain or (by_library and not _is_in(path, self._root) and path.startswith(_SYSTEM)):
            return None
        is_disclosed = use == "read" and isfile(path)
        is_package_data = not is_private and self._is_in_a_package(path)
        in_passing = (by_library or is_package_data) and not is_disclosed and use in ("look", "list", "read")
        kind = Kind.PRIVATE_FILE if is_private else Kind.FILE
        return Consult(
            kind,
            self._shown(path),
            firm=not in_passing,
            answer="read" * is_disclosed,
            path=path,
            is_private=is_private,
        )

    def is_private(self, name: str) -> bool:
        return "\0" not in name and name in self._private

    def is_own(self, path: str) -> bool:
        return path.startswith(self._base) or _is_in(path, *self._allowed, *self.made)

    def _is_in_a_package(self, path: str) -> bool:
        folders = (str(folder) for folder in (Path(path), *Path(path).parents))
        inside = (folder for folder in folders if _is_in(folder, self._root) and folder != self._root)
        return any(exists(join(folder, "__init__.py")) for folder in inside)

    def _shown(self, path: str) -> str:
        """Without this machine's folders, since it goes into reports and prompts."""
        if _is_in(path, self._root):
            return Path(path).relative_to(self._root).as_posix()
        return "a path in the home folder" if _is_in(path, self._home) else "a path of this machine"


def _is_in(path: str, *folders: str) -> bool:
    return any(join(path, "").startswith(join(folder, "")) for folder in folders)
