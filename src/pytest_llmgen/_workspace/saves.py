"""File events. They only say when to look: what has changed is told from the files themselves."""

import os
import queue
import threading
from pathlib import Path

import watchfiles

from pytest_llmgen._workspace.files import is_ignored

# An editor saves in several steps, and git writes many files. A pause this long ends such a burst.
_QUIET_MS, _LONGEST_BURST_MS = 20, 1000
# No event comes from code outside the project, from a linked worktree's commits, or from some mounts.
_LOOK_ANYWAY_MS = 3000
_SECONDS_WITHOUT_EVENTS = 0.5


class Saves:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._events: queue.SimpleQueue[set[str]] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="llmgen-saves")
        self._thread.start()

    def take(self) -> set[str] | None:
        """The paths of the events since the last call. None if there is no reason to look."""
        batches = [self._events.get() for _ in range(self._events.qsize())]
        return set().union(*batches) if batches else None

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _listen(self) -> None:
        try:
            for events in watchfiles.watch(
                self.root,
                watch_filter=self._matters,
                step=_QUIET_MS,
                debounce=_LONGEST_BURST_MS,
                rust_timeout=_LOOK_ANYWAY_MS,
                yield_on_timeout=True,
                stop_event=self._stop,
                ignore_permission_denied=True,
            ):
                self._events.put({path for _, path in events})
        except (OSError, RuntimeError):  # such as the system's limit on watched folders
            while not self._stop.wait(_SECONDS_WITHOUT_EVENTS):
                self._events.put(set())

    def _matters(self, _: watchfiles.Change, path: str) -> bool:
        """git writes a file named HEAD for each commit and checkout."""
        relative = Path(os.path.relpath(path, self.root))
        return relative.name == "HEAD" or not is_ignored(relative)
