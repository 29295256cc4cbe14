"""Python's goals: lines and branches as coverage.py counts them."""

from typing import NamedTuple

from pytest_llmgen._core.records import Goal


class Place(NamedTuple):
    path: str
    line: int
    destination: int | None = None
    """For a branch: the line that it jumps to, negative where it leaves the function."""

    @property
    def goal(self) -> Goal:
        return f"{self.path}:{self.line}" + ("" if self.destination is None else f">{self.destination}")


def place_of(goal: Goal) -> Place:
    path, _, position = goal.rpartition(":")
    line, _, destination = position.partition(">")
    return Place(path, int(line), int(destination) if destination else None)
