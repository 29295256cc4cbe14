"""An xdist worker's side of generating. `executor.py` is the other."""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Language
from pytest_llmgen._engine.work import Draft, Work
from pytest_llmgen._pytest.python_source import PythonSource
from pytest_llmgen._pytest.start import Start
from pytest_llmgen._pytest.xdist.executor import HURRY, SLOTS, Assignment
from pytest_llmgen._python.source.records import Suite


def help_controller(channel: Any, start: Start) -> None:
    """Until the controller closes the channel."""
    with contextlib.suppress(EOFError, KeyboardInterrupt), _resigning(channel):
        assignment: Assignment = pickle.loads(channel.receive())
        settings, suite = _moved(assignment, start.config.rootpath)
        back = partial(_below, settings.root, assignment.settings.root)
        with contextlib.chdir(start.config.invocation_params.dir):
            source = PythonSource(start, settings)
            if source.digest() != assignment.digest:
                raise LlmgenError("its source, folder, Python or pytest-llmgen is not the controller's")
            # As with xdist itself, a worker stands for one core.
            language = source.language(suite, 1)
            with ThreadPoolExecutor(SLOTS, "llmgen-help") as threads, contextlib.closing(language):
                language.prepare(assignment.targets)
                channel.send(("ready", 0, None))
                for number, work in map(pickle.loads, channel):
                    if (number, work) == HURRY:
                        language.hurry()
                    else:
                        threads.submit(_solve, channel, language, number, work, back)


def _solve(
    channel: Any, language: Language, number: int, work: Work[object], back: Callable[[Path], Path]
) -> None:
    """`back` gives the controller's path for one of this checkout."""
    with _resigning(channel):
        result = work.solve(language)
        if isinstance(result, Draft):
            files = {back(path): content for path, content in result.rendering.files.items()}
            bases = {back(path): digest for path, digest in result.bases.items()}
            result = Draft(replace(result.rendering, files=files), bases, result.failures)
        channel.send(("done", number, pickle.dumps(result)))


@contextlib.contextmanager
def _resigning(channel: Any) -> Iterator[None]:
    """Whatever goes wrong here, the work is done elsewhere. A fault of ours then shows there."""
    try:
        yield
    except Exception as error:
        why = str(error) if isinstance(error, LlmgenError) else f"{type(error).__name__}: {error}"
        with contextlib.suppress(OSError):
            channel.send(("gone", 0, " ".join(why.split())))


def _moved(assignment: Assignment, root: Path) -> tuple[Settings, Suite]:
    """With the paths of this worker's own checkout."""
    settings, suite = assignment.settings, assignment.suite
    here = partial(_below, settings.root, root)
    return (
        replace(
            settings,
            root=root,
            sources=tuple(map(here, settings.sources)),
            out=here(settings.out),
            cache=here(settings.cache),
            allow=replace(settings.allow, write=tuple(map(here, settings.allow.write))),
        ),
        replace(
            suite,
            test_files=tuple(map(here, suite.test_files)),
            fixtures=tuple(replace(fixture, path=here(fixture.path)) for fixture in suite.fixtures),
        ),
    )


def _below(old: Path, new: Path, path: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path
