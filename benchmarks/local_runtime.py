"""Time a model on requests like those of a small run: tests for functions of the standard library.

usage: python benchmarks/local_runtime.py [MODEL] [--api-base URL] [--concurrency N ...] [--requests N]
"""

import argparse
import calendar
import fnmatch
import inspect
import posixpath
import shlex
import statistics
import textwrap
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_llmgen._core.records import Message, Request, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.factory import open_model

FUNCTIONS = [
    textwrap.dedent,
    textwrap.indent,
    textwrap.shorten,
    calendar.monthrange,
    fnmatch.filter,
    posixpath.commonpath,
    posixpath.expandvars,
    posixpath.relpath,
    shlex.quote,
    statistics.harmonic_mean,
    statistics.median_grouped,
    urllib.parse.urljoin,
]


def request_for(function):
    name, module = function.__name__, function.__module__
    prompt = f"Write pytest tests for this function.\n\n```python\n{inspect.getsource(function)}```"
    start = f"```python\nfrom {module} import {name}\n\n\ndef test_{name}():\n    assert {name}("
    return Request((f"{module}:{name}",), (Message("user", prompt),), 0.0, 150, start, stop_on_repeat=True)


def measure(arguments, concurrency):
    here = Path.cwd()
    model = open_model(
        Settings(
            here, (), here, here, model=arguments.model, api_base=arguments.api_base, concurrency=concurrency
        )
    )
    try:
        model.complete(Request((), (Message("user", "Hello"),), 0.0, 1))
        started = time.perf_counter()
        with ThreadPoolExecutor(concurrency) as pool:
            replies = list(pool.map(model.complete, map(request_for, FUNCTIONS[: arguments.requests])))
        return time.perf_counter() - started, replies
    finally:
        model.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="local")
    parser.add_argument("--api-base")
    parser.add_argument("--concurrency", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--requests", type=int, default=len(FUNCTIONS))
    arguments = parser.parse_args()
    first_seconds = first_replies = None
    for concurrency in arguments.concurrency:
        seconds, replies = measure(arguments, concurrency)
        first_seconds, first_replies = first_seconds or seconds, first_replies or replies
        usage = sum((reply.usage for reply in replies), Usage())
        print(
            f"concurrency {concurrency}: {seconds:.0f} s ({first_seconds / seconds:.1f}x the first's speed), "
            f"{usage.prompt_tokens} prompt and {usage.completion_tokens} reply tokens, "
            f"{'the same' if replies == first_replies else 'other'} replies"
        )


if __name__ == "__main__":
    main()
