"""Tries a route or a command as its users would, and has each new outcome proved as a test."""

import ast
import threading
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

from pytest_llmgen._core.records import Effort, Goal
from pytest_llmgen._engine.language import Results
from pytest_llmgen._python.frameworks.applications import Application, Entrance
from pytest_llmgen._python.frameworks.calls import Call, code_of
from pytest_llmgen._python.frameworks.commands import command_lines
from pytest_llmgen._python.frameworks.protocol import Command, Route
from pytest_llmgen._python.frameworks.recording import Outcome, as_case, outcome_of, recorded, subject_of
from pytest_llmgen._python.frameworks.requests import Requests, Scene
from pytest_llmgen._python.frameworks.rows import tables_named
from pytest_llmgen._python.prove.case import test_of
from pytest_llmgen._python.prove.examine import Examiner
from pytest_llmgen._python.prove.steps import steps
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.write.naming import snake_case

# Each costs a trial, in which the app is set up anew.
_MAX_VARIATIONS = 16
_MAX_USERS = 4


class _Tried(NamedTuple):
    call: Call
    outcome: Outcome
    reached: frozenset[Goal]


class Visitor:
    """Several functions may share an entrance. Each gets the same results, whichever thread asks first."""

    def __init__(self, index: SourceIndex, trials: Trials, examiner: Examiner) -> None:
        self._index, self._trials, self._examiner = index, trials, examiner
        self._locks: dict[int, threading.Lock] = {}
        self._visited: dict[int, Results] = {}

    def visit(self, entrance: Entrance, application: Application) -> Results:
        key = id(entrance)
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._visited:
                return replace(self._visited[key], effort=Effort())
            visit = _Visit(entrance, application, self._index, self._trials, self._examiner)
            self._visited[key] = Results.of(visit.results())
            return self._visited[key]


class _Visit:
    def __init__(
        self,
        entrance: Entrance,
        application: Application,
        index: SourceIndex,
        trials: Trials,
        examiner: Examiner,
    ) -> None:
        self._entrance, self._application = entrance, application
        self._index, self._trials, self._examiner = index, trials, examiner
        self._fixtures = application.fixtures
        self._code = code_of(index, entrance.functions)
        self._known = {name: value for each in application.sign_ins for name, value in each.values}
        self._tried: list[_Tried] = []

    def results(self) -> Iterator[Results]:
        part = self._entrance.part
        if isinstance(part, Command):
            for call in islice(command_lines(part, self._code), _MAX_VARIATIONS):
                self._try(call)
        else:
            self._send(Requests(part, self._code, self._known))
        done: set[Goal] = set()
        outcomes: set[tuple[str, ...]] = set()
        for call, outcome, reached in self._tried:
            # A query's filter or a command's format changes the answer, though the same lines run.
            if reached <= done and (outcome.checks in outcomes or not _is_optional(call)):
                continue
            results = self._examiner.examine(recorded(call, outcome, self._subject(), self._fixtures))
            if results.tests:
                done |= reached
                outcomes.add(outcome.checks)
            # Exploring would vary the URL as any other text. A guess that fails is no news to anyone.
            yield replace(results, starting_points=(), rejected=())

    def _subject(self) -> str:
        entrance = self._entrance
        subject = subject_of(entrance.functions[0], is_handler=entrance.handler is not None)
        if isinstance(entrance.part, Command):
            return subject
        peers = (each.part for each in self._application.entrances if each.functions == entrance.functions)
        has_other_verbs = len({each.method for each in peers if isinstance(each, Route)}) > 1
        return f"{subject}_{entrance.part.method.lower()}" if has_other_verbs else subject

    def _try(self, call: Call) -> Outcome | None:
        call = replace(call, imports=(*self._entrance.imports, *call.imports))
        probe = as_case(call, call.hopes, self._fixtures)
        settled, run = self._trials.settle(probe)
        # Pins are steps too, and come first.
        pins = len(steps(test_of(settled.tree()))) - len(steps(test_of(probe.tree())))
        run = replace(run, steps={number - pins: seen for number, seen in run.steps.items()})
        if outcome := outcome_of(call, run):
            self._tried.append(_Tried(call, outcome, run.reached))
        return outcome

    def _send(self, requests: Requests) -> None:
        """Finds a user who is let in, then data that the request finds, and then varies the request."""
        scene = Scene(requests.route.client)
        outcome = self._try(requests.plain(scene))
        if outcome is None or outcome.is_refusal:
            anonymous = self._tried[:]
            for user in islice(self._users(requests.route), _MAX_USERS):
                answer = self._try(requests.plain(user))
                if answer and (not outcome or answer.checks != outcome.checks):
                    scene, outcome = user, answer
                    words = ("when signed out",)
                    named = [each._replace(call=replace(each.call, words=words)) for each in anonymous]
                    self._tried = [*named, self._tried[-1]]
                    break
        lacked_data = outcome is not None and outcome.code == HTTPStatus.NOT_FOUND
        shows_data = outcome is not None and requests.route.method == "GET" and not outcome.is_refusal
        needs_data = lacked_data or shows_data or "{" in requests.route.path
        for filled in self._with_data(requests.route, scene) if needs_data else ():
            before = len(self._tried)
            answer = self._try(requests.plain(filled, *([] if lacked_data else ["with stored data"])))
            if answer and answer.code < HTTPStatus.BAD_REQUEST and answer != outcome:
                scene, outcome = filled, answer
                break
            del self._tried[before:]
        for call in islice(requests.variations(scene), _MAX_VARIATIONS if outcome else 0):
            self._try(call)

    def _users(self, route: Route) -> Iterator[Scene]:
        for each in self._application.sign_ins:
            yield Scene(route.client, tuple(filter(None, [each.statement])), each.headers)
        yield from map(Scene, self._entrance.other_clients)
        if route.client.sign_in:
            yield Scene(route.client, (route.client.sign_in,))

    def _with_data(self, route: Route, scene: Scene) -> Iterator[Scene]:
        """After a row is stored, or after a request that stores one."""
        tables = self._application.tables
        text = "\n".join([*map(ast.unparse, self._code), *self._class_attributes()])
        for table in tables_named(tables, text)[:1]:
            row = snake_case(table.name) if "{" in route.path else ""
            step = f"{row} = {table.create}" if row else table.create
            yield replace(scene, setup=(*scene.setup, step), imports=table.imports, row=row)
        collection = route.path.partition("{")[0].rstrip("/")
        for each in self._application.entrances:
            maker = each.part
            if not isinstance(maker, Route) or each == self._entrance:
                continue
            if (maker.method, maker.path.rstrip("/")) == ("POST", collection):
                making = Requests(maker, code_of(self._index, each.functions), self._known)
                # Anyone may read what only a known user may store.
                for user in dict.fromkeys([scene, *islice(self._users(maker), 1)]):
                    signing_in = [step for step in user.setup if step not in scene.setup]
                    yield replace(scene, setup=(*scene.setup, *signing_in, making.statement(user)))

    def _class_attributes(self) -> Iterator[str]:
        """A view class names its model there."""
        for function in self._entrance.functions:
            for node in self._index.tree(function.path).body:
                if isinstance(node, ast.ClassDef) and function.qualname.startswith(f"{node.name}."):
                    yield from (ast.unparse(each) for each in node.body if isinstance(each, ast.Assign))


def _is_optional(call: Call) -> bool:
    return any(words.startswith("with ") for words in call.words)
