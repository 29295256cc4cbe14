"""Requests to try."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import quote, urlencode

from pytest_llmgen._python.frameworks.calls import Call, is_an_id, messages_in, plain_name, unusual, usual
from pytest_llmgen._python.frameworks.protocol import Client, Input, Route
from pytest_llmgen._python.source.syntax import FunctionNode

_Place = Literal["query", "form", "json"]
_SOURCES: dict[str, _Place] = {
    r"request\.(?:args|GET|query_params)": "query",
    r"request\.(?:form|values|POST)": "form",
    r"request\.(?:json|data|get_json\([^()]*\))|json\.loads\(request\.body\)": "json",
}
_UNKNOWN_ID = 999


@dataclass(frozen=True)
class Scene:
    """Who sends a request, and what has happened before."""

    client: Client
    setup: tuple[str, ...] = ()
    headers: str = ""
    imports: tuple[str, ...] = ()
    row: str = ""
    """The variable that holds what the URL is about."""


def with_read_inputs(route: Route, code: Sequence[FunctionNode]) -> Route:
    """With the inputs that no schema declares: those of the path, and those that the view reads by name."""
    found = {each.name: each for each in route.inputs}
    for name in re.findall(r"\{(\w+)\}", route.path):
        found.setdefault(name, Input(name, "path"))
    text = "\n".join(map(ast.unparse, code))
    for source, place in _SOURCES.items():
        if place != "query" and route.method in ("GET", "DELETE"):
            continue
        holders = "|".join([source, *re.findall(rf"(\w+) = (?:{source})(?: or .*)?$", text, re.MULTILINE)])
        for read in re.finditer(rf"(int\(|float\()?\b(?:{holders})(?:\[|\.get\()'([\w-]+)'([^)\n]*)", text):
            kind = (
                "number" if read[1] == "float(" else "integer" if read[1] or "=int" in read[3] else "string"
            )
            found.setdefault(read[2], Input(read[2], place, kind, required=place != "query"))
    return replace(route, inputs=tuple(found.values()))


class Requests:
    def __init__(self, route: Route, code: Sequence[FunctionNode], known: Mapping[str, str]) -> None:
        """`known` are the values that the suite signs in with."""
        self.route = route = with_read_inputs(route, code)
        self._code = code
        self._messages = tuple(dict.fromkeys(messages_in(code)))
        self._usual = {each: usual(each, known) for each in route.inputs if each.required}
        self._redirects = any("RedirectResponse" in ast.unparse(node) for node in code)

    def plain(self, scene: Scene, *words: str) -> Call:
        return self._call(scene, self._usual, *words)

    def statement(self, scene: Scene) -> str:
        return self._request(scene, self._usual)

    def variations(self, scene: Scene) -> Iterator[Call]:
        """Each with one thing changed."""
        for each in self.route.inputs:
            name = plain_name(each)
            changes: list[tuple[str, object]] = []
            if each.place == "path" or is_an_id(each):
                changes.append((f"with unknown {name}", _unknown(each)))
            elif self._usual.get(each) != usual(each):
                changes.append((f"with {'another ' if each.required else ''}{name}", usual(each)))
            if each.required and each.place in ("form", "json") and isinstance(self._usual[each], str):
                changes.append((f"without {name}", ""))
            for value in unusual(each, self._code):
                shown = str(value).replace("-", "minus ") if len(str(value)) < 20 else "too long"
                changes.append((f"with {name} {shown}", value))
            for words, value in changes:
                changed = replace(scene, row="") if each.place == "path" else scene
                yield self._call(changed, {**self._usual, each: value}, words)
        if self.route.method != "GET":
            yield self.plain(replace(scene, setup=(*scene.setup, self.statement(scene))), "twice")

    def _call(self, scene: Scene, given: Mapping[Input, object], *words: str) -> Call:
        client = scene.client
        texts = [f"{message!r} in response.{client.text}" for message in self._messages]
        # That the page shows what was stored, or leads to one that does.
        stored = re.findall(r"(?:=|: )('[^']{3,}')", " ".join(scene.setup[-1:]))
        texts += [f"{text} in response.{client.text}" for text in stored[:1]]
        sent = [value for each, value in given.items() if each.place == "form" and isinstance(value, str)]
        following = f"{client.code}.get(response.headers['Location']).{client.text}"
        texts += [f"{text!r} in {following}" for text in sent[:1] if text]
        imports = (*client.imports, *scene.imports)
        request = self._request(scene, given)
        return Call(scene.setup, "response", request, words, tuple(texts), imports, client.marks)

    def _request(self, scene: Scene, given: Mapping[Input, object]) -> str:
        def at(place: str) -> dict[str, object]:
            return {each.name: value for each, value in given.items() if each.place == place}

        client, path = scene.client, self.route.path
        for name, value in at("path").items():
            field = "slug" if "slug" in name else "pk" if re.search(r"(id|pk)$", name) else ""
            spelled = f"{{{scene.row}.{field}}}" if scene.row and field else quote(str(value))
            path = path.replace(f"{{{name}}}", spelled)
        url = f"{path}?{urlencode(at('query'), doseq=True)}" if at("query") else path
        arguments = [f"f{url!r}" if "{" in url else repr(url)]
        if at("form"):
            arguments.append(f"data={at('form')!r}")
        elif any(each.place == "json" for each in self.route.inputs):
            arguments.append(client.json.replace("{}", repr(at("json"))))
        if scene.headers or at("header"):
            headers = {name: str(value) for name, value in at("header").items()}
            arguments.append(f"headers={scene.headers or headers}")
        # httpx follows a redirect, and so would hide it.
        arguments += filter(None, [client.options, "follow_redirects=False" if self._redirects else ""])
        return f"{client.code}.{self.route.method.lower()}({', '.join(arguments)})"


def _unknown(each: Input) -> object:
    if each.kind == "uuid":
        return str(usual(each)).replace("001", str(_UNKNOWN_ID))
    return _UNKNOWN_ID if isinstance(usual(each), int | float) else "unknown"
