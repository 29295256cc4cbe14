"""How the coordinator, a worker and its trial keep track of each other.

Requests and replies travel through pipes. A trial appends its results to a file, so that they
survive its death, and shows that it is alive through a few bytes of shared memory.
"""

import mmap
import pickle
import struct
import time
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from pytest_llmgen._core.records import Rejected
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._sandbox.protocol import Launch

POLL_SECONDS = 0.05
RESULTS_FILE = "results"
_BEAT = struct.Struct("Qd")


@dataclass(frozen=True)
class Assignment:
    """The first message to a worker."""

    launch: Launch
    folder: Path
    variation: int
    private: PrivateFiles


@dataclass(frozen=True)
class Order:
    """Each later message to a worker."""

    job: bytes
    """Pickled apart, since loading it imports modules."""
    for_spare: bool


@dataclass(frozen=True)
class Reply:
    """A worker's answer to a job."""

    error: str | None = None
    """The traceback of `prepare`."""
    exit_code: int | None = None
    """Of a forked trial that died."""
    hung: bool = False
    spent: bool = False
    """The worker is no longer fit for another job."""
    has_spare: bool = False


@dataclass(frozen=True)
class End:
    """The last record of a trial that lived to write it."""

    fault: Rejected | None = None
    error: str | None = None
    """The traceback of the job's own code."""


def encode_record(record: object) -> bytes:
    data = pickle.dumps(record, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(8) + data


def decode_records(data: bytes) -> list[object]:
    """A record that was cut short is left out."""
    records = []
    start = 0
    while (end := start + 8 + int.from_bytes(data[start : start + 8])) <= len(data):
        records.append(pickle.loads(data[start + 8 : end]))
        start = end
    return records


class Stage(IntEnum):
    PREPARING = 0
    FORKED = 1
    IN_PLACE = 2


class Pulse:
    """One process promises its next sign of life; another sees whether the promise is kept."""

    def __init__(self, folder: Path) -> None:
        with (folder / "pulse").open("a+b", buffering=0) as file:
            # Real bytes: on a full disk, storing into a mapped hole would kill the process with SIGBUS.
            file.write(bytes(_BEAT.size + 1 - file.tell()))
            self._memory = mmap.mmap(file.fileno(), 0)
        self._count = 0
        self.watch()

    @property
    def stage(self) -> Stage:
        return Stage(self._memory[-1])

    @stage.setter
    def stage(self, stage: Stage) -> None:
        self._memory[-1] = stage

    def promise(self, seconds: float) -> None:
        self._count += 1
        # Not `pack_into`, which clears the bytes first: a watcher could see a promise of no time at all.
        self._memory[: _BEAT.size] = _BEAT.pack(self._count, seconds)

    def watch(self) -> None:
        self._seen = _BEAT.unpack_from(self._memory)
        self._seen_at = time.monotonic()

    def is_overdue(self, margin: float = 0.0) -> bool:
        if _BEAT.unpack_from(self._memory) != self._seen:
            self.watch()
            return False
        return bool(time.monotonic() - self._seen_at > self._seen[1] + margin)

    def close(self) -> None:
        self._memory.close()
