"""The controller's side of generating on xdist workers.

A worker that has run its share of the suite, and told xdist so, stays and takes work over a channel of its
own gateway. The engine, the budgets and the model remain here, so the files do not depend on who did what.
"""

import contextlib
import itertools
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

import pytest

from pytest_llmgen._core.records import Target
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Language, Results
from pytest_llmgen._engine.work import Work, outlasts_the_search
from pytest_llmgen._python.source.records import Suite

INPUT_KEY = "llmgen"
SLOTS = 2
"""Pieces of work that a worker holds: one is in its trial while it reads or repairs the other."""

HURRY = (0, None)
"""The message that takes the place of a numbered unit of work."""
_GONE = "gone"

T = TypeVar("T")


@dataclass(frozen=True)
class Assignment:
    """The first message to a worker. Its paths are the controller's."""

    settings: Settings
    suite: Suite
    digest: str
    targets: tuple[Target, ...]


class _Lost(Exception):
    pass


@dataclass
class _Node:
    name: str
    channel: Any
    ready: bool = False
    held: dict[int, tuple[Work[object], "Future[bytes]"]] = field(default_factory=dict)


class XdistExecutor:
    """An `Executor`, and a pytest plugin. Without xdist, it solves each unit in this process."""

    def __init__(self) -> None:
        self.orders: dict[str, Any] = {}
        """What each worker must know before it collects. Plain data."""
        self._nodes: list[_Node] = []
        self._assignment: Callable[[Sequence[Target]], Assignment] | None = None
        self._changed = threading.Condition()
        self._numbers = itertools.count()
        self._hurried = False
        self._done: Counter[str] = Counter()
        self._losses: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()
        node.workerinput[INPUT_KEY] = {**self.orders, "channel": channel}
        self._nodes.append(_Node(node.gateway.id, channel))

    # Before xdist waits for its workers to end.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.dismiss()

    @property
    def size(self) -> int:
        return len(self._nodes)

    @property
    def has_helpers(self) -> bool:
        return bool(self._assignment and self._nodes)

    @property
    def notes(self) -> list[str]:
        shares = ", ".join(f"{name} {count:,}" for name, count in sorted(self._done.items()))
        return [*([f"Pieces of work by xdist worker: {shares}."] if shares else []), *sorted(self._losses)]

    def share(self, settings: Settings, suite: Suite, digest: Callable[[], str]) -> None:
        """Only a codebase that calls this has its work done by the workers."""
        self._assignment = lambda targets: Assignment(settings, suite, digest(), tuple(targets))

    def start(self, targets: Sequence[Target]) -> None:
        if not (self._assignment and self._nodes):
            return
        message = pickle.dumps(self._assignment(targets))
        for node in list(self._nodes):
            node.channel.setcallback(partial(self._receive, node), endmarker=(_GONE, 0, "it died"))
            self._send(node, message)

    def solve(self, work: Work[T], language: Language) -> T:
        """On the first worker with a free slot; again on another if that one is lost; here if all are."""
        while self.has_helpers:
            answer: Future[bytes] = Future()
            with self._changed:
                while (node := self._free_node()) is None and self._nodes and not self._is_moot(work):
                    self._changed.wait()
                if self._is_moot(work):
                    return cast(T, Results())
                if node is None:
                    break
                number = next(self._numbers)
                node.held[number] = (work, answer)
            self._send(node, pickle.dumps((number, work)))
            with contextlib.suppress(_Lost):
                return cast(T, pickle.loads(answer.result()))
        return work.solve(language)

    def hurry(self) -> None:
        """Nobody waits for a search that is under way, so a worker that has hung holds nothing up."""
        with self._changed:
            self._hurried = True
            nodes = list(self._nodes) if self._assignment else []
            for work, answer in (held for node in nodes for held in node.held.values()):
                if self._is_moot(work) and not answer.done():
                    answer.set_result(pickle.dumps(Results()))
            self._changed.notify_all()
        for node in nodes:
            self._send(node, pickle.dumps(HURRY))

    def dismiss(self) -> None:
        for node in list(self._nodes):
            self._drop(node, None)
            with contextlib.suppress(OSError):
                node.channel.close()

    def _is_moot(self, work: Work[object]) -> bool:
        return self._hurried and not outlasts_the_search(work)

    def _free_node(self) -> _Node | None:
        free = (node for node in self._nodes if node.ready and len(node.held) < SLOTS)
        return min(free, key=lambda node: len(node.held), default=None)

    def _send(self, node: _Node, message: bytes) -> None:
        try:
            node.channel.send(message)
        except OSError:
            self._drop(node, "it died")

    def _receive(self, node: _Node, message: tuple[str, int, Any]) -> None:
        """In execnet's thread for that worker."""
        kind, number, content = message
        if kind == _GONE:
            self._drop(node, content)
            return
        with self._changed:
            node.ready = True
            if held := node.held.pop(number, None) if kind == "done" else None:
                self._done[node.name] += 1
                if not held[1].done():
                    held[1].set_result(content)
            self._changed.notify_all()

    def _drop(self, node: _Node, why: str | None) -> None:
        with self._changed:
            if not any(node is each for each in self._nodes):
                return
            self._nodes = [each for each in self._nodes if each is not node]
            if why:
                self._losses.append(f"Others took over from xdist worker {node.name}, since {why}.")
            for _, answer in node.held.values():
                if not answer.done():
                    answer.set_exception(_Lost())
            self._changed.notify_all()
