"""Score the tests in PROJECT/tests with pytest and coverage.py alone, and print the score as JSON.

It works on a copy, without the project's pytest settings, and shares no code with pytest-llmgen. Only tests
that pass count. Each mutant is written into its file, and is killed if a test then fails or hangs.
"""

import argparse
import ast
import copy
import importlib.util
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

_SWAPS = [
    *[(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.FloorDiv, ast.Mod), (ast.BitAnd, ast.BitOr)],
    *[(ast.Eq, ast.NotEq), (ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)],
    (ast.And, ast.Or),
]
_OTHER = dict(_SWAPS) | {second: first for first, second in _SWAPS}
# A run that takes this many times the suite's own time, and these seconds more, is taken to hang.
_HANG_FACTOR, _HANG_SECONDS = 5, 20


@dataclass(frozen=True)
class Score:
    coverage: float
    """Of lines and branches, in percent."""
    mutation: int
    """The percentage of the sampled mutants that are killed."""
    tests: int
    """Without those that are skipped or expected to fail."""
    passing: int


@dataclass(frozen=True)
class Mutant:
    file: Path
    old: ast.AST
    new: ast.AST
    tree: ast.Module

    def source(self) -> str:
        # `deepcopy` takes what its memo holds for a node in place of a copy.
        return ast.unparse(copy.deepcopy(self.tree, {id(self.old): self.new}))


def mutants_of(file: Path) -> list[Mutant]:
    tree = ast.parse(file.read_bytes())
    return [Mutant(file, node, new, tree) for node in _running_parts(tree) for new in _changes(node)]


def _running_parts(node: ast.AST, *, in_function: bool = False) -> Iterator[ast.AST]:
    """What the bodies of functions hold, but for docstrings and type hints."""
    if in_function:
        yield node
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    for child in node.body if is_function else ast.iter_child_nodes(node):
        if not is_docstring and child is not getattr(node, "annotation", None):
            yield from _running_parts(child, in_function=in_function or is_function)


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def changed(**fields: object) -> ast.AST:
        new = copy.copy(node)
        vars(new).update(fields)
        return new

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _OTHER:
            yield changed(op=_OTHER[type(op)]())
        case ast.Compare(ops=[op, *rest]):
            yield changed(ops=[_OTHER[type(op)](), *rest])
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.If(test) | ast.IfExp(test):
            yield changed(test=ast.UnaryOp(ast.Not(), test))
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(str(value)):
            yield ast.Constant(value + "?")
        case ast.Return(value) if value and ast.unparse(value) != "None":
            yield changed(value=None)


class _Copy:
    def __init__(self, project: Path, folder: Path, libraries: Sequence[Path]) -> None:
        self.root = folder / "project"
        shutil.copytree(project, self.root, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        shutil.copy(Path(__file__).with_name("judge_plugin.py"), self.root)
        (self.root / "judge.ini").write_text("[pytest]\n")
        self._variables = {name: value for name, value in os.environ.items() if "PYTEST" not in name} | {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            # Two mutants may have the same size and second, which is all that bytecode is checked by.
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",
        }
        if libraries:
            self._variables["PYTHONPATH"] = os.pathsep.join(map(str, libraries))
        self._pytest = ["pytest", "tests", "-cjudge.ini", "-pjudge_plugin", "--tb=no", "--assert=plain"]
        self._pytest += ["-pno:cacheprovider", "--continue-on-collection-errors"]
        if importlib.util.find_spec("pytest_mock"):  # some of the recorded replies need it
            self._pytest.append("-ppytest_mock")

    def outcomes(
        self, *, under: Sequence[str] = (), flags: Sequence[str] = (), seconds: float | None = None
    ) -> dict[str, str]:
        """By node id. Empty where pytest has hung or crashed."""
        file = self.root / "outcomes.json"
        file.unlink(missing_ok=True)
        try:
            self._run(*under, *self._pytest, *flags, seconds=seconds)
        except subprocess.TimeoutExpired:
            return {}
        return json.loads(file.read_bytes()) if file.exists() else {}

    def choose(self, nodeids: Sequence[str]) -> None:
        (self.root / "chosen.json").write_text(json.dumps(nodeids))

    def coverage(self, files: Sequence[Path]) -> float:
        """Of the last run under coverage.py. It counts a file that was never imported as not run."""
        done = self._run("coverage", "json", "--rcfile=judge.ini", "-o", "-", *map(str, files))
        if done.returncode:
            raise SystemExit(f"coverage.py could not report:\n{done.stdout}{done.stderr}")
        return round(json.loads(done.stdout)["totals"]["percent_covered"], 1)

    def _run(self, *arguments: str, seconds: float | None = None) -> "subprocess.CompletedProcess[str]":
        command = [sys.executable, "-m", *arguments]
        options = {"cwd": self.root, "env": self._variables, "timeout": seconds}
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)


def judge(project: Path, sources: Sequence[str], mutants: int, libraries: Sequence[Path] = ()) -> Score:
    """`libraries` are folders with what the project imports."""
    for source in ("tests", *sources):
        if not (project / source).exists():
            raise SystemExit(f"{project} has no {source}")
    with tempfile.TemporaryDirectory() as folder:
        work = _Copy(project, Path(folder).resolve(), libraries)
        paths = [work.root / source for source in sources]
        files = sorted(file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path]))
        measured = ["coverage", "run", "--rcfile=judge.ini", "--branch", "--source=.", "-m"]
        began = time.monotonic()
        outcomes = work.outcomes(under=measured)
        seconds = _HANG_FACTOR * (time.monotonic() - began) + _HANG_SECONDS
        tests = sum(outcome != "skipped" for outcome in outcomes.values())
        passing = _passed(outcomes)
        ran = [nodeid for nodeid in outcomes if "::" in nodeid]
        # Once a failing test is left out, one that leaned on it may fail too.
        while passing != ran:
            work.choose(ran := passing)
            passing = _passed(work.outcomes(under=measured))
        coverage = work.coverage(files)

        everything = [mutant for file in files for mutant in mutants_of(file)]
        sample = random.Random(0).sample(everything, min(mutants, len(everything)))
        # Or a file that cannot be collected would stop each run at once.
        broken = [name for name in outcomes if "::" not in name]
        flags = ["--exitfirst", *(f"--ignore={name}" for name in broken)]
        killed = 0
        for mutant in sample if passing else ():
            original = mutant.file.read_bytes()
            mutant.file.write_text(mutant.source(), "utf-8")
            killed += _passed(work.outcomes(flags=flags, seconds=seconds)) != passing
            mutant.file.write_bytes(original)
    return Score(coverage, round(100 * killed / (len(sample) or 1)), tests, len(passing))


def _passed(outcomes: dict[str, str]) -> list[str]:
    return [nodeid for nodeid, outcome in outcomes.items() if outcome == "passed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", metavar="PROJECT", type=Path)
    parser.add_argument("sources", metavar="SOURCE", nargs="+", help="a file or folder, from PROJECT")
    parser.add_argument("--mutants", type=int, default=100, help="how many to sample")
    options = parser.parse_args()
    print(json.dumps(asdict(judge(options.project, options.sources, options.mutants))))


if __name__ == "__main__":
    main()
