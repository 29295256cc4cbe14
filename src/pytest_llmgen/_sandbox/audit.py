"""The one audit hook of a worker.

A hook cannot be removed, and Python calls each of them for every `id()` and every look at a frame's code.
So the watchers and the guard share one, which is quick to say nothing.
"""

import sys
from collections.abc import Callable
from typing import Any

Listener = Callable[[tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}


def listen(event: str, listener: Listener) -> None:
    """For good. Listeners are called in the order in which they came."""
    if not _listeners:
        sys.addaudithook(_hook)
    _listeners.setdefault(event, []).append(listener)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(arguments)
