"""Puts a function's context together, most useful first, until the budget is spent."""

import ast
import re
import textwrap
import threading
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import Literal

from pytest_llmgen._core.records import Goal
from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._python.context.excerpt import MISSING, Excerpt, marked, marks_for
from pytest_llmgen._python.context.family import Family
from pytest_llmgen._python.context.lookup import Lookup
from pytest_llmgen._python.context.page import Page, Shown, fenced
from pytest_llmgen._python.context.references import References, enclosing, types_taken
from pytest_llmgen._python.context.routes import Route, called_as, public_route
from pytest_llmgen._python.context.suite import ExistingTest
from pytest_llmgen._python.context.summaries import INDENT, construction, header, signature, to_implement
from pytest_llmgen._python.context.surroundings import Surroundings
from pytest_llmgen._python.context.symbols import Module, Resolver, Symbol
from pytest_llmgen._python.explore.seeds.examples import Example
from pytest_llmgen._python.frameworks.applications import Applications
from pytest_llmgen._python.source.goals import Place, place_of
from pytest_llmgen._python.source.index import CONSTRUCTORS, SourceIndex
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.source.syntax import FunctionNode

_CHARACTERS_PER_TOKEN = 4
_FUNCTION_SHARE = 0.7
"""Of the budget, the most that the function itself may take."""
_CALLER_SHARE = 0.2
_STEP_CHARACTERS = 240
_STEPS = 2
_DEFINITIONS = 40
_USUAL_EXTRA_TOKENS = 160
"""What headings, the import and definitions add to a function, for estimates. A route adds as much again."""
_USUAL_TEST_TOKENS = 200
_MOST_SURROUNDING_TOKENS = 500
"""Other names and documents grow with the project, up to about this."""
_SURROUNDING_SHARE = 0.08


@dataclass(frozen=True)
class Context:
    text: str
    import_line: str
    entry: Function
    """What a test calls: the function itself, or the nearest public caller of a private one."""
    call_opening: str


class ContextBuilder:
    """Safe to share between threads."""

    def __init__(
        self,
        index: SourceIndex,
        suite: Suite,
        mode: Literal["analysis", "file", "none"],
        applications: Applications | None = None,
    ) -> None:
        self._index = index
        self._mode = mode
        self._resolver = Resolver(index)
        self._family = Family(index, self._resolver)
        self._surroundings = Surroundings(index, suite, self._resolver, self._family, applications)
        size = sum(count_tokens(index.text(path)) for path in index.files)
        self._surrounding_tokens = min(int(size * _SURROUNDING_SHARE), _MOST_SURROUNDING_TOKENS)
        self._surrounding_tokens += _USUAL_TEST_TOKENS if suite.test_files else 0
        self._lock = threading.Lock()
        self._line_ends = lru_cache(1)(self._find_line_ends)

    def build(
        self, function: Function, missing: Collection[Goal], budget: int, *, hide_body: bool = False
    ) -> Context:
        """`file` ignores the budget. `hide_body` leaves out the body, and all that would give it away."""
        with self._lock:
            route = public_route(self._index, function)
            module, name = self._index.public_import(route[0])
            import_line = f"from {module} import {name}"
            how = f"Import: `{import_line}`"
            places = [
                place
                for place in map(place_of, missing)
                if place.path == function.path and function.first_line <= place.line <= function.last_line
            ]
            if self._mode == "none":
                code = self._within_owners(function, signature(self._index.node(function), summary=False))
                text = f"{fenced(f'`{function.qualname}` in {function.path}:', code)}\n{how}"
            elif self._mode == "file":
                text = f"{self._whole_file(function, places, hide_body)}\n{how}"
            else:
                text = self._analysis(route, places, budget, how, hide_body)
            return Context(mask_secrets(text), import_line, route[0], self._call_opening(route[0], name))

    def definitions(self, function: Function, names: Sequence[str], budget: int) -> str:
        with self._lock:
            lookup = Lookup(self._index, self._resolver, self._surroundings.tests)
            return lookup.definitions(self._module(function), names, budget * _CHARACTERS_PER_TOKEN)

    def examples(self, function: Function) -> list[Example]:
        """Those in the project's manual that call it."""
        with self._lock:
            return self._surroundings.documents.examples(function)

    def estimate(self, function: Function, budget: int) -> int:
        """Tokens, without parsing anything."""
        if self._mode == "file":
            return count_tokens(self._index.text(function.path))
        ends = self._line_ends(function.path)
        if self._mode == "none":
            last_line = max(self._index.definition(function).body_line - 1, function.first_line)
            extra = count_tokens(2 * (function.name + function.path))
        else:
            last_line, extra = function.last_line, _USUAL_EXTRA_TOKENS * (2 if function.private else 1)
            extra += self._surrounding_tokens
        return min((ends[last_line] - ends[function.first_line - 1]) // _CHARACTERS_PER_TOKEN + extra, budget)

    def _find_line_ends(self, path: str) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._index.text(path).split("\n"))]

    def existing_tests(self, function: Function, limit: int) -> list[ExistingTest]:
        """The tests that mention the function, then those that mention its callers."""
        with self._lock:
            return self._surroundings.tests.closest(function, limit)

    def documentation(self, function: Function) -> str:
        """The passages that a model may quote as a promise. A changelog's may no longer hold."""
        with self._lock:
            passages = self._surroundings.passages(function)
        return "\n\n".join(passage.text for passage in passages if not passage.is_history)

    def _module(self, function: Function) -> Module:
        self._index.tree(function.path)  # raises where the file cannot be parsed
        module = self._resolver.module(function.module)
        assert module is not None
        return module

    def _call_opening(self, entry: Function, imported: str) -> str:
        path = [imported, *entry.qualname.split(".")[1:]]
        if entry.kind in ("function", "classmethod", "staticmethod") and path[-1] not in CONSTRUCTORS:
            return ".".join(path) + "("
        scopes = self._index.definition(entry).scopes
        is_enum = bool(scopes and re.search(r"(Enum|Flag)\b", scopes[-1].bases or ""))
        return ".".join(path[:-1] or path) + ("." if is_enum else "(")

    def _heading(self, function: Function, places: Sequence[Place]) -> tuple[str, dict[int, str]]:
        """With the comments for its lines."""
        title = f"`{function.qualname}` in {function.path}"
        if not places:
            return f"{title}:", {}
        lines = self._index.outline(function.path).statement_lines
        position = bisect_left(lines, self._index.definition(function).body_line)
        if position < len(lines) and Place(function.path, lines[position]) in places:
            return f"{title}. No test runs any of it:", {}
        marks = marks_for(self._index.node(function), places)
        return f"{title}. No test reaches what is marked {MISSING}:", marks

    def _whole_file(self, function: Function, places: Sequence[Place], hide_body: bool) -> str:
        heading, marks = self._heading(function, () if hide_body else places)
        source, node = self._module(function).lines, self._index.node(function)
        changed = marked(source, node, marks)
        lines = [changed.get(number, line) for number, line in enumerate(source, 1)]
        if hide_body:
            declaration = self._declaration(function, len(self._index.text(function.path)))
            margin = source[function.first_line - 1].removesuffix(source[function.first_line - 1].lstrip())
            lines[function.first_line - 1 : function.last_line] = [textwrap.indent(declaration, margin)]
        return fenced(heading, "\n".join(lines).strip("\n"))

    def _excerpt(self, function: Function, marks: dict[int, str]) -> Excerpt:
        return Excerpt(self._module(function).lines, self._index.node(function), function.first_line, marks)

    def _declaration(self, function: Function, characters: int) -> str:
        if self._index.definition(function).body_line == self._index.node(function).lineno:
            return signature(self._index.node(function))
        return self._excerpt(function, {}).declaration(characters)

    def _within_owners(self, function: Function, code: str) -> str:
        for owner in reversed(enclosing(self._module(function), self._index.node(function))):
            code = f"{header(owner)}\n{textwrap.indent(code, INDENT)}"
        return code

    def _analysis(self, route: Route, places: Sequence[Place], budget: int, how: str, hide_body: bool) -> str:
        function = route[-1]
        heading, marks = self._heading(function, () if hide_body else places)
        share = _FUNCTION_SHARE - (_CALLER_SHARE / 2 if len(route) > 1 else 0)
        characters = int(budget * share * _CHARACTERS_PER_TOKEN) - len(heading) - len(how)
        if hide_body:
            code = self._declaration(function, characters)
        else:
            code = self._excerpt(function, marks).render(marks, characters)
        opening = f"{fenced(heading, self._within_owners(function, code))}\n{how}"
        page = Page(self._index, function.module, opening, budget)
        references = References(self._resolver, self._module(function), self._index.node(function))
        definitions = list(islice(self._definitions(route, references, marks, hide_body), _DEFINITIONS))
        callers = self._route(route, budget, hide_body)
        self._surroundings.fill(page, route, references, definitions, callers, hide_body=hide_body)
        return str(page)

    def _route(self, route: Route, budget: int, hide_body: bool) -> Iterator[str]:
        """From the fullest version to the shortest."""
        if len(route) == 1:
            return
        chain = " -> ".join(f"`{step.qualname}`" for step in route)
        heading = f"Reach it through {chain}:"
        if not hide_body:
            room = int(budget * _CALLER_SHARE * _CHARACTERS_PER_TOKEN)
            calls = list(pairwise(route))
            steps = [self._call(*call, _STEP_CHARACTERS) for call in calls[1:][-_STEPS:]]
            entry = self._call(*calls[0], room)
            yield fenced(heading, "\n".join([entry, *steps]))
            yield fenced(heading, entry)
        yield fenced(heading, self._within_owners(route[0], signature(self._index.node(route[0]))))

    def _call(self, caller: Function, callee: Function, characters: int) -> str:
        lines = self._module(caller).lines
        body = range(self._index.definition(caller).body_line, caller.last_line + 1)
        own = range(callee.first_line, callee.last_line + 1) if callee.path == caller.path else range(0)
        names = {called_as(callee), callee.qualname.partition(".")[0]}
        mention = re.compile(rf"\b(?:{'|'.join(sorted(names))})\b")
        focus = [number for number in body if number not in own and mention.search(lines[number - 1])]
        excerpt = Excerpt(lines, self._index.node(caller), caller.first_line, {})
        if callee.kind == "nested":
            excerpt.leave_out(self._index.definition(callee).body_line, callee.last_line)
        return self._within_owners(caller, excerpt.render(focus[:1], characters))

    def _definitions(
        self, route: Route, references: References, focus: Collection[int], hide_body: bool
    ) -> Iterator[Shown]:
        entry = References(self._resolver, self._module(route[0]), self._index.node(route[0]))
        needed = [*filter(None, [entry.owner]), *entry.taken(), *references.taken()]
        needed = [one for symbol in needed for one in (symbol, *self._family.concrete(symbol))]
        used = [] if hide_body else references.used(focus)
        seen = {(references.module.name, references.function.lineno)}
        # What a constructor or a constant refers to in its turn comes last.
        pending = [*needed, *used]
        direct = len(pending)
        for position, symbol in enumerate(pending):
            if symbol.key in seen:
                continue
            seen.add(symbol.key)
            if symbol.owner:
                yield symbol.owner, [symbol]
            elif isinstance(symbol.node, ast.ClassDef):
                members = construction(self._resolver, symbol)
                members += to_implement(symbol) if position < len(needed) else []
                shown = [one for one in members if one.key not in seen]
                if shown or symbol != references.owner:
                    yield symbol, shown
                seen.update(one.key for one in members)
                if position < len(needed):
                    pending += [found for member in members for found in self._mentioned_by(member)]
            else:
                yield symbol, ()
                if position < direct and symbol.module.is_own and not isinstance(symbol.node, FunctionNode):
                    pending += self._mentioned_by(symbol)

    def _mentioned_by(self, symbol: Symbol) -> Iterator[Symbol]:
        if isinstance(symbol.node, FunctionNode):
            return types_taken(self._resolver, symbol.module, symbol.node)
        hint = getattr(symbol.node, "annotation", None) if symbol.owner else None
        value = hint or getattr(symbol.node, "value", None)
        return self._resolver.hinted(symbol.module, value) if value else iter(())
