"""Add tests to real projects, then run each whole suite in random orders without the plugin.

Arguments after `--` go to pytest, as in `-- --llmgen-model=none`.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from harness import environment, generate, print_header, print_row, unpack_sdist

PIP = [sys.executable, "-m", "pip", "--quiet"]


def unpacked(work: Path, name: str, project: dict[str, Any], label: str) -> tuple[Path, list[Path]]:
    """A fresh copy of the sdist, and the folders to import from."""
    root, needs = unpack_sdist(work, project["release"], work / label / name), work / "needs" / name
    if project.get("needs") and not needs.exists():
        subprocess.run([*PIP, "install", "--target", needs, *project["needs"]], check=True)
    return root, [root / project.get("import_from", "."), needs]


def failing(root: Path, paths: list[Path], flags: list[str], seed: int) -> set[str]:
    command = [sys.executable, "-m", "pytest", "-q", "-rfE", "--tb=no", "-p", "no:llmgen", *flags]
    command.append(f"--randomly-seed={seed}")
    done = subprocess.run(
        command, cwd=root, env=environment(paths), capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    return set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE))


def measure(name: str, project: dict[str, Any], options: argparse.Namespace, ours: list[str]) -> None:
    work, flags = options.work.resolve(), project.get("flags", [])
    root, paths = unpacked(work, name, project, options.label)
    ours = [f"--llmgen-source={project['source']}", *ours]
    ours += [f"--llmgen-target={project['part']}"] if options.part else []
    session = generate(root, [*flags, *ours], environment(paths))
    report = session.report
    written = {test["nodeid"].partition("::")[0] for test in report["tests"]}
    shuffler = work / "needs/pytest-randomly"
    if not shuffler.exists():
        subprocess.run([*PIP, "install", "--no-deps", "--target", shuffler, "pytest-randomly"], check=True)
    green, ours_to_blame = 0, 0
    for seed in range(options.orders):
        failures = failing(root, [*paths, shuffler], flags, seed)
        green += not failures
        if failures:
            without = [*flags, *(f"--ignore={file}" for file in written)]
            ours_to_blame += bool(failures - failing(root, [*paths, shuffler], without, seed))
    usage, coverage = report["usage"], report["coverage"]
    print_row(
        [
            project["release"].replace("==", " "),
            project["kind"],
            f"{coverage['before']:.1f}",
            f"{coverage['after']:.1f}",
            len(report["tests"]),
            len(report["findings"]),
            f"{usage['prompt_tokens'] + usage['completion_tokens']:,}",
            f"{session.seconds:.0f}",
            f"{green} of {options.orders}",
            ours_to_blame,
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--only", action="append", metavar="NAME", help="only this project; repeatable")
    parser.add_argument("--part", action="store_true", help="only each project's `part`")
    parser.add_argument("--orders", type=int, default=10, help="random orders to run the suite in")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="where projects are left")
    parser.add_argument("--label", default="projects", help="this run's subfolder there")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    columns = ("project", "kind", "before", "after", "tests", "findings", "tokens", "seconds")
    print_header(*columns, "green in random order", "red only with the new tests")
    for name, project in tomllib.loads(options.projects.read_text("utf-8-sig")).items():
        if name in (options.only or [name]):
            measure(name, project, options, sys.argv[split + 1 :])


if __name__ == "__main__":
    main()
