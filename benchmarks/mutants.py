"""`llmgen mutants` beside mutmut and pytest-gremlins, in mutants for each second of CPU.

    sudo python benchmarks/mutants.py --user nobody --python /usr/bin/python3

The peers do not confine their mutants, and one may write outside the project. So everything runs as a user
who owns only the copies in `--work`. A sample of our verdicts is then checked with plain pytest.
"""

import argparse
import ast
import contextlib
import json
import os
import pwd
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from harness import children_seconds, print_header, print_row, tree_seconds, unpack_sdist

from pytest_llmgen._python.prove.mutants import mutants_of
from pytest_llmgen._python.prove.steps import substitute

CHECKOUT = Path(__file__).resolve().parents[1]
# The release, its source, what its tests need, and a line to edit.
PROJECTS = {
    "tinydb": ("tinydb==4.9.0", "tinydb", "pyyaml", ("tinydb/operations.py", "doc[field] += 1")),
    "python-dotenv": (
        "python-dotenv==1.2.5",
        "src/dotenv",
        "click",
        ("src/dotenv/variables.py", "cursor = 0"),
    ),
}
# The command itself, except that it also notes which mutants it has tried.
LLMGEN = """
import json, sys
from pytest_llmgen._python.prove.trials import Trials
from pytest_llmgen.cli import main

survivors, tried = Trials.survivors, []
def noting(self, tests):
    unnoticed = survivors(self, tests)
    tried.extend({*tests} - {each.mutant for each in unnoticed if not each.is_in_place})
    return unnoticed
Trials.survivors = noting
try:
    main()
finally:
    json.dump(tried, open("../tried.json", "w"))
"""
MUTMUT_HAS_NO_TEST = 33


@dataclass(frozen=True)
class Figures:
    mutants: int
    cpu: float
    wall: float
    finished: bool = True


class Copy:
    """Of one project, with one tool in an environment of its own."""

    def __init__(self, name: str, tool: str, options: argparse.Namespace) -> None:
        release, self.source, needs, self.edit = PROJECTS[name]
        self.folder = options.work / name / Path(tool).name
        self.root = unpack_sdist(options.work, release, self.folder)
        self.log, self._bin, self._user = self.folder / "log", self.folder / "venv/bin", options.user
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", options.python, self._bin.parent], check=True)
        install = [*uv, "pip", "install", "--link-mode=copy", "--python", self._bin / "python"]
        subprocess.run([*install, tool, "pytest", needs, "--editable", self.root], check=True)
        subprocess.run(["chown", "-R", self._user, self.folder], check=True)

    def start(self, command: Sequence[str]) -> psutil.Popen:
        with self.log.open("wb") as log:
            return psutil.Popen(
                command,
                cwd=self.root,
                env={"PATH": f"{self._bin}:/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=self._user,
                group=pwd.getpwnam(self._user).pw_gid,
                extra_groups=[],
                start_new_session=True,
            )

    def measure(self, command: Sequence[str], count: Callable[[], int], limit: float) -> Figures:
        """A run that is stopped at the limit is measured from its first verdict on, which favours it."""
        before, began = children_seconds(), time.perf_counter()
        process, first = self.start(command), None
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(1)
                return Figures(count(), children_seconds() - before, time.perf_counter() - began)
            now = Figures(count(), tree_seconds(process), time.perf_counter() - began)
            first = first or (now if now.mutants else None)
            if first and now.cpu - first.cpu > limit:
                end(process)
                return Figures(now.mutants - first.mutants, now.cpu - first.cpu, now.wall - first.wall, False)

    def passes(self, seconds: float) -> bool:
        process = self.start(["python", "-B", "-m", "pytest", "-qx", "-p", "no:llmgen"])
        try:
            return process.wait(seconds) == 0
        except psutil.TimeoutExpired:
            end(process)
            return False


def end(process: psutil.Popen) -> None:
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def mutmut(copy: Copy, limit: float) -> Figures:
    with (copy.root / "pyproject.toml").open("a") as settings:
        settings.write(f'\n[tool.mutmut]\nsource_paths = ["{copy.source}"]\n')

    def count() -> int:
        codes = []
        for meta in copy.root.glob("mutants/**/*.meta"):
            with contextlib.suppress(ValueError):  # it is being written
                codes += json.loads(meta.read_bytes())["exit_code_by_key"].values()
        return sum(code not in (None, MUTMUT_HAS_NO_TEST) for code in codes)

    return copy.measure(["mutmut", "run"], count, limit)


def gremlins(copy: Copy, limit: float) -> Figures:
    def count() -> int:
        return max(map(int, re.findall(r"Progress (\d+)/", copy.log.read_text())), default=0)

    flags = ["--gremlins", "--gremlin-parallel", f"--gremlin-targets={copy.source}"]
    return copy.measure(["python", "-m", "pytest", "-q", *flags], count, limit)


def answer_in(copy: Copy) -> dict:
    text = copy.log.read_text()
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0] if text.rstrip().endswith("}") else {}


def llmgen(copy: Copy, *flags: str) -> Figures:
    def count() -> int:
        answer = answer_in(copy)
        return answer["killed"] + len(answer["survivors"]) + len(answer["undecided"]) if answer else 0

    command = ["python", "-c", LLMGEN, "mutants", "--json", f"--llmgen-source={copy.source}", *flags]
    return copy.measure(command, count, float("inf"))


def after_an_edit(copy: Copy) -> Figures:
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        assert copy.start([*git, *step]).wait() == 0
    path, line = copy.root / copy.edit[0], copy.edit[1]
    text = path.read_text()
    assert line in text
    path.write_text(text.replace(line, f"{line} + 0", 1))
    try:
        return llmgen(copy, "--diff", "HEAD")
    finally:
        path.write_text(text)


def is_noticed(copy: Copy, mutant_id: str, seconds: float) -> bool:
    """By the whole suite under plain pytest, with the file really edited."""
    name = mutant_id.rpartition(":")[0]
    original = (path := copy.root / name).read_bytes()
    tree = ast.parse(original)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    mutant = next(
        each for function in functions for each in mutants_of(function, name) if each.id == mutant_id
    )
    substitute(mutant.parent, mutant.original, mutant.replacement)
    path.write_text(ast.unparse(ast.fix_missing_locations(tree)))
    shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)
    try:
        return not copy.passes(seconds)
    finally:
        path.write_bytes(original)


def check_sample(copy: Copy, tried: Sequence[str], answer: dict, size: int) -> list[str]:
    began = time.perf_counter()
    assert copy.passes(600), copy.log.read_text()
    seconds = 10 + 5 * (time.perf_counter() - began)
    alive = {each["id"] for each in answer["survivors"]}
    killed = {*tried} - alive - {each["id"] for each in answer["undecided"]}
    lines = []
    for verdict, ids in (("killed", sorted(killed)), ("survived", sorted(alive))):
        sample = random.Random(0).sample(ids, min(size, len(ids)))
        wrong = [each for each in sample if is_noticed(copy, each, seconds) != (verdict == "killed")]
        lines.append(f"{verdict}: plain pytest agrees on {len(sample) - len(wrong)} of {len(sample)} {wrong}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--user", required=True, help="who runs the tools")
    parser.add_argument("--python", default=sys.executable, help="one that this user can run")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "mutants-benchmark"))
    parser.add_argument("--only", choices=PROJECTS)
    parser.add_argument("--limit", type=float, default=40, help="CPU seconds for each peer")
    parser.add_argument("--sample", type=int, default=8, help="of each verdict")
    options = parser.parse_args()
    options.work = options.work.resolve()
    notes = []
    print_header("project", "tool", "mutants", "CPU seconds", "seconds", "mutants a CPU second")

    def show(name: str, tool: str, figures: Figures) -> None:
        label = tool if figures.finished else f"{tool}, stopped"
        times = (figures.cpu, figures.wall, figures.mutants / figures.cpu)
        print_row([name, label, figures.mutants, *(f"{each:.1f}" for each in times)])

    for name in [options.only] if options.only else PROJECTS:
        for tool, run in (("mutmut", mutmut), ("pytest-gremlins", gremlins)):
            show(name, tool, run(Copy(name, tool, options), options.limit))
        copy = Copy(name, str(CHECKOUT), options)
        llmgen(copy, copy.edit[0])  # compiles the bytecode, which a stopped peer is not charged for either
        show(name, "llmgen", llmgen(copy))
        answer, tried = answer_in(copy), json.loads((copy.folder / "tried.json").read_bytes())
        show(name, "llmgen --diff, after one edit", after_an_edit(copy))
        alive, undecided = len(answer["survivors"]), len(answer["undecided"])
        notes.append(f"{name}: {answer['killed']} killed, {alive} survived, {undecided} undecided")
        notes += check_sample(copy, tried, answer, options.sample)
    print("", *notes, f"Load average at the end: {os.getloadavg()[0]:.1f}", sep="\n")


if __name__ == "__main__":
    main()
