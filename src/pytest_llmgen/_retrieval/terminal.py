"""What the commands tell their user along the way. Results go to standard output, and the rest beside it."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

from pytest_llmgen._report.text import printable

_NAMED = 20


def bar(items: Iterable[Any] | None, doing: str, unit: str) -> Any:
    return tqdm(items, doing, unit=f" {unit}s", leave=False, disable=None)


def say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


class Skips:
    """Names the first of what is skipped, and counts all."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, what: str) -> None:
        self.count += 1
        if self.count <= _NAMED:
            say(f"skipped {what}")
