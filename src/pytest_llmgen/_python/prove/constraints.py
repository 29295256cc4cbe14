"""Mutants of the constraints that classes declare, as in `title = Field(max_length=80)`.

A library enforces these, so a test of one runs no new line of the project, and would seem to add nothing.
They take effect on import, so each mutant needs a worker of its own. That is slow, and so it is tried only
against a test that names the field and expects a refusal.
"""

import ast
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_llmgen._core.errors import WorkerError
from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.prove.mistakes import CONSTRAINTS
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen._python.source.fingerprint import names_in
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.syntax import assigned, dotted
from pytest_llmgen._sandbox.overlay import overlaid
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch

_KEYWORDS = CONSTRAINTS | {"pattern", "unique", "nullable", "read_only", "write_only"}
_DECLARES = re.compile(rf"\b({'|'.join(sorted(_KEYWORDS))})\s*=")
_EXPECTS_A_REFUSAL = re.compile(r"[Rr]aises|[Ee]rror|not .*is_valid|assertFalse|not in|NotIn")
_EXPECTS_A_BAD_REQUEST = re.compile(r"\b(400|422)\b|HTTP_(400|422)|BAD_REQUEST|UNPROCESSABLE")
_MUTANTS_PER_TEST = 3
_SUITE_TESTS = 50


@dataclass(frozen=True)
class Constraint:
    place: Place
    """Of its keyword argument."""
    owner: str
    field: str
    keyword: str

    @property
    def id(self) -> Goal:
        return f"{self.place.goal}#{self.keyword}"


class Constraints:
    """Thread-safe."""

    def __init__(
        self,
        index: SourceIndex,
        launch: Launch,
        trials_in: Callable[[Pool], Trials],
        trials: Trials,
        suite: Sequence[str],
    ) -> None:
        """`suite` are the node ids of the user's tests, nearest first."""
        self._index, self._launch, self._trials_in = index, launch, trials_in
        self._trials, self._suite = trials, suite[:_SUITE_TESTS]
        self._survives: dict[Constraint, bool] = {}
        self._lock = threading.Lock()

    def killed_by(self, test: str, module: str, fails: Callable[[Trials], bool]) -> list[Constraint]:
        """Those without which a test fails, and none of the user's does.

        `test` is its text, and `module` that of all around it. `fails` runs it in the given trials.
        """
        words = names_in(test)
        owners = names_in(module) if _EXPECTS_A_REFUSAL.search(test) else frozenset()
        # A request names no class.
        keys = re.findall(r"['\"](\w+)['\"]:", test) if _EXPECTS_A_BAD_REQUEST.search(test) else []
        if not (owners or keys):
            return []
        with self._lock:
            named = [
                each for each in self._declared if each.field in (words if each.owner in owners else keys)
            ]
            likely = sorted(named, key=lambda each: each.owner not in words)[:_MUTANTS_PER_TEST]
            return [each for each in likely if self._survives.get(each, True) and self._kills(fails, each)]

    def _kills(self, fails: Callable[[Trials], bool], constraint: Constraint) -> bool:
        path = constraint.place.path
        with tempfile.TemporaryDirectory(prefix="llmgen-mutant-") as folder, suppress(WorkerError):
            copy = Path(folder).resolve() / Path(path).name
            copy.write_text(_loosened(self._index.text(path), constraint), "utf-8")
            copies = {os.path.realpath(self._index.root / path): str(copy)}
            with closing(Pool(overlaid(self._launch, copies, copy.with_name("mutant.json")), 1)) as pool:
                trials = self._trials_in(pool)
                if fails(trials):
                    if constraint not in self._survives:
                        passing = trials.run_suite(self._passing)
                        self._survives[constraint] = len(passing) == len(self._passing)
                    return self._survives[constraint]
        return False

    @cached_property
    def _passing(self) -> list[str]:
        return list(self._trials.run_suite(self._suite))

    @cached_property
    def _declared(self) -> list[Constraint]:
        paths = (path for path in self._index.files if _DECLARES.search(self._index.text(path)))
        return [each for path in paths for each in _declared_in(self._index.tree(path), path)]


def _declared_in(tree: ast.Module, path: str) -> Iterator[Constraint]:
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for statement in owner.body:
            keywords = (node for node in ast.walk(statement) if isinstance(node, ast.keyword))
            for target, keyword in ((each, k) for k in keywords for each in assigned(statement)[:1]):
                if keyword.arg in _KEYWORDS:
                    yield Constraint(Place(path, keyword.lineno), owner.name, dotted(target), keyword.arg)


def _loosened(text: str, constraint: Constraint) -> str:
    tree, place = ast.parse(text), (constraint.place.line, constraint.keyword)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        call.keywords = [each for each in call.keywords if (each.lineno, each.arg) != place]
    return ast.unparse(tree)
