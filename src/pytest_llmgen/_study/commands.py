"""The arguments of `llmgen eval` and `llmgen compare`. What they need is imported only when one runs."""

import argparse
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from pytest_llmgen._core.errors import LlmgenError, SettingsError
from pytest_llmgen._report.text import printable

_EXTRA = ("matplotlib", "pydantic", "scipy", "tabulate")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    study = subparsers.add_parser(
        "eval",
        help="compare models, prompts, contexts and retrieval on your code",
        description="Run a study in scratch copies. Run it again to resume. See docs/studies.md.",
    )
    study.add_argument("study", metavar="STUDY.toml", type=Path)
    study.add_argument("--out", metavar="DIR", type=Path, help="for the results (default: STUDY-results)")
    study.add_argument("--jobs", metavar="N", type=_count, default=1, help="sessions at once (default: 1)")
    study.add_argument("--dry-run", action="store_true", help="check the file and show the estimate only")
    study.set_defaults(run=lambda arguments: _explained(_evaluate, arguments))

    compare = subparsers.add_parser(
        "compare",
        help="test whether the numeric columns of a table differ",
        description="Each row is a sample, and each numeric column a treatment. See docs/studies.md.",
    )
    compare.add_argument("table", metavar="TABLE.csv", type=Path)
    compare.add_argument("--by", metavar="COLUMN", help="compare within each value of this column")
    compare.add_argument(
        "--label",
        metavar="COLUMN",
        action="append",
        default=[],
        help="a column that is no treatment; repeatable",
    )
    compare.add_argument("--lower-is-better", action="store_true", help="for costs and times")
    compare.set_defaults(run=lambda arguments: _explained(_compare, arguments))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1 up")
    return int(text)


def _explained(command: Callable[[argparse.Namespace], int], arguments: argparse.Namespace) -> int:
    try:
        if missing := [name for name in _EXTRA if find_spec(name) is None]:
            raise SettingsError(
                f"this needs the eval extra ({missing[0]} is missing): pip install 'pytest-llmgen[eval]'"
            )
        return command(arguments)
    except LlmgenError as error:
        _say(f"llmgen: {error}")
        return 2 if isinstance(error, SettingsError) else 1
    except OSError as error:
        _say(f"llmgen: {error.filename or 'a system call failed'}: {error.strerror or error}")
        return 1


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _evaluate(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._study.evaluation import evaluate

    file: Path = arguments.study
    out = arguments.out or file.with_name(f"{file.stem}-results")
    return evaluate(file, out, jobs=arguments.jobs, dry_run=arguments.dry_run, say=_say)


def _compare(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._study.comparing import compare_table

    text = compare_table(arguments.table, arguments.by, arguments.label, lower_wins=arguments.lower_is_better)
    print(printable(text))
    return 0
