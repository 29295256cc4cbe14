"""Keeping coverage's C tracer on the right file where code switches greenlets itself.

The tracer looks which greenlet is running only when a function is called or returns. So the lines between a
bare `switch()` and the next call would be put down to the file that the other greenlet was in.
"""

import importlib
import sys
from collections.abc import Callable


def follow_switches() -> Callable[[], None]:
    """In this thread. Returns what undoes it."""
    greenlet = importlib.import_module("greenlet")
    previous = greenlet.gettrace()

    def on_switch(event: str, greenlets: object) -> None:
        tracer = sys.gettrace()
        if tracer is not None and type(tracer).__name__ == "CTracer":
            # greenlet turns tracing off for this function, so the tracer is told of it by hand.
            frame = sys._getframe()
            tracer(frame, "call", None)
            tracer(frame, "return", None)
        if previous is not None:
            previous(event, greenlets)

    greenlet.settrace(on_switch)
    return lambda: greenlet.settrace(previous)
