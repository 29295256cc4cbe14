"""Writes several replies at once. A request joins as soon as a slot is free."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pytest_llmgen._core.records import Reply, Request
from pytest_llmgen._llm.embedded.chat import Chat, Generation
from pytest_llmgen._llm.embedded.network import Network


@dataclass
class _Job:
    number: int
    generation: Generation
    logits: NDArray[np.float32]


class Scheduler:
    def __init__(self, folder: Path, slots: int) -> None:
        self._slots = slots
        self._network = Network(folder, slots)
        self._chat = Chat(folder, self._network.window)
        # A job's index is its slot.
        self._jobs: list[_Job] = []

    @property
    def idle(self) -> bool:
        return not self._jobs

    @property
    def has_room(self) -> bool:
        return len(self._jobs) < self._slots

    def add(self, number: int, request: Request) -> None:
        generation = Generation(self._chat, request)
        self._jobs.append(_Job(number, generation, self._network.read(len(self._jobs), generation.prompt)))

    def step(self) -> dict[int, Reply]:
        """Add a token to every reply. Gives those that are finished."""
        finished = {}
        for slot, job in reversed(list(enumerate(self._jobs))):
            if reply := job.generation.extend(job.logits):
                finished[job.number] = reply
                # The slots in use must have no hole.
                last = self._jobs.pop()
                if last is not job:
                    self._jobs[slot] = last
                    self._network.copy(len(self._jobs), slot)
        if self._jobs:
            rows = self._network.advance([job.generation.tokens[-1] for job in self._jobs])
            for job, logits in zip(self._jobs, rows, strict=True):
                job.logits = logits
        return finished
