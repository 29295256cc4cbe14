"""One open project."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_llmgen._core.changes import Comparison
from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Goal
from pytest_llmgen._engine.verdicts import Judgement, Survivors
from pytest_llmgen._pytest.reading import JavaProject, PythonProject, Reading
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.prove.survivors import find_survivors
from pytest_llmgen._python.prove.verdicts import Judge
from pytest_llmgen._python.prove.warm import WarmProject
from pytest_llmgen._workspace.files import ProjectFiles, State, changed, editable, installed_packages
from pytest_llmgen._workspace.launcher import Job, Launcher, SuiteError
from pytest_llmgen._workspace.reaching import Reaching
from pytest_llmgen._workspace.readings import Readings, joined
from pytest_llmgen._workspace.selecting import changed_tests, is_java, named_tests
from pytest_llmgen._workspace.sessions import Compare, Failure, Generate, Read, Session

if TYPE_CHECKING:
    from pytest_llmgen._java.modules import Modules

_NO_MODEL = "--llmgen-model=none"
# What follows a name in that of a test within it: a class or function, a row, or a nested class in Java.
_WITHIN = ("::", "[", ".")
_RAN_TO_ITS_END = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


@dataclass(frozen=True)
class Tested:
    passed: int
    failures: tuple[Failure, ...]
    files_left_out: int
    """Test files that were green, and that no edit since can reach."""
    output: str


class Workspace:
    """Answers any number of questions, and never from stale code. Only `generate` changes a file."""

    def __init__(
        self,
        folder: Path,
        options: Sequence[str] = (),
        *,
        lasting: bool = True,
        progress: Callable[[str], None] = lambda stage: None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """`options` are pytest's and ours, as they would be typed in `folder`.

        One that is not `lasting` spends nothing on being quick the next time.
        A pytest run ends with `Cancelled` once `is_cancelled` says so.
        """
        folder = folder.resolve()  # as pytest sees it
        self._folder, self._options, self._progress = folder, tuple(options), progress
        self._launcher = Launcher(folder, self._options, forks=lasting, is_cancelled=is_cancelled)
        self._files = ProjectFiles(folder)
        self._packages = installed_packages()
        self._readings = Readings(folder)
        self._reaching = Reaching()
        self._warm: WarmProject | None = None
        self._warm_state: State = {}

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._readings.clear()
        self._reaching = Reaching()
        self._launcher.close()
        self._cool_down()

    @property
    def root(self) -> Path:
        """pytest's, once it has run."""
        return self._files.root

    def state(self) -> State:
        """The project's files as they are now."""
        if (packages := installed_packages()) != self._packages:
            self._packages = packages
            self.close()
        return self._files.look()

    def gaps(self, targets: Sequence[str] = (), diff: str | None = None) -> Reading:
        return self._read([*_selecting(targets, diff), _NO_MODEL, "--llmgen-mode=coverage"])[0]

    def requests(self, target: str, *, for_any_model: bool = False) -> Reading:
        """With the first request that each function of the target would get."""
        model = [_NO_MODEL, "--llmgen-mode=coverage"] if for_any_model else []
        return self._read([*_selecting([target], None), *model, "--llmgen-dry-run"], wants_requests=True)[0]

    def survivors(self, targets: Sequence[str] = (), diff: str | None = None) -> Survivors:
        ours = [*_selecting(targets, diff), _NO_MODEL, "--llmgen-mode=mutants"]
        reading, session = self._read(ours, builds_java=False)
        if reading.java:
            with self._modules(reading.java, "trying mutants") as modules:
                return modules.survivors()
        with self._workers(reading, session) as warm:
            self._progress("trying mutants")
            found = find_survivors(warm, reading.survey.targets, _python(reading).passed)
        if not (found.alive and found.unusable_tests):
            return found
        self._progress("running the tests that no mutant can be tried against")
        missed = self._missed_by(found.unusable_tests, reading, _selecting(targets, diff))
        alive = tuple(each for each in found.alive if line_of(each.id).goal in missed)
        undecided = tuple(each for each in found.alive if line_of(each.id).goal not in missed)
        return replace(found, alive=alive, undecided=found.undecided + undecided)

    def _missed_by(self, nodeids: Sequence[str], whole: Reading, selecting: Sequence[str]) -> set[Goal]:
        """What these tests do not run, unconfined and with the processes that they start."""
        others = {*_python(whole).passed, *whole.failed}.difference(nodeids)
        job = self._job(
            [*selecting, _NO_MODEL, "--llmgen-mode=coverage"],
            [_absolute(whole.root, each) for each in others],
        )
        # It is not kept among the readings, which do not follow single sets of parameters.
        return {goal for target in self._read_anew(job)[0].survey.targets for goal in target.goals}

    def prove(self, tests: Sequence[str] = (), diff: str | None = None) -> list[Judgement]:
        """`tests` are paths or node ids. With `diff`, only those that were added or changed."""
        chosen = named_tests(self._folder, tests)
        if diff is not None:
            changed = changed_tests(self._folder, diff)
            chosen = _common(chosen, changed) if tests else changed
            if not chosen:
                return []
        reading, session = self._read_the_rest(chosen)
        if reading.java:
            with self._modules(reading.java, "proving the tests") as modules:
                judgements = modules.prove(chosen)
        else:
            with self._workers(reading, session, varied=True) as warm:
                self._progress("proving the tests")
                judge = Judge(warm, reading.survey.targets, _python(reading).passed)
                judgements = judge.judge([name for name in chosen if not is_java(name)])
        for name in tests if diff is None else ():
            # A mistyped name must not look like a success.
            if not _common(
                [f"{reading.root}/{each.nodeid}" for each in judgements], named_tests(self._folder, [name])
            ):
                raise SettingsError(f"{name}: {'JUnit' if reading.java else 'pytest'} finds no test there")
        return judgements

    def changes(self, diff: str) -> Comparison:
        """The calls that give something else now than at the merge base with this git reference."""
        project = _python(self.gaps(diff=diff))
        self._progress(f"comparing with {diff}")
        return self._launcher.call(Compare(project, diff))[0]

    def generate(
        self,
        targets: Sequence[str] = (),
        diff: str | None = None,
        *,
        review: bool = False,
        at_terminal: bool = False,
    ) -> dict[str, Any]:
        """Writes tests as `pytest --llmgen` does, and returns its JSON report.

        With `at_terminal`, the run shows its output and can ask its questions. A `review` needs that.
        """
        ours = ["--llmgen", *_selecting(targets, diff), *(["--llmgen-review"] if review else [])]
        self.state()
        session, output = self._run(Generate((*self._options, *ours)), at_terminal=at_terminal)
        if session.report is None:
            raise SuiteError(output or "nothing was generated", session.exit_code or 1)
        return session.report

    def run_tests(self) -> Tested:
        """Those that have failed, and those that an edit since their last run can reach."""
        left_out = self._reaching.still_green(self.state())
        options = (*self._options, _NO_MODEL, "--maxfail=0", "--continue-on-collection-errors")
        session, output = self._run(Read(options, tuple(left_out)))
        if session.root is None or session.exit_code not in _RAN_TO_ITS_END:
            raise SuiteError(output, session.exit_code or 1)
        self._reaching.record(self._state_before(session), left_out, session)
        return Tested(session.passed, session.failures, len(left_out), output)

    def _read_the_rest(self, held_back: Sequence[str]) -> tuple[Reading, Session]:
        """Where the suite has only gained tests, only their files run."""
        ours = [_NO_MODEL, "--llmgen-mode=coverage"]
        found = self._readings.find(self._job(ours, held_back), self.state())
        earlier = found.session.reading if found else None
        if not (found and earlier and earlier.python):
            return self._read(ours, held_back, builds_java=False)
        if not found.grown:
            return earlier, found.session
        others = sorted(found.session.test_files - found.grown)
        # A dry run does not parse the source files in which nothing ran.
        added, session = self._read([*ours, "--llmgen-dry-run"], [*held_back, *others])
        return joined(earlier, added), session

    def _job(self, ours: Sequence[str], held_back: Sequence[str], **how: bool) -> Read:
        return Read(("--llmgen", *self._options, *ours), tuple(held_back), **how)

    def _read(
        self, ours: Sequence[str], held_back: Sequence[str] = (), **how: bool
    ) -> tuple[Reading, Session]:
        job = self._job(ours, held_back, **how)
        found = self._readings.find(job, self.state())
        if found and not found.grown:
            assert found.session.reading
            return found.session.reading, found.session
        self._progress("running your tests")
        reading, session = self._read_anew(job)
        # Only its build tool knows all that a Java project depends on.
        if not reading.java:
            self._readings.keep(job, self._state_before(session), session)
        return reading, session

    def _read_anew(self, job: Read) -> tuple[Reading, Session]:
        session, output = self._run(job)
        if session.reading is None:
            raise SuiteError(session.error or output, session.exit_code or 1)
        return session.reading, session

    def _run(self, job: Job[Session], *, at_terminal: bool = False) -> tuple[Session, str]:
        session, output = self._launcher.call(job, at_terminal=at_terminal)
        if session.root and not session.root.is_relative_to(self._files.root):
            self._files = ProjectFiles(session.root)
        self._files.overlook(session.written)
        return session, output

    def _state_before(self, session: Session) -> State:
        return self._files.follow(session.imported)

    @contextlib.contextmanager
    def _workers(self, reading: Reading, session: Session, *, varied: bool = False) -> Iterator[WarmProject]:
        project = _python(reading)
        # From before the reading, which says how workers start.
        paths = changed(self._warm_state, self._state_before(session))
        try:
            is_same_project = self._warm and self._warm.sources == project.sources
            only_tests = is_same_project and all(map(session.is_test_file, paths))
            if not (self._warm and only_tests and self._warm.forget(paths)):
                self._cool_down()
                self._progress("starting the trial workers")
                self._warm = WarmProject(project.index(), project.launch, project.sources, varied=varied)
            yield self._warm
            # The workers import every module of the source, and the suite may not.
            self._warm_state = self._files.follow(editable(self._warm.loaded().files, self.root))
        except BaseException:
            self._cool_down()
            raise

    @contextlib.contextmanager
    def _modules(self, project: JavaProject, stage: str) -> Iterator["Modules"]:
        from pytest_llmgen._java.modules import Modules  # it needs an extra

        self._progress(stage)
        with contextlib.closing(Modules(project.settings, project.environment)) as modules:
            yield modules

    def _cool_down(self) -> None:
        warm, self._warm = self._warm, None
        if warm:
            warm.close()


def _python(reading: Reading) -> PythonProject:
    if reading.python is None:
        raise SettingsError("changes of behaviour are found only in Python code, and the source is Java")
    return reading.python


def _absolute(root: Path, nodeid: str) -> str:
    path, separator, rest = nodeid.partition("::")
    return f"{root / path}{separator}{rest}"


def _selecting(targets: Sequence[str], diff: str | None) -> list[str]:
    return [
        *(f"--llmgen-target={target}" for target in targets),
        *([f"--llmgen-diff={diff}"] if diff else []),
    ]


def _common(some: Sequence[str], others: Sequence[str]) -> list[str]:
    """The tests that both name. Of a file and a test in it, that is the test."""
    pairs = ((one, other) for one in some for other in others)
    nested = (sorted(pair, key=len) for pair in pairs)
    inner = (
        long
        for short, long in nested
        if long == short or long.startswith(tuple(short + each for each in _WITHIN))
    )
    return list(dict.fromkeys(inner))
