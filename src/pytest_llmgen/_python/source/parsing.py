"""Reads Python files as the interpreter does, within limits, and says in one line why one cannot be read."""

import ast
import gc
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError

MAX_FILE_BYTES = 2_000_000

# Warning filters and the garbage collector's switch are global.
_COMPILER = threading.RLock()


class Unreadable(LlmgenError):
    """The message says why, without the file's name."""


def read_source(path: Path) -> str:
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise Unreadable(f"has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
        return decode_source(path.read_bytes())
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unreadable(f"cannot be decoded (save it as UTF-8, or add a coding line): {error}") from error


def parse(text: str) -> ast.Module:
    with compiling():
        return ast.parse(text)


def check_compiles(text: str) -> None:
    with compiling():
        compile(text, "<source>", "exec", dont_inherit=True)


@contextmanager
def compiling() -> Iterator[None]:
    """Under `-W error`, a mere warning about the user's code would become a syntax error."""
    with _COMPILER, warnings.catch_warnings(action="ignore"):
        collecting = gc.isenabled()
        gc.disable()  # a tree is many new objects and no garbage; looking for some doubles the time
        try:
            yield
        except SyntaxError as error:
            where = f" on line {error.lineno}" if error.lineno else ""
            python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
            raise Unreadable(f"syntax error{where}, for {python}: {error.msg}") from error
        except ValueError as error:
            raise Unreadable(f"is not Python source: {error}") from error
        except (RecursionError, MemoryError) as error:
            raise Unreadable("has an expression that is nested too deeply to analyse") from error
        finally:
            if collecting:
                gc.enable()
