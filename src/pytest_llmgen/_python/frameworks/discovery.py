"""The job that asks the running application for its parts."""

import inspect
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pytest

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.frameworks.adapters import BUILT_IN
from pytest_llmgen._python.frameworks.protocol import Command, Framework, Part, Table
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._sandbox.protocol import Sandbox

_SIGN_IN_METHODS = ("login", "log_in", "sign_in", "signin", "authenticate")
# Reading the routes of a large app takes longer than a test may.
_SECONDS = 60.0


@dataclass(frozen=True)
class Holder:
    """A fixture, or a module whose globals are looked at."""

    name: str
    is_fixture: bool


@dataclass(frozen=True)
class Found:
    part: Part
    """Without its handlers, which cannot leave the trial."""
    imports: tuple[str, ...]
    """Of the global that it was found through. Empty for a fixture."""
    handlers: tuple[tuple[Place, ...], ...] = ()
    """For each handler, where its functions begin in the project, with their wrappers."""


@dataclass(frozen=True)
class SignIn:
    """A way to act as a known user, which the project's fixtures offer."""

    statement: str = ""
    headers: str = ""
    """The fixture that holds the headers to send."""
    values: tuple[tuple[str, str], ...] = ()
    """The name and password that it uses, by field."""


@dataclass(frozen=True)
class Survey:
    found: tuple[Found, ...] = ()
    sign_ins: tuple[SignIn, ...] = ()
    mistake: str = ""
    """What went wrong in an adapter of the user's."""


@dataclass(frozen=True)
class Discover:
    """Yields a Survey for each holder, in order."""

    holders: tuple[Holder, ...]
    paths: Mapping[str, str]
    """The project's files, by their real path."""
    test_prefix: str

    def prepare(self) -> None:
        pass

    def run(self, sandbox: Sandbox) -> Iterator[Survey]:
        for holder in self.holders:
            yield self._survey(sandbox, holder)

    def _survey(self, sandbox: Sandbox, holder: Holder) -> Survey:
        """The looking is done inside a test, while the fixture is set up."""
        surveys = []

        def look(config: pytest.Config, value: object) -> None:
            surveys.append(self._look(config, holder, value))

        head, fixture = ("", holder.name) if holder.is_fixture else (f"import {holder.name} as held\n", "")
        source = (
            f"{head}def {self.test_prefix}app(pytestconfig, {fixture}):\n"
            f"    llmgen_look(pytestconfig, {fixture or 'held'})\n"
        )
        # A module or a fixture that does not work leads nowhere, and a run reports it in its own place.
        with suppress(Exception, pytest.skip.Exception):
            for item in sandbox.collect(source, {"llmgen_look": look}):
                sandbox.run(item, seconds=_SECONDS)
        return surveys[0] if surveys else Survey()

    def _look(self, config: pytest.Config, holder: Holder, held: Any) -> Survey:
        values = {holder.name: held} if holder.is_fixture else dict(vars(held))
        values = {name: value for name, value in values.items() if not name.startswith("_")}
        found: list[Found] = []
        try:
            hook = getattr(config.hook, "pytest_llmgen_framework", None)
            for framework in hook(config=config) if hook else ():
                for name, value in values.items():
                    found += self._parts(framework, holder, name, value)
        except Exception as error:
            return Survey(mistake=mask_secrets(f"{type(error).__name__}: {error}"))
        for name, value in values.items():
            for framework in BUILT_IN:
                # An app that is not as its adapter expects still has functions that can be called.
                with suppress(Exception):
                    found.extend(self._parts(framework, holder, name, value))
        return Survey(tuple(found), tuple(_sign_ins(holder.name, held)) if holder.is_fixture else ())

    def _parts(self, framework: Framework, holder: Holder, name: str, value: object) -> Iterator[Found]:
        for part in framework.parts_of(value, name):
            if isinstance(part, Table):
                yield Found(part, ())
            elif any(handlers := tuple(tuple(self._places(each)) for each in part.handlers)):
                code = part.invoke if isinstance(part, Command) else part.client.code
                is_imported = not holder.is_fixture and name in re.findall(r"\w+", code)
                imports = (f"from {holder.name} import {name}",) if is_imported else ()
                yield Found(replace(part, handlers=()), imports, handlers)

    def _places(self, handler: object) -> Iterator[Place]:
        """Innermost function first."""
        functions: Sequence[object] = [handler]
        if isinstance(handler, type):
            functions = [each for owner in handler.__mro__ for each in vars(owner).values()]
        for function in filter(inspect.isroutine, functions):
            layers: list[Any] = [function]
            while (inner := getattr(layers[-1], "__wrapped__", None)) and inner not in layers:
                layers.append(inner)
            for code in filter(None, (getattr(layer, "__code__", None) for layer in reversed(layers))):
                if path := self.paths.get(os.path.realpath(code.co_filename)):
                    yield Place(path, code.co_firstlineno)


def _sign_ins(name: str, value: object) -> Iterator[SignIn]:
    if isinstance(value, dict) and any(str(key).lower().startswith(("authorization", "x-")) for key in value):
        yield SignIn(headers=name)
    calls = {
        f"{name}.{each}": getattr(value, each) for each in _SIGN_IN_METHODS if hasattr(type(value), each)
    }
    if name in _SIGN_IN_METHODS and callable(value):
        calls[name] = value
    for spelling, function in calls.items():
        parameters = inspect.signature(function).parameters.values()
        # `login(**credentials)` is a client's own method, which knows no user.
        if all(each.default is not each.empty for each in parameters):
            known = tuple((each.name, each.default) for each in parameters if isinstance(each.default, str))
            yield SignIn(f"{spelling}()", values=known)
