"""Generate tests for PyPI packages, starting from none, and have an independent judge score them.

SUBJECTS is a TOML file like subjects.toml, with a table for each package.
Arguments after `--` go to pytest.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from harness import environment, generate, make_rootdir, print_header, print_row, serving


def fresh_project(work: Path, name: str, subject: dict[str, Any], label: str) -> tuple[Path, Path]:
    """A project that holds only the package, and the folder of what the package needs."""
    release, needs = work / "releases" / name, work / "needs" / name
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target"]
    if not release.exists():
        subprocess.run([*install, release, "--no-deps", subject["release"]], check=True)
    if subject.get("needs") and not needs.exists():
        subprocess.run([*install, needs, *subject["needs"]], check=True)
    project = work / label / name
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(release / name, project / name, ignore=shutil.ignore_patterns("tests", "__pycache__"))
    # Some packages read their own version on import.
    for metadata in release.glob("*.dist-info"):
        shutil.copytree(metadata, project / metadata.name)
    (project / "tests").mkdir()
    return make_rootdir(project), needs


def measure(name: str, subject: dict[str, Any], options: argparse.Namespace, flags: list[str]) -> None:
    project, needs = fresh_project(options.work.resolve(), name, subject, options.label)
    sources = [f"{name}/{module}.py" for module in options.module or subject["modules"]]
    flags = [*(f"--llmgen-source={source}" for source in sources), *flags]
    variables = environment([needs, *[Path(__file__).resolve().parent] * ("-pmending" in flags)])
    with contextlib.ExitStack() as stack:
        if options.replies:
            arguments = [options.replies / f"{name}.jsonl", *["--insist"] * options.insist]
            url = stack.enter_context(serving(options.replay_server, *arguments))
            flags += ["--llmgen-model=openai/recorded", f"--llmgen-api-base={url}"]
        session = generate(project, flags, variables)
    usage, effort = session.report["usage"], session.report["effort"]
    score = {"coverage": session.report["coverage"]["after"], "mutation": "", "tests": 0, "passing": 0}
    if options.judge:
        # The judge sets its own import path, which has the project's root on it.
        if needs.exists():
            shutil.copytree(needs, project, dirs_exist_ok=True)
        judge = [sys.executable, options.judge, project, *sources, f"--mutants={options.mutants}"]
        score = json.loads(subprocess.run(judge, check=True, stdout=subprocess.PIPE).stdout)
    print_row(
        [
            name,
            f"{score['coverage']} / {score['mutation']}",
            score["tests"] - score["passing"] if options.judge else "",
            sum(len(file.read_bytes().splitlines()) for file in (project / "tests").rglob("*.py")),
            len(session.report["findings"]),
            usage["requests"],
            f"{usage['prompt_tokens']:,}",
            f"{60 * effort['mutant_runs'] / (effort['mutant_seconds'] or 1):,.0f}",
            f"{session.seconds:.0f}",
            f"{session.cpu:.0f}",
            f"{session.own_megabytes:.0f} / {session.all_megabytes:.0f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", metavar="SUBJECTS", type=Path)
    parser.add_argument("--only", action="append", metavar="NAME", help="only this subject; repeatable")
    parser.add_argument("--module", action="append", help="in place of the subject's modules; repeatable")
    parser.add_argument("--replies", type=Path, help="a folder with NAME.jsonl of recorded replies")
    parser.add_argument(
        "--replay-server", type=Path, default=Path(__file__).with_name("replay.py"), help="serves them"
    )
    parser.add_argument("--insist", action="store_true", help="blame the code in every dispute, not the test")
    parser.add_argument("--judge", type=Path, help="a script that scores a project, such as judge.py")
    parser.add_argument("--mutants", type=int, default=100)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="where projects are left")
    parser.add_argument("--label", default="default", help="this run's subfolder there")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    print_header(
        "subject",
        "coverage / mutation",
        "failing",
        "lines of tests",
        "findings",
        "requests",
        "prompt tokens",
        "mutants a minute",
        "seconds",
        "CPU seconds",
        "MB: pytest / all",
    )
    for name, subject in tomllib.loads(options.subjects.read_text("utf-8-sig")).items():
        if name in (options.only or [name]):
            measure(name, subject, options, sys.argv[split + 1 :])


if __name__ == "__main__":
    main()
