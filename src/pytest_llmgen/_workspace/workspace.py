"""One open project."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._pytest.reading import Reading
from pytest_llmgen._python.prove.survivors import Survivors, find_survivors
from pytest_llmgen._python.prove.verdicts import Judge, Judgement
from pytest_llmgen._python.prove.warm import WarmProject
from pytest_llmgen._python.source.importability import on_path
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._workspace.selecting import changed_tests, named_tests
from pytest_llmgen._workspace.stamps import Stamp, drop_stale_bytecode, stamp_of
from pytest_llmgen._workspace.suite import read_suite

_NO_MODEL = "--llmgen-model=none"


class Workspace:
    """Answers any number of questions, and never from stale code. It changes no file of the project."""

    def __init__(self, folder: Path, options: Sequence[str] = ()) -> None:
        """`options` are pytest's and ours, as they would be typed in `folder`."""
        self._folder, self._options = folder, tuple(options)
        self._root = folder
        self._stamp: Stamp | None = None
        self._readings: dict[tuple[object, ...], Reading] = {}
        self._warm: WarmProject | None = None

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._readings.clear()
        if self._warm:
            self._warm.close()
            self._warm = None

    def gaps(self, targets: Sequence[str] = (), diff: str | None = None) -> Reading:
        return self._read([*_selecting(targets, diff), _NO_MODEL, "--llmgen-mode=coverage"])

    def requests(self, target: str) -> Reading:
        """With the first request that each function of the target would get."""
        return self._read([*_selecting([target], None), "--llmgen-dry-run"], wants_requests=True)

    def survivors(self, targets: Sequence[str] = (), diff: str | None = None) -> Survivors:
        reading = self._read([*_selecting(targets, diff), _NO_MODEL, "--llmgen-mode=mutants"])
        warm = self._warm_up(reading)
        assert reading.python
        return find_survivors(warm, reading.survey.targets, reading.python.passed)

    def prove(self, tests: Sequence[str] = (), diff: str | None = None) -> list[Judgement]:
        """`tests` are paths or node ids. With `diff`, only those that were added or changed."""
        chosen = named_tests(self._folder, tests)
        if diff is not None:
            changed = changed_tests(self._folder, diff)
            chosen = _common(chosen, changed) if tests else changed
            if not chosen:
                return []
        reading = self._read([_NO_MODEL, "--llmgen-mode=coverage"], held_back=chosen)
        warm = self._warm_up(reading)
        assert reading.python
        judgements = Judge(warm, reading.survey.targets, reading.python.passed).judge(chosen)
        for name in tests if diff is None else ():
            # A mistyped name must not look like a success.
            if not _common(
                [f"{reading.root}/{each.nodeid}" for each in judgements], named_tests(self._folder, [name])
            ):
                raise SettingsError(f"{name}: pytest finds no test there")
        return judgements

    def _read(
        self, ours: Sequence[str], held_back: Sequence[str] = (), *, wants_requests: bool = False
    ) -> Reading:
        stamp = stamp_of(self._root)
        if stamp != self._stamp:
            self.close()
            drop_stale_bytecode(self._stamp or frozenset(), stamp)
        key = (*ours, None, *held_back)
        if key not in self._readings:
            options = [*self._options, *ours]
            self._readings[key] = read_suite(self._folder, options, held_back, wants_requests=wants_requests)
        # The stamp is from before the run, so that an edit during it counts.
        root = self._readings[key].root
        self._root, self._stamp = root, stamp if root == self._root else None
        return self._readings[key]

    def _warm_up(self, reading: Reading) -> WarmProject:
        if (project := reading.python) is None:
            raise SettingsError("this command is for Python tests; for Java, run `pytest --llmgen`")
        if self._warm is None or self._warm.sources != project.sources:
            if self._warm:
                self._warm.close()
            with on_path(project.sys_path):
                index = SourceIndex(reading.root, project.sources, project.omit, [project.cache])
            self._warm = WarmProject(index, project.launch, project.sources)
        return self._warm


def _selecting(targets: Sequence[str], diff: str | None) -> list[str]:
    return [
        *(f"--llmgen-target={target}" for target in targets),
        *([f"--llmgen-diff={diff}"] if diff else []),
    ]


def _common(some: Sequence[str], others: Sequence[str]) -> list[str]:
    """The tests that both name. Of a file and a test in it, that is the test."""
    pairs = ((one, other) for one in some for other in others)
    nested = (sorted(pair, key=len) for pair in pairs)
    inner = (long for short, long in nested if long == short or long.startswith((f"{short}::", f"{short}[")))
    return list(dict.fromkeys(inner))
