"""Stand-ins for functions of the standard library, put in place before the project is imported."""

import functools
import os
from collections.abc import Callable
from typing import Any

Around = Callable[..., Any]
"""Takes the real function, then the arguments of the call."""

_CAPABILITIES = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class Spy:
    """An object and no function: like the built-in that it replaces, it must not bind as a method."""

    def __init__(self, real: Callable[..., Any], around: Around) -> None:
        functools.update_wrapper(self, real, updated=())
        self._real, self._around = real, around

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._around(self._real, *arguments, **options)

    @staticmethod
    def stands_for(value: object, real: object) -> bool:
        return type(value) is Spy and value._real is real

    def __reduce__(self) -> str:
        """Copied and pickled by name, as functions are."""
        return self._real.__name__

    def __repr__(self) -> str:
        return repr(self._real)


def spy_on(module: object, name: str, around: Around) -> None:
    """Does nothing where this platform lacks the function."""
    if (real := getattr(module, name, None)) is None:
        return
    spy = Spy(real, around)
    setattr(module, name, spy)
    for functions in _CAPABILITIES:
        if real in functions:
            functions.add(spy)
