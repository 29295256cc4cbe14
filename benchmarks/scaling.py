"""How a run on xdist's workers grows with the number of targets. No model is used, so all of it is ours."""

import argparse
import os
import tempfile
from pathlib import Path

from harness import Session, environment, generate, print_header, print_row

FUNCTIONS_IN_A_MODULE = 10
FUNCTION = """
def fee_{n}(days: int, member: bool = False) -> int:
    if days < 0:
        raise ValueError("days must not be negative")
    if member and days > {limit}:
        return {limit}
    return days * 2 + {n}
"""


def measure(size: int, workers: int) -> Session:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "tests").mkdir()
        (project / "fees").mkdir()
        (project / "fees/__init__.py").touch()
        for start in range(0, size, FUNCTIONS_IN_A_MODULE):
            numbers = range(start, start + FUNCTIONS_IN_A_MODULE)
            code = "\n".join(FUNCTION.format(n=n, limit=30 + n) for n in numbers)
            (project / f"fees/part_{start}.py").write_text(code)
        flags = ["--llmgen-model=none", f"--numprocesses={workers}"]
        return generate(project, flags, environment(), weigh_all=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=200, help="the larger run has ten times as many")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print_header("targets", "seconds", "CPU seconds", "the controller's", "its MB", "its share", "coverage")
    rows = []
    for size in (options.functions, 10 * options.functions):
        run = measure(size, options.workers)
        rows.append((run.seconds, run.cpu, run.own_cpu, run.own_megabytes))
        share, coverage = f"{run.own_cpu / run.cpu:.1%}", run.report["coverage"]["after"]
        print_row([size, *(f"{figure:.1f}" for figure in rows[-1]), share, coverage])
    print_row(["ratio", *(f"{large / small:.1f}" for small, large in zip(*rows, strict=True)), "", ""])
    print(f"\nLoad average at the end: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
