"""What --llmgen-diff shows with no model: for seeded changes, for refactorings, and between real releases."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import environment, print_header, print_row, unpack_sdist

DATA = Path(__file__).with_suffix("")
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "addopts="]
# These are installed for this project's own tests. The libraries do not use them, and would start slower.
UNUSED_PLUGINS = (
    "anyio",
    "asyncio",
    "django",
    "hypothesispytest",
    "pytest_mock",
    "pytest_cov",
    "timeout",
    "xdist",
)
PYTEST += [f"-pno:{name}" for name in UNUSED_PLUGINS]
COMPARE = [
    "--llmgen",
    "--llmgen-model=none",
    "--llmgen-diff=HEAD",
    "--llmgen-dry-run",
    "--llmgen-fail-on-changes",
]


class Checkout:
    """A release from its sdist, committed to a new repository."""

    def __init__(self, work: Path, library: dict[str, Any], release: str) -> None:
        self.library, self.root = library, unpacked(work, release)
        self._variables = environment([self.root / library.get("import_from", ".")])
        self._flags = library.get("flags", [])
        (self.root / ".gitignore").write_text("__pycache__\n.llmgen_cache\nreport.json\n")
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "--message=The release"]):
            self.git(*command)

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)

    def edit(self, edit: dict[str, Any]) -> None:
        """Replaces the first `old` from `line` on, or with `everywhere`, each."""
        file = self.root / self.library["source"] / edit["file"]
        lines = file.read_text("utf-8").splitlines(keepends=True)
        start = edit.get("line", 1) - 1
        before, rest = "".join(lines[:start]), "".join(lines[start:])
        if edit["old"] not in rest:
            raise SystemExit(f"{file} lacks {edit['old']!r}")
        count = -1 if edit.get("everywhere") else 1
        file.write_text(before + rest.replace(edit["old"], edit["new"], count), "utf-8")

    def run(self, command: Sequence[str]) -> tuple[str, float]:
        began = time.perf_counter()
        done = subprocess.run(command, cwd=self.root, env=self._variables, capture_output=True, text=True)
        return done.stdout + done.stderr, time.perf_counter() - began

    def value_of(self, witness: str) -> str:
        """Its value, or the last line of its traceback."""
        output, _ = self.run(
            [sys.executable, "-B", "-c", f"{self.library['imports']}\nprint(repr({witness}))"]
        )
        return output.strip().rpartition("\n")[2]

    def collection_seconds(self) -> float:
        return min(self.run([*PYTEST, *self._flags, "--collect-only"])[1] for _ in range(2))

    def compare(self) -> tuple[dict[str, Any], bool, float]:
        """The report, whether a test of the library's failed, and the seconds of the whole pytest run."""
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        ours = [*COMPARE, f"--llmgen-source={self.library['source']}", f"--llmgen-report={report}"]
        output, seconds = self.run([*PYTEST, *self._flags, *ours])
        if not report.exists():
            raise SystemExit(output)
        return json.loads(report.read_bytes()), re.search(r"\d+ failed", output) is not None, seconds


def unpacked(work: Path, release: str) -> Path:
    return unpack_sdist(work, release, work / "changes" / release.replace("==", "-"))


def sentence(change: dict[str, str]) -> str:
    return f"{change['call']}: {change['before']} -> {change['after']}"


def seeded(work: Path, library: dict[str, Any], numbers: Sequence[int] | None) -> list[object]:
    """Each change by itself. One counts only if its witness differs and the library's tests still pass."""
    checkout = Checkout(work, library, library["release"])
    start_up = checkout.collection_seconds()
    shown, times = 0, []
    for number, edit in enumerate(library["changes"], 1):
        if numbers and number not in numbers:
            continue
        before = checkout.value_of(edit["witness"])
        # Bytecode is trusted if its source has the same size and the same second.
        for cache in list((checkout.root / library["source"]).rglob("__pycache__")):
            shutil.rmtree(cache)
        checkout.edit(edit)
        differs = checkout.value_of(edit["witness"]) != before
        report, is_noticed, seconds = checkout.compare()
        checkout.git("checkout", "--", ".")
        found = "; ".join(map(sentence, report["changes"])) or "MISSED"
        if is_noticed or not differs:
            found = "NOT COUNTED: " + ("a test fails" if is_noticed else "its witness does not differ")
        else:
            shown += bool(report["changes"])
            times.append(seconds / start_up)
        print(f"{library['release']} {number} ({seconds:.1f} s): {found}", file=sys.stderr, flush=True)
    ratios = f"{statistics.median(times):.1f}, at most {max(times):.1f}" if times else "-"
    return [f"{shown} of {len(times)}", f"{start_up:.2f}", ratios]


def refactored(work: Path, library: dict[str, Any]) -> list[object]:
    """All in one diff."""
    checkout = Checkout(work, library, library["release"])
    for refactoring in library["refactorings"]:
        for edit in refactoring["edits"]:
            checkout.edit(edit)
    report, is_noticed, _ = checkout.compare()
    if is_noticed:
        raise SystemExit(f"a refactoring of {library['release']} fails its tests")
    for line in (*map(sentence, report["changes"]), *report["compared"]):
        print(line, file=sys.stderr)
    inputs = [each["inputs"] for each in report["compared"]]
    reached = f"{sum(map(bool, inputs))} of {len(inputs)}"
    return [len(library["refactorings"]), len(report["changes"]), reached, f"{sum(inputs):,}"]


def between_releases(work: Path, library: dict[str, Any]) -> None:
    old, new = library["releases"]
    checkout, newer = Checkout(work, library, old), unpacked(work, new)
    checkout.git("rm", "-r", "--quiet", "--", ".", ":!.gitignore")
    shutil.copytree(newer, checkout.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".gitignore"))
    report, _, seconds = checkout.compare()
    if report["error"]:
        raise SystemExit(report["error"])
    reached = sum(bool(each["inputs"]) for each in report["compared"])
    print(f"\n{old} to {new}: {reached} of {len(report['compared'])} functions compared in {seconds:.0f} s")
    for change in report["changes"]:
        print(f"- {change['target']}, {change['verdict']}: {sentence(change)}")
    for line in (
        *report["interface_changes"],
        *filter(None, (each["problem"] for each in report["compared"])),
    ):
        print(f"- {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["seeded", "refactorings", "releases"])
    parser.add_argument("--only", action="append", metavar="NAME", help="only this library; repeatable")
    parser.add_argument("--numbers", type=int, nargs="+", help="only these of a library's seeded changes")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="where projects are left")
    options = parser.parse_args()
    work = options.work.resolve()
    files = [file for file in sorted(DATA.glob("*.toml")) if file.stem in (options.only or [file.stem])]
    if options.part == "seeded":
        print_header("library", "shown", "seconds to collect", "median run, in times that")
    elif options.part == "refactorings":
        print_header("library", "refactorings", "differences", "functions reached", "inputs")
    for library in (tomllib.loads(file.read_text("utf-8-sig")) for file in files):
        if options.part == "seeded":
            print_row([library["release"], *seeded(work, library, options.numbers)])
        elif options.part == "refactorings":
            print_row([library["release"], *refactored(work, library)])
        elif "releases" in library:
            between_releases(work, library)


if __name__ == "__main__":
    main()
