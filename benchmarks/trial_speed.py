"""Compare trying a candidate in a warm worker with a cold `coverage run -m pytest`, and count mutants.

Both sides try the same candidates, one at a time, with no other pytest plugin. The candidates are the calls
that the package's type hints suggest. Warming the worker is counted.
"""

import argparse
import contextlib
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from harness import environment, print_header, print_row
from subjects import fresh_project

from pytest_llmgen._core.records import Effort
from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._python.explore.seeds.signature import calls_by_signature
from pytest_llmgen._python.prove.mutants import line_of, mutants_of
from pytest_llmgen._python.prove.trials import Proof, Trials
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._sandbox.pool import Pool
from pytest_llmgen._sandbox.protocol import Launch


@dataclass
class Spent:
    wall: float = 0.0
    cpu: float = 0.0


def cpu_seconds():
    """Of this process and all that it has started, ended or not."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    total = 0.0
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextlib.contextmanager
def timed():
    spent, wall, cpu = Spent(), time.perf_counter(), cpu_seconds()
    yield spent
    spent.wall, spent.cpu = time.perf_counter() - wall, cpu_seconds() - cpu


def cold(project, name, case, variables):
    (project / "tests/test_candidate.py").write_text(case.source, encoding="utf-8")
    command = [sys.executable, "-m", "coverage", "run", "--branch", f"--source={name}", "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", default="string_utils")
    parser.add_argument("--release", default="python-string-utils==1.0.0")
    parser.add_argument("--candidates", type=int, default=500, help="they repeat if there are fewer")
    parser.add_argument("--cold", type=int, default=10, help="how many of them also get a cold run")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    options = parser.parse_args()
    name = options.package
    project, _ = fresh_project(options.work.resolve(), name, {"release": options.release}, "trial-speed")
    variables = environment([project]) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    index = SourceIndex(project, [project / name])
    mender = Mender(index, Suite(), allow_private=False)
    candidates = [
        (function, case)
        for function in index.functions.values()
        if not function.private and function.kind != "nested"
        for case in mender.mend(calls_by_signature(index, function, works=lambda _: True), function).cases
    ]
    cases = [candidates[number % len(candidates)][1] for number in range(options.candidates)]

    cold(project, name, cases[0], variables)  # writes the bytecode
    with timed() as colds:
        for number in range(options.cold):
            cold(project, name, candidates[number * len(candidates) // options.cold][1], variables)

    launch = Launch(
        root=project,
        cwd=project,
        args=(),
        ini_file=project / "setup.cfg",
        sys_path=(str(project), *sys.path),
        environment=variables,
        out=project / "tests/generated",
        allow=Allowances(),
        seconds=5,
        memory_mb=2048,
    )
    with contextlib.closing(Pool(launch, 1)) as pool:
        trials = Trials(pool, index, sorted(index.modules), "test_", mender.oldest_python)
        with timed() as warms:
            seen = [trials.observe(case) for case in cases]
        effort = Effort()
        with timed() as mutating:
            for (function, case), observed in zip(candidates, seen, strict=False):
                mutants = [mutant.id for mutant in mutants_of(index.node(function), function.path)]
                reached = [mutant for mutant in mutants if line_of(mutant).goal in observed.reached]
                if isinstance(proof := trials.prove(case, reached, observed.reached), Proof):
                    effort += proof.effort

    reaching = sum(bool(each.reached) for each in seen)
    print(f"{len(candidates)} different candidates; {reaching} of {len(cases)} trials reached the package")
    print_header(
        "by", "cold, a second", "warm, a second", "ratio", f"mutants a minute ({effort.mutant_runs:,} run)"
    )
    for clock in ("wall", "cpu"):
        slow, fast = options.cold / getattr(colds, clock), len(cases) / getattr(warms, clock)
        mutants = 60 * effort.mutant_runs / getattr(mutating, clock)
        print_row([f"{clock} time", f"{slow:.2f}", f"{fast:.1f}", f"{fast / slow:.1f}", f"{mutants:,.0f}"])
    alone = 60 * effort.mutant_runs / effort.mutant_seconds
    print(f"Without the fork and the proving runs of each test: {alone:,.0f} mutants a minute of wall time")


if __name__ == "__main__":
    main()
