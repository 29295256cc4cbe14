"""Starts a worker. Most of a short-lived one's time goes into imports, and into its end."""

import atexit
import contextlib
import os
import sys

from pytest_llmgen._core.garbage import seldom_collecting

if __name__ == "__main__":
    starting = contextlib.ExitStack()
    starting.enter_context(seldom_collecting())
    from pytest_llmgen._sandbox.worker import main

    main(starting)
    # Taking the interpreter apart would cost a tenth of the worker's start.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
