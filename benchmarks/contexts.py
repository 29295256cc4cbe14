"""The median size of a target's context, by static analysis and as the whole file.

SUBJECTS is the TOML file of subjects.py.
"""

import argparse
import statistics
import sys
import tomllib
from pathlib import Path

import coverage
from harness import print_header, print_row
from subjects import fresh_project

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._python.context import ContextBuilder
from pytest_llmgen._python.source.gaps import Gaps
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite


def sizes(project: Path, sources: list[Path]) -> list[list[int]]:
    """For each target, its tokens in the two kinds of context."""
    index = SourceIndex(project, sources)
    targets = Gaps(index, coverage.Coverage(data_file=None, config_file=False)).targets()
    builders = [ContextBuilder(index, Suite(), "analysis"), ContextBuilder(index, Suite(), "file")]
    return [
        [
            count_tokens(
                builder.build(index.functions[target.name], target.goals, Settings.context_tokens).text
            )
            for builder in builders
        ]
        for target in targets
        if not target.skip_reason
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", metavar="SUBJECTS", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    options = parser.parse_args()
    measured = {}
    for name, subject in tomllib.loads(options.subjects.read_text("utf-8-sig")).items():
        project, needs = fresh_project(options.work.resolve(), name, subject, "contexts")
        sys.path.append(str(needs))
        measured[name] = sizes(project, [project / name / f"{module}.py" for module in subject["modules"]])
    measured["all"] = [row for rows in measured.values() for row in rows]
    print_header("subject", "targets", "analysis", "file", "ratio")
    for name, rows in measured.items():
        analysis, whole = map(statistics.median, zip(*rows, strict=True))
        print_row([name, len(rows), f"{analysis:,.0f}", f"{whole:,.0f}", f"{analysis / whole:.2f}"])


if __name__ == "__main__":
    main()
