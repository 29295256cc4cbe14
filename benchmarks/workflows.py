"""The speed of the daily workflows, on a made-up project and with a scripted model.

    python benchmarks/workflows.py inactive|smallest|latency|concurrency|workers [--repeat N]

Each figure compares runs that alternate within this one command.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import environment, print_header, print_row

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support import machines  # noqa: E402
from support.scripted_server import ScriptedServer  # noqa: E402

PYTEST = (sys.executable, "-m", "pytest", "-q")
PER_MODULE = 20
FUNCTION = """
def fee_{n}(grams: int, express: bool = False) -> int:
    if grams < 0:
        raise ValueError("negative weight")
    if grams > {limit}:
        return 9 if express else 5
    return 2
"""
FULL_TEST = """
def test_fee_{n}():
    with pytest.raises(ValueError):
        fee_{n}(-1)
    assert fee_{n}({limit} + 1) == 5
    assert fee_{n}(1) == 2
"""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    """Of the process, and of the children that it waited for."""


def write_project(root: Path, functions: int, *, tested: bool) -> None:
    (root / "post").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "post/__init__.py").touch()
    (root / "pytest.ini").write_text("[pytest]\npythonpath = .\ntestpaths = tests\n")
    (root / ".gitignore").write_text("__pycache__\n")
    for first in range(0, functions, PER_MODULE):
        numbers = range(first, min(first + PER_MODULE, functions))
        source = "\n".join(FUNCTION.format(n=n, limit=100 + n) for n in numbers)
        (root / f"post/fees_{first}.py").write_text(source)
        if tested:
            imports = (
                f"import pytest\n\nfrom post.fees_{first} import {', '.join(f'fee_{n}' for n in numbers)}\n"
            )
            tests = "\n".join(FULL_TEST.format(n=n, limit=100 + n) for n in numbers)
            (root / f"tests/test_fees_{first}.py").write_text(f"{imports}\n{tests}")


def scripted_reply(targets: Sequence[str]) -> str:
    parts = []
    for module, _, name in (target.partition(":") for target in targets):
        parts.append(
            f"from {module} import {name}\n"
            f"def test_{name}_light():\n    assert {name}(1) == 2\n"
            f"def test_{name}_heavy():\n    assert {name}(90_000) == 5\n"
            f"def test_{name}_negative():\n    with pytest.raises(ValueError):\n        {name}(-1)\n"
        )
    return "```python\nimport pytest\n" + "\n".join(parts) + "```"


def served(server: ScriptedServer) -> list[str]:
    return ["--llmgen", "--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"]


def timed(command: Sequence[str], root: Path, expect: str) -> Timing:
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=root, env=environment(), capture_output=True, text=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or expect not in done.stdout:
        raise SystemExit(f"{' '.join(command)} did not give {expect!r}:\n{done.stdout}{done.stderr}")
    return Timing(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compare(runs: Mapping[str, Callable[[], Timing]], repeat: int) -> None:
    """The first is the baseline."""
    rounds = [{name: run() for name, run in runs.items()} for _ in range(repeat)]
    baseline = next(iter(runs))
    print_header("run", "seconds", "more", "ratio", "CPU seconds", "CPU ratio")
    for name in runs:
        pairs = [(each[name], each[baseline]) for each in rounds]
        figures = [
            (one.wall, one.wall - base.wall, one.wall / base.wall, one.cpu, one.cpu / base.cpu)
            for one, base in pairs
        ]
        print_row([name, *(f"{statistics.median(column):.3f}" for column in zip(*figures, strict=True))])


def forget(root: Path) -> None:
    for name in ("tests/generated", ".llmgen_cache"):
        shutil.rmtree(root / name, ignore_errors=True)


def inactive(root: Path, options: argparse.Namespace) -> None:
    """One test, so that start-up, where the plugin's cost lies, is the whole run."""
    write_project(root, 1, tested=True)
    timed(PYTEST, root, "1 passed")
    runs = {
        "-p no:llmgen": lambda: timed([*PYTEST, "-p", "no:llmgen"], root, "1 passed"),
        "installed, without --llmgen": lambda: timed(PYTEST, root, "1 passed"),
    }
    compare(runs, options.repeat or 30)


def smallest(root: Path, options: argparse.Namespace) -> None:
    """One function and no model, against plain pytest on the tests that come of it."""
    write_project(root, 1, tested=False)

    def generating() -> Timing:
        forget(root)
        return timed([*PYTEST, "--llmgen", "--llmgen-model=none"], root, "-> 100.0%")

    generating()
    runs = {
        "plain pytest": lambda: timed([*PYTEST, "-p", "no:llmgen"], root, "passed"),
        "generating": generating,
    }
    compare(runs, options.repeat or 5)


def latency(root: Path, options: argparse.Namespace) -> None:
    write_project(root, 1000, tested=True)
    git = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    for step in (("init",), ("add", "."), ("commit", "-m", "Begin")):
        subprocess.run([*git, *step], cwd=root, check=True, capture_output=True)
    module = root / "post/fees_500.py"
    committed = module.read_text()
    branch = "    if grams > 50_000:\n        return 5\n    if grams > 600:"
    edited = committed.replace("    if grams > 600:", branch)
    collect = [*PYTEST, "-p", "no:llmgen", "--collect-only"]
    timed(collect, root, "1000 tests")

    with ScriptedServer(lambda request: scripted_reply(request.targets)) as server:
        diff = [*PYTEST, *served(server), "--llmgen-diff=HEAD"]

        def afresh(source: str, command: Sequence[str], expect: str) -> Timing:
            forget(root)
            module.write_text(source)
            return timed(command, root, expect)

        runs = {
            "start-up and collection": lambda: afresh(committed, collect, "1000 tests"),
            "no change since the commit": lambda: afresh(committed, diff, "nothing to do"),
            "one changed function": lambda: afresh(edited, diff, "-> 100.0%"),
            "the same command again": lambda: timed(diff, root, "no new test"),
        }
        compare(runs, options.repeat or 5)


def concurrency(root: Path, options: argparse.Namespace) -> None:
    functions, delay, width = options.functions or 200, 2.0, options.concurrency
    write_project(root, functions, tested=False)
    arrivals: list[float] = []

    def reply(request: object) -> str:
        arrivals.append(time.perf_counter())
        return scripted_reply(request.targets)

    with ScriptedServer(reply, delay) as server:
        whole = timed([*PYTEST, *served(server), f"--llmgen-concurrency={width}"], root, "-> 100.0%")
    ideal, asking = -(-len(arrivals) // width) * delay, arrivals[-1] + delay - arrivals[0]
    print_header("requests", "most in flight", "ideal", "asking", "ratio", "whole command", "ratio", "CPU")
    figures = (ideal, asking, asking / ideal, whole.wall, whole.wall / ideal, whole.cpu)
    print_row([len(arrivals), server.most_in_flight, *(f"{figure:.2f}" for figure in figures)])


def workers(root: Path, options: argparse.Namespace) -> None:
    """Without a model, so that all the time is what workers can share: calls by signature, and exploring."""
    write_project(root, options.functions or 200, tested=False)
    checkouts = [shutil.copytree(root, root.with_name(f"checkout-{number}")) for number in (1, 2)]
    cores = sorted(os.sched_getaffinity(0))
    results = []

    def run(count: int, allowed: Sequence[int]) -> Timing:
        forget(root)
        command = machines.command(checkouts[:count], [*PYTEST, "--llmgen", "--llmgen-model=none"])
        timing = timed(["taskset", "-c", ",".join(map(str, allowed)), *command], root, "kept")
        results.append({file.name: file.read_bytes() for file in root.glob("tests/generated/*.*")})
        return timing

    runs = {
        "one process on one core": lambda: run(0, cores[:1]),
        "one process on two cores": lambda: run(0, cores[:2]),
        "two socket workers on two cores": lambda: run(2, cores[:2]),
    }
    compare(runs, options.repeat or 1)
    print(f"\n{len(results[0])} files; the same in every run: {all(each == results[0] for each in results)}")


def main() -> None:
    benchmarks = {
        function.__name__: function for function in (inactive, smallest, latency, concurrency, workers)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--repeat", type=int)
    parser.add_argument("--functions", type=int, help="for concurrency and workers")
    parser.add_argument("--concurrency", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="llmgen-benchmark-") as folder:
        benchmarks[options.benchmark](Path(folder, "project").resolve(), options)
    print(f"\nLoad average at the end: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
