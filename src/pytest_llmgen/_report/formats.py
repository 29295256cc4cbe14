"""The report files, by suffix."""

from collections.abc import Callable

from pytest_llmgen._report.as_json import render_json
from pytest_llmgen._report.record import Report

FORMATS: dict[str, Callable[[Report], bytes]] = {".json": lambda report: render_json(report).encode()}
