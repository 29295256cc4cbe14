"""Keeps the garbage collector from scanning, again and again, objects that are all alive.

Every pytest run imports this module. PYTEST_DONT_REWRITE
"""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextlib.contextmanager
def seldom_collecting() -> Iterator[None]:
    """For imports and indexes, which make many objects and little garbage."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
