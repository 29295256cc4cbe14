"""How a run's time grows with the number of targets. No model is used, so all of it is ours."""

import resource
import tempfile
from pathlib import Path

from harness import environment, generate, print_header, print_row

SIZES = (20, 200)
FUNCTIONS_IN_A_MODULE = 10
FUNCTION = """
def fee_{n}(days: int, member: bool = False) -> int:
    if days < 0:
        raise ValueError("days must not be negative")
    if member and days > {limit}:
        return {limit}
    return days * 2 + {n}
"""


def measure(size: int) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the coverage reached."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "tests").mkdir()
        (project / "fees").mkdir()
        (project / "fees/__init__.py").touch()
        for start in range(0, size, FUNCTIONS_IN_A_MODULE):
            numbers = range(start, start + FUNCTIONS_IN_A_MODULE)
            code = "\n".join(FUNCTION.format(n=n, limit=30 + n) for n in numbers)
            (project / f"fees/part_{start}.py").write_text(code)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        session = generate(project, ["--llmgen-model=none"], environment())
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return session.seconds, cpu, session.report["coverage"]["after"]


def main() -> None:
    print_header("targets", "seconds", "CPU seconds", "coverage")
    results = [measure(size) for size in SIZES]
    for size, (seconds, cpu, coverage) in zip(SIZES, results, strict=True):
        print_row([size, f"{seconds:.1f}", f"{cpu:.1f}", coverage])
    small, large = results
    print_row(["ratio", f"{large[0] / small[0]:.1f}", f"{large[1] / small[1]:.1f}", ""])


if __name__ == "__main__":
    main()
