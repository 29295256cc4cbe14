"""The README's table: what pytest-llmgen and CoverUp make of the same recorded GPT-4o replies.

CLONE is a clone of https://github.com/plasma-umass/coverup-eval; its submodules are not needed. The subjects
are installed from PyPI. Arguments after `--` go to pytest.
"""

import argparse
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from coverup_log import read_log
from harness import environment, generate, print_header, print_row, serving
from judge import judge
from replay import write_replies
from subjects import fresh_project

HERE = Path(__file__).parent
# The paper's main configuration. Its suite was first called "good".
_RESULTS = ("output/cm.gpt4o-v2", "output/good.gpt4o-v2")
# CoverUp ran three times, each from the tests of the run before. Only the first starts from none.
_FIRST_RUN = "coverup-log-1"


def find_log(clone: Path, name: str) -> Path:
    logs = [clone / results / name / _FIRST_RUN for results in _RESULTS]
    if found := next((log for log in logs if log.is_file()), None):
        return found
    raise SystemExit(f"{logs[0]} does not exist. Is {clone} a clone of plasma-umass/coverup-eval?")


def measure(name: str, subject: dict[str, Any], options: argparse.Namespace, flags: list[str]) -> None:
    work, log_file = options.work.resolve(), find_log(options.clone, name)
    ours, needs = fresh_project(work, name, subject, "recorded")
    theirs, _ = fresh_project(work, name, subject, "coverup")
    sources = [f"{name}/{module}.py" for module in subject["modules"]]
    log = read_log(log_file, ours)
    if not log.replies:
        raise SystemExit(f"{log_file} holds no reply of a model")

    for kept in log.kept:
        if (test := log_file.parent / kept).is_file():
            shutil.copy(test, theirs / "tests")
        else:
            print(f"{test} is missing, so it does not count for CoverUp", file=sys.stderr)

    replies = work / "recorded" / f"{name}.jsonl"
    write_replies(replies, log.replies)
    with serving(HERE / "replay.py", replies, *["--insist"] * options.insist) as url:
        flags = ["--llmgen-model=openai/recorded", f"--llmgen-api-base={url}", *flags]
        flags += [f"--llmgen-source={source}" for source in sources]
        session = generate(ours, flags, environment([needs]))
    if session.report["error"]:
        raise SystemExit(f"{name}: {session.report['error']}")

    scores = [judge(project, sources, options.mutants, [needs]) for project in (ours, theirs)]
    cells = [f"{score.coverage} / {score.mutation}" for score in scores]
    usage = session.report["usage"]
    failing = scores[0].tests - scores[0].passing
    print_row([name, *cells, failing, usage["requests"], f"{usage['prompt_tokens']:,}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", metavar="CLONE", type=Path)
    parser.add_argument("--insist", action="store_true", help="blame the code in every dispute, not the test")
    parser.add_argument("--only", action="append", metavar="NAME", help="only this subject; repeatable")
    parser.add_argument("--mutants", type=int, default=100, help="how many the judge samples")
    parser.add_argument("--subjects", type=Path, default=HERE / "subjects.toml")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="where projects are left")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    subjects = tomllib.loads(options.subjects.read_text("utf-8-sig"))
    names = options.only or list(subjects)
    for name in names:
        if name not in subjects:
            parser.error(f"--only={name}: the subjects are {', '.join(subjects)}")
        find_log(options.clone, name)
    print_header("package", "pytest-llmgen", "CoverUp", "ours failing", "our requests", "our prompt tokens")
    for name in names:
        measure(name, subjects[name], options, sys.argv[split + 1 :])


if __name__ == "__main__":
    main()
