"""The process that runs the user's suite. It reads one order, and writes one answer."""

import os
import pickle
import sys

import pytest

import pytest_llmgen
from pytest_llmgen._pytest.reading import Reader


def main() -> None:
    # The pipe moves out of the way of whatever the project prints.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    arguments, held_back, wants_requests = pickle.load(sys.stdin.buffer)
    reader = Reader(held_back, wants_requests=wants_requests)
    # Or pytest warns that it cannot rewrite the package, and the project may turn warnings into errors.
    pytest_llmgen.__doc__ = "PYTEST_DONT_REWRITE"
    sys.argv[:] = ["pytest", *arguments]
    try:
        exit_code = int(pytest.main(arguments, plugins=[reader]))
    except SystemExit as stop:
        exit_code = int(stop.code or 0)
    with answer:
        pickle.dump((reader.reading, reader.error, exit_code), answer)


if __name__ == "__main__":
    main()
