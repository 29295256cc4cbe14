"""Kill `pytest --llmgen` again and again, and look for a broken file or a reply that is paid for twice.

The model is scripted. Every other kill comes at a random time; the rest come just after a random one of the
run's writes has begun, since writing takes too little of the time to be hit by chance.

After SIGKILL, the next run must write what an undisturbed one does. After SIGINT or SIGTERM, the tests that
were proved until then are written, and the next run adds to those. So its files may differ, but not in what
they cover.
"""

import argparse
import ast
import hashlib
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import environment, print_header, print_row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.runs import processes_in, wait_until
from support.scripted_server import ScriptedServer

FUNCTION = """
def fee_{n}(amount):
    if amount > {n}00:
        return {n}
    if amount < 0:
        return -{n}
    return 0
"""
MODULES, FUNCTIONS = 3, 2
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
WRITTEN = (".py", ".ndjson")
POLL_SECONDS = 0.002


class Experiment:
    def __init__(self, folder):
        self.project, self.temporary = folder / "project", folder / "temporary"
        self.out, self.cache = self.project / "tests/generated", self.project / ".llmgen_cache"
        self.counts = Counter()
        self.temporary.mkdir()

    def reset(self):
        shutil.rmtree(self.project, ignore_errors=True)
        (self.project / "tests").mkdir(parents=True)
        (self.project / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
        for module in range(MODULES):
            functions = (FUNCTION.format(n=1 + module * FUNCTIONS + n) for n in range(FUNCTIONS))
            (self.project / f"fees{module}.py").write_text("\n".join(functions))

    def answer(self, request):
        """Each reply names its request, so the cache can be searched for it."""
        mark = hashlib.sha256(request.prompt.encode()).hexdigest()
        self.counts["requests"] += 1
        self.counts["paid twice"] += any(mark in path.read_text() for path in self.cache.glob("*.json"))
        names = [target.partition(":")[2] for target in request.targets]
        # Only one branch, so that exploring has work to do too.
        tests = (f"def test_{name}_large():\n    assert {name}(5000) == {name[-1]}\n" for name in names)
        return f"Reply {mark}\n```python\n{''.join(tests)}```"

    def start(self, server):
        model = ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"]
        report = f"--llmgen-report={self.temporary / 'report.json'}"
        variables = {"TMPDIR": str(self.temporary), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", "-p", "llmgen", "--llmgen", report, *model],
            cwd=self.project,
            env=environment() | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def finish(self, server):
        if code := self.start(server).wait():
            raise SystemExit(f"a run that was left alone ended with exit code {code}")
        return {path.name: path.read_bytes() for path in self.out.rglob("*") if path.suffix in WRITTEN}

    def coverage(self):
        return json.loads((self.temporary / "report.json").read_bytes())["coverage"]["after"]

    def written(self):
        """Counts a file from the moment that its partial form appears."""
        names = (path.name for path in (*self.cache.glob("*.json*"), *self.out.glob("**/*.*")))
        return {name.rsplit(".", 2)[0][1:] if name.endswith(".partial") else name for name in names}

    def kill(self, server, how, seconds, writes):
        """Whether the run was still going when its time or its number of writes came."""
        process, deadline, before = self.start(server), time.monotonic() + seconds, len(self.written())
        while time.monotonic() < deadline and len(self.written()) - before < writes:
            if process.poll() is not None:
                return False
            time.sleep(POLL_SECONDS)
        process.send_signal(how)
        process.wait()
        self.counts["processes left"] += not wait_until(lambda: not processes_in(self.project), 60)
        return True

    def inspect(self):
        replies, outputs = list(self.cache.glob("*.json")), list(self.out.glob("*.py"))
        self.counts["with tests" if outputs else "with replies" if replies else "with nothing"] += 1
        self.counts["in a write"] += any(self.project.rglob("*.partial"))
        for path in replies + outputs:
            try:
                parsed = (json.loads if path.suffix == ".json" else ast.parse)(path.read_bytes())
                self.counts["broken"] += not getattr(parsed, "body", parsed)
            except (ValueError, SyntaxError):
                self.counts["broken"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    # A shell's background jobs ignore Ctrl-C, and the runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        experiment = Experiment(Path(folder).resolve())
        counts = experiment.counts
        with ScriptedServer(experiment.answer) as server:
            experiment.reset()
            began = time.monotonic()
            expected, covered = experiment.finish(server), experiment.coverage()
            duration, files = time.monotonic() - began, len(experiment.written())
            experiment.reset()
            while counts["kills"] < options.kills:
                if counts["kills"] % 2:
                    moment = (float("inf"), chance.randint(1, max(1, files - len(experiment.written()))))
                else:
                    moment = (chance.uniform(0, duration), float("inf"))
                how = chance.choice(SIGNALS)
                if killed := experiment.kill(server, how, *moment):
                    counts["kills"] += 1
                    experiment.inspect()
                    print(dict(counts), file=sys.stderr)
                # Once there are tests, the next run has little left to do, and may finish.
                if not killed or any(experiment.out.glob("*.py")) or counts["kills"] == options.kills:
                    counts["finished"] += 1
                    after = "SIGKILL" if how == signal.SIGKILL else "SIGINT or SIGTERM"
                    counts[f"finished after {after}"] += 1
                    counts[f"other files after {after}"] += experiment.finish(server) != expected
                    counts["less coverage"] += experiment.coverage() < covered
                    counts["partial files left"] += len(list(experiment.project.rglob("*.partial")))
                    experiment.reset()
        counts["folders left"] = len(list(experiment.temporary.glob("llmgen-*")))
    print_header("what", "count")
    for name in ("kills", "with nothing", "with replies", "with tests", "in a write", "finished", "requests"):
        print_row([name, counts[name]])
    for name in (
        "broken",
        "paid twice",
        *(
            f"{what} after {how}"
            for how in ("SIGKILL", "SIGINT or SIGTERM")
            for what in ("finished", "other files")
        ),
        "less coverage",
        "partial files left",
        "processes left",
        "folders left",
    ):
        print_row([name, counts[name]])
    sys.exit(bool(counts["broken"] or counts["paid twice"] or counts["other files after SIGKILL"]))


if __name__ == "__main__":
    main()
