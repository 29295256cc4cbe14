"""The parts of a response, a command's result or a query that a maintainer would check."""

from contextlib import suppress
from typing import Any

from pytest_llmgen._python.frameworks.protocol import is_a

# Its text is the library's, and changes between releases.
_USAGE_ERROR = 2
_SHORT_BODY = 80


def worth_checking(value: Any) -> dict[str, object] | None:
    """Each under what follows the value in a test, such as `.status_code`. None for any other value."""
    kind = type(value)
    if kind.__module__ == "builtins" or isinstance(value, BaseException):
        return None
    if is_a(kind, "django.QuerySet"):
        return {".count()": value.count()}
    fields = {*dir(kind), *getattr(value, "__dict__", ())}
    if {"exit_code", "output", "exception"} <= fields:
        if not isinstance(value.exception, SystemExit | None):
            return {}  # the runner has caught a crash, which is nothing to record
        output = {} if value.exit_code == _USAGE_ERROR else {".output": value.output}
        return {".exit_code": value.exit_code, **output}
    if {"status_code", "headers"} <= fields and kind.__name__.endswith(("Response", "Redirect")):
        return _of_response(value)
    return _of_response(value) if is_a(kind, "django.HttpResponseBase") else None


def _of_response(response: Any) -> dict[str, object]:
    parts: dict[str, object] = {".status_code": response.status_code}
    if "Location" in response.headers:
        return parts | {".headers['Location']": response.headers["Location"]}
    with suppress(AttributeError, ValueError):  # it is a stream, or no test client has received it
        if "json" in response.headers.get("Content-Type", ""):
            body = response.json
            return parts | ({".json()": body()} if callable(body) else {".json": body})
        name, text = (
            (".content", response.content) if hasattr(response, "charset") else (".text", response.text)
        )
        if 0 < len(text) <= _SHORT_BODY:
            parts[name] = text
    return parts
