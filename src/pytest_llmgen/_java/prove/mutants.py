"""The mutants of the project's methods, and what a test makes of each. `Mutations.java` has the kinds."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from pytest_llmgen._core.records import Goal, Rejection, Survivor
from pytest_llmgen._java.prove.runner import Run
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.project import Project

# A test of the project's own would fail in these ways too. After any other stop, nothing is known.
_FATAL = (Rejection.TIMEOUT, Rejection.MEMORY, Rejection.CRASH, Rejection.EXIT)


@dataclass(frozen=True)
class Mutant:
    target: str
    path: str
    line: int
    description: str
    class_file: str
    """Within a folder of classes."""
    number: int
    """Among those of its class."""
    is_coarse: bool
    """It only shows that a loose check can fail, and is nothing that a test must kill."""

    @property
    def id(self) -> Goal:
        return f"{self.path}:{self.line}~{Path(self.class_file).stem}.{self.number}"

    @property
    def changes_a_result(self) -> bool:
        return self.is_coarse or self.description.startswith("the result")

    @property
    def line_goal(self) -> Goal:
        return f"{self.path}:{self.line}"


class Fate(Enum):
    SURVIVED = auto()
    NOTICED = auto()
    """A check failed."""
    CRASHED = auto()
    """The test failed before a check could, as any test of this code would."""
    UNKNOWN = auto()

    @classmethod
    def of(cls, run: Run) -> "Fate":
        if run.stopped:
            return cls.CRASHED if run.stopped.reason in _FATAL else cls.UNKNOWN
        errors = [result.thrown for result in run.results if result.thrown]
        if any(error.is_failed_check for error in errors):
            return cls.NOTICED
        return cls.CRASHED if errors else cls.SURVIVED

    @property
    def is_killed(self) -> bool:
        return self in (Fate.NOTICED, Fate.CRASHED)


class Mutants:
    """A class is read when one of its methods is first asked about."""

    def __init__(self, project: Project, probes: Probes) -> None:
        self._project, self._probes = project, probes
        self._by_class: dict[str, dict[str, list[Mutant]]] = {}

    def of(self, name: str) -> list[Mutant]:
        """Those that tests should kill."""
        return [mutant for mutant in self._all_of(name) if not mutant.is_coarse]

    def reached_by(self, hits: Collection[str]) -> list[Mutant]:
        lines = self._probes.reached(hits)
        ran = sorted(self._probes.ran(hits))
        return [mutant for name in ran for mutant in self._all_of(name) if mutant.line_goal in lines]

    def folder(self, mutant: Mutant) -> Path:
        """It holds only the changed class, and goes before the project's classes."""
        folder = self._project.folder / "mutants" / f"{mutant.class_file}-{mutant.number}"
        if not folder.exists():
            original = self._project.instrumented / mutant.class_file
            self._project.tools.ask("mutate", original, str(mutant.number), folder / mutant.class_file)
        return folder

    def described(self, mutant: Mutant) -> Survivor:
        before = self._project.index.files[mutant.path].text.split("\n")[mutant.line - 1].strip()
        after = f"{before} // {mutant.description}"
        return Survivor(mutant.id, mutant.target, mutant.path, mutant.line, before, after)

    def _all_of(self, name: str) -> list[Mutant]:
        classes = sorted(self._probes.classes[name])
        return [mutant for each in classes for mutant in self._in_class(each)[name]]

    def _in_class(self, name: str) -> dict[str, list[Mutant]]:
        if name not in self._by_class:
            found = defaultdict(list)
            file = f"{name}.class"
            listed = self._project.tools.ask("mutations", self._project.instrumented / file)
            for number, (member, line, description, is_coarse) in enumerate(listed):
                method = self._probes.owner_of(name, member, line)
                # JaCoCo has no goal for a line of javac's own making.
                if method and f"{method.path}:{line}" in self._probes.of[method.name]:
                    mutant = Mutant(method.name, method.path, line, description, file, number, is_coarse)
                    found[method.name].append(mutant)
            self._by_class[name] = found
        return self._by_class[name]
