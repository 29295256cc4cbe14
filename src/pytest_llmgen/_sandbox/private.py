"""Serves decoys in place of private files, to everything that runs in a worker."""

import ast
import builtins
import errno
import io
import os
import re
import sys
import tempfile
import threading
import tokenize
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from os.path import isfile, realpath  # bound now, because tests patch them
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from _pytest.assertion.rewrite import AssertionRewritingHook

from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._core.secrets.decoys import Decoys
from pytest_llmgen._core.secrets.files import is_dotenv, is_installed
from pytest_llmgen._sandbox.spies import spy_on

# A larger file is data, not settings. It is left as it is, and so no test may depend on it.
_LARGEST = 1_000_000


class Substitute:
    def __init__(self, private: PrivateFiles, decoys: Decoys, scratch: Path, *, absent: bool) -> None:
        """With `absent`, private data files are not there at all, as in a fresh clone."""
        self._private, self._decoys, self._scratch, self.absent = private, decoys, scratch, absent
        self._contents: dict[str, bytes | None] = {}
        self._local = threading.local()
        self.modules: dict[str, bool] = {}
        """The private modules that are imported, and whether each is a decoy."""
        self.drops_writes_to: Callable[[Any], bool] = lambda file: False

    def replace_exported(self, *folders: Path) -> None:
        """A shell or a tool such as direnv may have put the values of a `.env` file into the environment."""
        near = {
            folder for start in folders for folder in (start, *start.parents) if os.access(folder, os.R_OK)
        }
        files = [file for folder in near for file in folder.glob("*.env*") if is_dotenv(str(file))]
        readable = (
            file for file in files if file in self._private and file.is_file() and os.access(file, os.R_OK)
        )
        text = "\n".join(file.read_text("utf-8-sig", "surrogateescape") for file in readable)
        for name, value in dict(os.environ).items() if text else ():
            # A URL has lost its password on the way here.
            if re.search(rf"(?<!\w){re.escape(name)}\s*=", text) and value.rpartition("@")[2] in text:
                os.environ[name] = self._decoys.value(name, value)

    def install(self) -> None:
        spy_on(builtins, "open", self._open)
        for module, name in ((io, "open"), (tokenize, "_builtin_open")):
            setattr(module, name, builtins.open)
        spy_on(os, "open", self._os_open)
        if self.absent:
            spy_on(os, "stat", self._stat)
        for name in ("rename", "replace"):
            spy_on(os, name, self._rename)
        for loader in (SourceFileLoader, AssertionRewritingHook):
            self._intercept(loader)
        get_data = SourceFileLoader.get_data

        def get_decoy(loader: SourceFileLoader, path: str) -> bytes:
            """For `pkgutil.get_data`. Source goes by `_intercept`, which may fall back on the real one."""
            return get_data(loader, path) if str(path).endswith((".py", ".pyc")) else Path(path).read_bytes()

        SourceFileLoader.get_data = get_decoy  # type: ignore[assignment]

    def _intercept(self, loader: Any) -> None:
        """Bytecode would hold the real values, so a private module is compiled anew."""
        execute = loader.exec_module

        def exec_module(instance: object, module: ModuleType) -> None:
            if not self._execute_decoy(module):
                execute(instance, module)

        loader.exec_module = exec_module

    def advice(self) -> str:
        """What to add to an error, if a decoy may be its cause."""
        names = sorted(
            {os.path.basename(path) for path, decoy in self._contents.items() if decoy is not None}
        )
        if not names:
            return ""
        return (
            f" (trials see made-up values in {', '.join(names)}; if the project cannot start with those, "
            "list the setting in llmgen_keep_env, or pass --llmgen-allow=read:PATH)"
        )

    @property
    def is_at_work(self) -> bool:
        """What this thread reads now is read to make a decoy."""
        return getattr(self._local, "at_work", False)

    @property
    def is_serving(self) -> bool:
        """The file that this thread opens now is a decoy."""
        return getattr(self._local, "serving", False)

    def _open(self, real: Callable[..., Any], file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
        if mode[:1] in "wa" and "+" not in mode and self.drops_writes_to(file):
            file = os.devnull
        if (content := self._content(file, reads="r" in mode)) is None:
            return real(file, mode, *more, **options)
        options["opener"] = lambda *_: self._descriptor(content)
        with self._flag("serving"):
            return real(file, mode, *more, **options)

    def _os_open(self, real: Callable[..., int], path: Any, flags: int, *more: Any, **options: Any) -> int:
        reads = not flags & (os.O_WRONLY | os.O_TRUNC)
        if options.get("dir_fd") is not None or (content := self._content(path, reads=reads)) is None:
            return real(path, flags, *more, **options)
        with self._flag("serving"):
            sys.audit("open", path, None, flags)
        return self._descriptor(content)

    def _rename(self, real: Callable[..., None], src: Any, dst: Any, **options: Any) -> None:
        if self._content(dst, reads=False) is None:
            return real(src, dst, **options)
        sys.audit("os.rename", src, dst, -1, -1)
        return None

    def _content(self, file: Any, *, reads: bool) -> bytes | None:
        """What to open in place of the file, if anything.

        A conftest runs unconfined, and may save what it has loaded. That must not put a decoy in place of the
        user's file, so whatever is written to a file that has a decoy is thrown away.
        """
        if reads:
            return self._decoy_of(file)
        if self.is_at_work or not self._contents or not isinstance(file, str | bytes | os.PathLike):
            return None
        with self._flag("at_work"):
            return None if self._contents.get(realpath(os.fsdecode(file))) is None else b""

    def _stat(self, real: Callable[..., Any], path: Any, **options: Any) -> Any:
        self._decoy_of(path)
        return real(path, **options)

    def _decoy_of(self, file: Any) -> bytes | None:
        """None for a public file, and for one that is no text."""
        if self.is_at_work or not isinstance(file, str | bytes | os.PathLike):
            return None
        with self._flag("at_work"):
            name = os.fsdecode(file)
            if "\0" in name or is_installed(name) or name not in self._private or not isfile(name):
                return None
            if self.absent and not name.endswith(".py"):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
            path = realpath(name)
            if path not in self._contents:
                self._contents[path] = self._make_decoy(Path(path))
            return self._contents[path]

    def _make_decoy(self, path: Path) -> bytes | None:
        content = path.read_bytes() if path.stat().st_size <= _LARGEST else b"\0"
        if b"\0" in content:
            return None
        if path.suffix == ".py":
            with suppress(SyntaxError):
                return ast.unparse(self._decoys.module(content)).encode()
        text = content.decode("utf-8", "surrogateescape")
        return self._decoys.text(text).encode("utf-8", "surrogateescape")

    def _descriptor(self, content: bytes) -> int:
        with self._flag("at_work"), tempfile.TemporaryFile(dir=self._scratch) as file:
            file.write(content)
            file.seek(0)
            return os.dup(file.fileno())

    def _execute_decoy(self, module: ModuleType) -> bool:
        path = getattr(module.__spec__, "origin", None) or ""
        with self._flag("at_work"):
            if not path or is_installed(path) or path not in self._private:
                return False
        fresh = dict(vars(module))
        try:
            exec(self._decoy_code(path), vars(module))
        except Exception:
            # Generated code, such as a parser's tables, may not survive the change. It must still import.
            vars(module).clear()
            vars(module).update(fresh)
            self.modules[module.__name__] = False
            sys.dont_write_bytecode = True  # pytest would compile the decoy, and cache it for the user
            return False
        self.modules[module.__name__] = True
        return True

    def _decoy_code(self, path: str) -> CodeType:
        with self._flag("at_work"):
            return compile(self._decoys.module(Path(path).read_bytes()), path, "exec", dont_inherit=True)

    @contextmanager
    def _flag(self, name: str) -> Iterator[None]:
        before = getattr(self._local, name, False)
        setattr(self._local, name, True)
        try:
            yield
        finally:
            setattr(self._local, name, before)
