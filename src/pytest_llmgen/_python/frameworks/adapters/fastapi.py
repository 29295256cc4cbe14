"""FastAPI's routes, with the inputs that its OpenAPI schema gives them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal

from pytest_llmgen._python.frameworks.protocol import Client, Input, Route, is_a

Schema = Mapping[str, Any]

_BODIES: dict[str, Literal["json", "form"]] = {
    "application/json": "json",
    "application/x-www-form-urlencoded": "form",
}
_EXAMPLES: dict[str, object] = {
    "string": "abc",
    "integer": 3,
    "number": 2.5,
    "boolean": True,
    "date": "2024-01-31",
    "date-time": "2024-01-31T12:30:00",
    "email": "ada@example.com",
}
# A schema may hold itself.
_MAX_DEPTH = 3


class FastAPI:
    def parts_of(self, value: Any, name: str) -> Iterator[Route]:
        if is_a(type(value), "starlette.TestClient") and is_a(type(value.app), "fastapi.FastAPI"):
            yield from _routes(value.app, Client(name))
        elif is_a(type(value), "fastapi.FastAPI"):
            imports = ("from fastapi.testclient import TestClient",)
            yield from _routes(value, Client(f"TestClient({name})", imports))


def _routes(app: Any, client: Client) -> Iterator[Route]:
    document: Schema = {}
    with suppress(Exception):  # an app can serve requests although its schema cannot be made
        document = app.openapi()
    # Newer releases keep an included router whole, where older ones copy its routes.
    flatten = getattr(import_module("fastapi.routing"), "iter_route_contexts", iter)
    for route in flatten(app.routes):
        if not (dependant := getattr(route, "dependant", None)):
            continue
        for method in sorted(getattr(route, "methods", None) or ()):
            operation = document.get("paths", {}).get(route.path_format, {}).get(method.lower(), {})
            inputs = tuple(_inputs(operation, document))
            yield Route(tuple(_callables(dependant)), method, route.path_format, client, inputs)


def _callables(dependant: Any) -> Iterator[object]:
    yield dependant.call
    for each in dependant.dependencies:
        yield from _callables(each)


def _inputs(operation: Schema, document: Schema) -> Iterator[Input]:
    for parameter in operation.get("parameters", ()):
        if parameter["in"] in ("path", "query", "header"):
            schema = _resolved(parameter.get("schema", {}), document)
            values = _values(schema, document, 0)
            yield Input(parameter["name"], parameter["in"], _kind(schema), values, parameter["required"])
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        body = _resolved(content.get("schema", {}), document)
        for name, field in body.get("properties", {}).items() if media_type in _BODIES else ():
            schema = _resolved(field, document)
            values, required = _values(schema, document, 0), name in body.get("required", ())
            yield Input(name, _BODIES[media_type], _kind(schema), values, required)


def _resolved(schema: Schema, document: Schema) -> Schema:
    """Past a reference, and with the first choice of a union."""
    if reference := schema.get("$ref"):
        return {**document["components"]["schemas"][reference.rpartition("/")[2]], **schema, "$ref": None}
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return _resolved(options[0], document) if options else schema


def _kind(schema: Schema) -> str:
    return str(schema.get("format") or schema.get("type", "string"))


def _values(schema: Schema, document: Schema, depth: int) -> tuple[object, ...]:
    """Nothing where any value of its kind will do."""

    def example(part: Schema) -> object:
        part = _resolved(part, document)
        return next(iter(_values(part, document, depth + 1)), _EXAMPLES.get(_kind(part), "abc"))

    if listed := schema.get("enum") or schema.get("examples"):
        return tuple(listed)
    if "const" in schema:
        return (schema["const"],)
    if schema.get("type") == "array":
        return ([example(schema.get("items", {}))], []) if depth < _MAX_DEPTH else ([],)
    if schema.get("type") == "object":
        fields = schema.get("properties", {}) if depth < _MAX_DEPTH else {}
        return ({name: example(fields[name]) for name in fields if name in schema.get("required", ())},)
    if (length := schema.get("minLength", 0)) > len("abc"):
        return (("abcdefgh" * length)[:length],)
    lowest = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
    return (int(lowest),) if lowest > 1 else ()
