"""JaCoCo's probes as goals.

A hit is `class#probe`. It reaches a `PATH:LINE` for each of its lines, and `PATH:LINE>class.probe`,
which tells the ways through a line apart.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from pytest_llmgen._core.records import FileCoverage, Goal
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project


class Probes:
    def __init__(self, project: Project, tests: Collection[str] = ()) -> None:
        """`tests` are source files, as in `com/acme/CartTest.java`, whose lines `lines_of_tests` tells."""
        self._project = project
        self._paths = {
            f"{file.package.replace('.', '/')}/{PurePosixPath(path).name}".lstrip("/"): path
            for path, file in project.index.files.items()
        }
        self._test_lines: dict[str, list[tuple[str, int]]] = {}
        self.branches: set[Goal] = set()
        """The goals that only one way out of a condition leads to."""
        self._sources: dict[str, str] = {}
        self._goals: dict[str, set[Goal]] = {}
        self._owners: dict[str, str] = {}
        self.of: dict[str, set[Goal]] = defaultdict(set)
        """By method."""
        self.classes: dict[str, set[str]] = defaultdict(set)
        """By method: its own, and the anonymous ones in it, as in `com/acme/Cart$1`."""
        built = project.built
        folders = [*reversed(built.neighbours), built.classes, built.test_classes]
        probed = project.teach("instrument", folders, project.instrumented, [*self._paths, *tests])
        for name, found in probed.items():
            if found["source"] not in self._paths:
                for number, _, lines, _ in found["probes"]:
                    self._test_lines[f"{name}#{number}"] = [(found["source"], line) for line in lines]
                continue
            path = self._sources[name.replace("/", ".")] = self._paths[found["source"]]
            for number, member, lines, takes_a_branch in found["probes"]:
                if method := self.owner_of(name, member, lines[-1]):
                    goals = {
                        f"{path}:{line}" for line in lines if method.first_line <= line <= method.last_line
                    }
                    goals.add(way := f"{path}:{lines[-1]}>{name.rpartition('/')[2]}.{number}")
                    if takes_a_branch:
                        self.branches.add(way)
                    self._goals[f"{name}#{number}"], self._owners[f"{name}#{number}"] = goals, method.name
                    self.of[method.name] |= goals
                    self.classes[method.name].add(name)

    def owner_of(self, class_name: str, member: str, line: int) -> Method | None:
        """A lambda, or a method of an anonymous class, counts towards the method around it."""
        path = self._sources[class_name.replace("/", ".")]
        around = self._project.index.at(path, line) if member != "<clinit>" else []
        named = [method for method in around if method.member == member.replace("<init>", "new")]
        return next(iter(named or around), None)

    def reached(self, hits: Collection[str]) -> frozenset[Goal]:
        return frozenset(goal for hit in hits for goal in self._goals.get(hit, ()))

    def lines_of_tests(self, hits: Collection[str], source: str) -> set[int]:
        return {line for hit in hits for file, line in self._test_lines.get(hit, ()) if file == source}

    def ran(self, hits: Collection[str]) -> frozenset[str]:
        return frozenset(self._owners[hit] for hit in hits if hit in self._owners)

    def method_at(self, class_name: str, line: int) -> Method | None:
        path = self._sources.get(class_name)
        return next(iter(self._project.index.at(path, line)), None) if path else None

    def methods_in(self, hits: Collection[str], frames: Iterable[tuple[str, str, int]] = ()) -> list[Method]:
        """Those that ran. One that an exception left before its first probe is known from the stack."""
        stack = (self.method_at(name, line) for name, _, line in frames)
        names = self.ran(hits) | {method.name for method in stack if method}
        return [self._project.index.methods[name] for name in sorted(names)]

    def marks(self, name: str, wanted: Collection[Goal]) -> dict[int, str]:
        """By line. There are none where nothing has run, since then every line would have one."""
        if self.of[name].issubset(wanted):
            return {}
        places = [goal.rpartition(":")[2].partition(">") for goal in self.of[name].intersection(wanted)]
        partly = {int(line): "a branch here is not run" for line, _, _ in places}
        return partly | {int(line): "not run" for line, _, probe in places if not probe}

    def measure(self, hits: Collection[str]) -> dict[str, FileCoverage]:
        counts = self._project.tools.ask("measure", sorted(hits))
        return {path: FileCoverage(*counts[name]) for name, path in self._paths.items() if name in counts}
