"""Scores raw replies, kept tests and a subject's own tests, all by the same trials."""

import contextlib
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.records import Goal, Reply, Usage
from pytest_llmgen._core.settings import Allowances, Settings
from pytest_llmgen._python.prove.mutants import line_of
from pytest_llmgen._python.source.parsing import Unreadable, read_source
from pytest_llmgen._python.worker.project import Subject as Loaded
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch
from pytest_llmgen._study import raw
from pytest_llmgen._study.records import Exchange, Score, Scored
from pytest_llmgen._study.scoring_jobs import Imported, Module, Mutate, Ran, RunModule
from pytest_llmgen._study.sessions import Generated
from pytest_llmgen._study.subject import Subject

_LOST = Ran(executed=False, passed=False, reached=frozenset())


@contextlib.contextmanager
def scorer_for(subject: Subject, allow: Collection[str]) -> Iterator["Scorer"]:
    with subject.scratch_copy() as copy:
        launch = Launch(
            root=copy,
            cwd=copy,
            args=(),
            ini_file=None,
            sys_path=(*subject.import_roots(copy), str(copy), *sys.path),
            environment=dict(os.environ),
            out=copy / subject.out,
            allow=Allowances("network" in allow, "subprocess" in allow),
            seconds=Settings.trial_seconds,
            memory_mb=Settings.trial_memory_mb,
        )
        with contextlib.closing(Pool(launch, 1)) as pool:
            yield Scorer(subject, copy, pool)


class Scorer:
    def __init__(self, subject: Subject, copy: Path, pool: Pool) -> None:
        self.subject, self._pool = subject, pool
        index = subject.index
        modules = sorted({index.module_of(target.path) for target in subject.targets})
        broken = pool.probe_imports(modules)
        if len(broken) == len(modules):
            raise SettingsError(f"{subject.title} cannot be imported: {broken[modules[0]]}")
        self._loaded = Loaded(
            files=tuple((str(copy / path), path) for path in index.files),
            modules=tuple(module for module in modules if module not in broken),
            packages=frozenset(module.partition(".")[0] for module in index.modules),
            test_prefix="test_",
        )

    def reference(self) -> Scored:
        modules = []
        for file in self.subject.test_files:
            with contextlib.suppress(Unreadable):
                if raw.parses(code := read_source(self.subject.root / file)):
                    modules.append(Module(code, file.as_posix()))
        return Scored(self._score(modules))

    def raw(self, generated: Generated) -> Scored:
        first = raw.first_replies(generated.exchanges)
        replies = _replies(first)
        codes = list(filter(None, map(raw.code_of, replies)))
        return Scored(
            self._score([Module(code) for code in codes]),
            targets=len({target for exchange in generated.exchanges for target in exchange.targets}),
            targets_with_tests=len(
                {t for e in first if e.reply and raw.has_test(e.reply) for t in e.targets}
            ),
            replies=len(replies),
            replies_parsed=len(codes),
            replies_cut_off=sum(reply.cut_off for reply in replies),
            usage=sum((reply.usage for reply in replies), Usage()),
            seconds=sum(exchange.seconds for exchange in first),
        )

    def loop(self, generated: Generated) -> Scored:
        score, replies = (
            self._score([Module(code) for code in generated.files]),
            _replies(generated.exchanges),
        )
        return Scored(
            score,
            targets=len(self.subject.targets),
            targets_with_tests=sum(not t.goals.isdisjoint(score.reached) for t in self.subject.targets),
            replies=len(replies),
            replies_parsed=sum(raw.code_of(reply) is not None for reply in replies),
            replies_cut_off=sum(reply.cut_off for reply in replies),
            failed_requests=len(generated.exchanges) - len(replies),
            findings=generated.findings,
            usage=sum((reply.usage for reply in replies), Usage()),
            seconds=generated.seconds,
        )

    def _score(self, modules: Sequence[Module]) -> Score:
        runs: list[Ran] = []
        reached: set[Goal] = set()
        passing: set[Goal] = set()
        alive = list(self.subject.mutants)
        for module in modules:
            on_import, ran = self._run(module)
            runs += ran
            reached.update(on_import, *(run.reached for run in ran))
            lines = {goal for run in ran if run.passed for goal in run.reached}
            passing |= lines
            killed = self._kill(module, ran, [mutant for mutant in alive if line_of(mutant).goal in lines])
            alive = [mutant for mutant in alive if mutant not in killed]
        return Score(
            tests=len(runs),
            executed=sum(run.executed for run in runs),
            passed=sum(run.passed for run in runs),
            reached=tuple(sorted(reached & self.subject.goals)),
            reached_passing=tuple(sorted(passing & self.subject.goals)),
            mutants_killed=len(self.subject.mutants) - len(alive),
            code=tuple(module.code for module in modules),
        )

    def _run(self, module: Module) -> tuple[frozenset[Goal], list[Ran]]:
        """What importing it reaches, and its tests. One that ends its trial costs the others nothing."""
        runs: list[Ran] = []
        while True:
            results = self._pool.run(RunModule(self._loaded, module, len(runs))).results
            imported = results[0] if results else Imported(None, frozenset())
            assert isinstance(imported, Imported)
            if imported.tests is None or (module.path and not imported.tests):
                return imported.reached, runs or [_LOST] * len(raw.tests_in(module.code))
            runs += [result for result in results if isinstance(result, Ran)]
            if len(runs) < imported.tests:
                runs.append(_LOST)
            if len(runs) >= imported.tests:
                return imported.reached, runs

    def _kill(self, module: Module, runs: Sequence[Ran], mutants: Sequence[Goal]) -> set[Goal]:
        passing = tuple(number for number, run in enumerate(runs) if run.passed)
        killed: set[Goal] = set()
        while mutants:
            trial = self._pool.run(Mutate(self._loaded, frozenset(), tuple(mutants), module, passing))
            killed.update(mutant for mutant, died in zip(mutants, trial.results, strict=False) if died)
            mutants = mutants[max(1, len(trial.results) + (trial.fault is not None)) :]
        return killed


def _replies(exchanges: Sequence[Exchange]) -> list[Reply]:
    """In a fixed order, so that their costs add up to the same last digit."""
    ordered = sorted(exchanges, key=lambda exchange: exchange.targets)
    return [exchange.reply for exchange in ordered if exchange.reply]
