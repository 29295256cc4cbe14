"""Seed bugs into documented code, generate tests, then fix the bugs and run what was kept.

Without arguments a scripted model answers, which measures the oracle rules and not a model's skill.
Arguments go to pytest, as in `--llmgen-mode=bugs --llmgen-model=NAME`.
"""

import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

from harness import environment, generate, print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.scripted_server import ScriptedServer

SEEDED = Path(__file__).with_name("seeded")
PROJECT = Path("build/benchmarks/seeded").resolve()


def main() -> None:
    entries = tomllib.loads((SEEDED / "bugs.toml").read_text("utf-8"))
    bugs = {f"hostel:{name}": entry for name, entry in entries.items() if "wrong" in entry}
    source = correct = (SEEDED / "hostel.py").read_text("utf-8")
    for name, bug in bugs.items():
        assert source.count(bug["right"]) == 1, name
        source = source.replace(bug["right"], bug["wrong"])
    shutil.rmtree(PROJECT / "tests", ignore_errors=True)
    (PROJECT / "tests").mkdir(parents=True)
    (PROJECT / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    (PROJECT / "hostel.py").write_text(source, "utf-8")

    replies = {
        f"hostel:{name}": [f"```python\ndef test_it():\n{textwrap.indent(entry['test'], '    ')}```"]
        for name, entry in entries.items()
        if "test" in entry
    }
    with ScriptedServer(replies) as server:
        flags = sys.argv[1:] or ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"]
        report = generate(PROJECT, flags, environment()).report
    reported = {finding["target"] for finding in report["findings"]}

    (PROJECT / "hostel.py").write_text(correct, "utf-8")
    # With --runxfail, a reproduction of a real bug passes now, and that of a false finding fails.
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:llmgen", "--runxfail", "--tb=line"]
    shutil.rmtree(PROJECT / "__pycache__", ignore_errors=True)
    fixed = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    print_header("bugs", "found", "missed", "findings in unchanged functions", "kept tests, once fixed")
    print_row(
        [
            len(bugs),
            len(reported & bugs.keys()),
            ", ".join(sorted(bugs.keys() - reported)) or "none",
            ", ".join(sorted(reported - bugs.keys())) or "none",
            fixed.stdout.splitlines()[-1].partition(" in ")[0],
        ]
    )


if __name__ == "__main__":
    main()
