"""Time an open workspace against a cold `pytest` of one test file, in a project of 1,000 functions.

Then make many seeded edits, to see that memory stays flat and that answers equal a cold run's.
"""

import argparse
import contextlib
import itertools
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import print_header, print_row

from pytest_llmgen._workspace.workspace import Workspace

MODULES, FUNCTIONS, TESTED = 50, 20, 12
# Few, so that broken code is soon mended again, as in a day's work.
EDITED_MODULES = 4
FUNCTION = """
def fee_{m}_{f}(amount):
    if amount < 0:
        raise ValueError("negative amount")
    if amount > 100:
        return amount - 10
    return amount + {f}
"""
TEST = """
def test_fee_{m}_{f}():
    assert module_{m}.fee_{m}_{f}(5) == {result}
"""
NEW_TEST = """
def test_large_{m}_{f}():
    assert module_{m}.fee_{m}_{f}(200) == 190
"""
INSTANT_MODEL = '''
from pytest_llmgen import Model, Reply

REPLY = """```python
import pytest
from {0} import {1}

def test_{1}_of_each_size():
    assert ({1}(0), {1}(100), {1}(101)) == ({2}, 100 + {2}, 91)

def test_{1}_refuses_a_debt():
    with pytest.raises(ValueError, match="negative"):
        {1}(-1)
```"""


class Instant(Model):
    name = "instant"

    def complete(self, request):
        module, function = request.targets[0].split(":")
        return Reply(REPLY.format(module, function, function.rpartition("_")[2]))


def pytest_llmgen_model(name):
    return Instant()
'''


def write_project(root, modules=MODULES):
    files = {"pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = .\n", "shop/__init__.py": ""}
    files["conftest.py"] = INSTANT_MODEL
    for m in range(modules):
        files[f"shop/module_{m}.py"] = "\n".join(FUNCTION.format(m=m, f=f) for f in range(FUNCTIONS))
        tests = (TEST.format(m=m, f=f, result=5 + f) for f in range(TESTED))
        files[f"tests/test_module_{m}.py"] = f"from shop import module_{m}\n\n" + "\n".join(tests)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def family():
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def cpu_seconds_below():
    """Of all processes below this one, also those that have ended."""
    total = sum(psutil.Process().cpu_times()[2:4])
    for process in family()[1:]:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def timed(work):
    """Wall time and CPU time."""
    below = cpu_seconds_below()
    wall, own = time.perf_counter(), time.process_time()
    work()
    wall, own = time.perf_counter() - wall, time.process_time() - own
    return wall, own + cpu_seconds_below() - below


class Steps:
    """Each makes its edit, if it has one, and checks that the answer is the right one."""

    def __init__(self, root, workspace):
        self.root, self.workspace = root, workspace
        self._modules = itertools.count()

    def cold_pytest(self):
        command = [sys.executable, "-m", "pytest", "-q", f"tests/test_module_{MODULES - 1}.py"]
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def gaps(self):
        assert len(self.workspace.gaps().survey.targets) == MODULES * FUNCTIONS

    def prove_in_a_new_file(self, name="test_new.py"):
        m = next(self._modules)
        (self.root / "tests" / name).write_text(f"from shop import module_{m}\n" + NEW_TEST.format(m=m, f=0))
        self._prove(f"tests/{name}")

    def prove_after_another(self):
        self.prove_in_a_new_file(f"test_new_{next(self._modules)}.py")

    def prove_after_a_source_edit(self):
        self._edit(next(self._modules), 'amount")', 'amount!")')
        self.prove_in_a_new_file()

    def red_or_green(self):
        m = next(self._modules)
        self._edit(m, "amount > 100", "100 < amount")
        assert self.workspace.run_tests().passed >= TESTED

    def generate(self):
        m, f = next(self._modules), FUNCTIONS - 1
        self._edit(m, f"amount + {f}\n", f"{f} + amount\n")
        assert self.workspace.generate([f"shop.module_{m}:fee_{m}_{f}"])["tests"]

    def _prove(self, name):
        assert [each.verdict for each in self.workspace.prove([name])] == ["proved"]

    def _edit(self, m, old, new):
        file = self.root / f"shop/module_{m}.py"
        file.write_text(file.read_text().replace(old, new, 1))


def ratios(root, repeats):
    print_header("step", "target", "seconds", "ratio", "CPU seconds", "CPU ratio")
    with Workspace(root) as workspace:
        steps = Steps(root, workspace)
        steps.cold_pytest()
        for title, target, step, warm_up in [
            ("gaps, nothing changed", 0.1, steps.gaps, steps.gaps),
            ("prove a new test", 1, steps.prove_in_a_new_file, steps.prove_in_a_new_file),
            ("prove, after another new test has joined the suite", 1, steps.prove_after_another, None),
            ("prove, after a source edit", "", steps.prove_after_a_source_edit, None),
            ("from a save to red or green", 1, steps.red_or_green, workspace.run_tests),
            ("from a save to proved tests, with an instant model", 3, steps.generate, None),
        ]:
            if warm_up:
                warm_up()
            # In pairs, so that both meet the same load on the machine.
            pairs = [(timed(step), timed(steps.cold_pytest)) for _ in range(repeats)]
            row = [title, target]
            for clock in (0, 1):
                row.append(f"{statistics.median(warm[clock] for warm, _ in pairs):.2f}")
                row.append(f"{statistics.median(warm[clock] / cold[clock] for warm, cold in pairs):.2f}")
            print_row(row)


def edit_at_random(root, chance):
    m, f = chance.randrange(EDITED_MODULES), chance.randrange(2)
    if chance.random() < 0.3:
        (root / "tests/test_new.py").write_text(f"from shop import module_{m}\n" + NEW_TEST.format(m=m, f=f))
        return
    name, pattern, number = chance.choice(
        [
            (
                f"shop/module_{m}.py",
                rf"(?s)(def fee_{m}_{f}\(.*?amount > )\d+",
                chance.choice([1, 100, 101, 102, 103]),
            ),
            (
                f"tests/test_module_{m}.py",
                rf"(fee_{m}_{f}\()[^)]+",
                chance.choice([500, 5, "+5", "0+5", "1*5"]),
            ),
        ]
    )
    (root / name).write_text(re.sub(pattern, rf"\g<1>{number}", (root / name).read_text(), count=1))


def endurance(root, edits, compare_every, seed):
    """After each edit, red or green. After every so-manieth, also gaps and verdicts, warm and cold."""

    def answers(workspace):
        red = {each.nodeid for each in workspace.run_tests().failures}
        return red, workspace.gaps().survey, workspace.prove(["tests/test_new.py"])

    chance = random.Random(seed)
    (root / "tests/test_new.py").write_text("from shop import module_0\n" + NEW_TEST.format(m=0, f=0))
    print_header("edits", "red tests", "equal to a cold run", "own MB", "all MB", "processes", "open files")
    with Workspace(root) as workspace:
        for count in range(1, edits + 1):
            edit_at_random(root, chance)
            workspace.run_tests()
            if count % compare_every == 0:
                warm = answers(workspace)
                megabytes = [each.memory_info().rss / 1e6 for each in family()]
                use = [f"{megabytes[0]:.0f}", f"{sum(megabytes):.0f}", len(megabytes), family()[0].num_fds()]
                with Workspace(root, lasting=False) as cold:
                    print_row([count, len(warm[0]), warm == answers(cold), *use])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, choices=range(8), help="of each timed step")
    parser.add_argument("--edits", type=int, default=500)
    parser.add_argument("--compare-every", type=int, default=50, metavar="EDITS")
    parser.add_argument("--modules", type=int, default=MODULES, help="of the project that is edited")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # users have cached bytecode
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "ratios").resolve(), Path(folder, "endurance").resolve()
        if options.repeats:
            write_project(first)
            ratios(first, options.repeats)
        if options.edits:
            write_project(second, max(options.modules, EDITED_MODULES))
            endurance(second, options.edits, options.compare_every, options.seed)


if __name__ == "__main__":
    main()
