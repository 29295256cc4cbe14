"""The commands of the workspace. What they need is imported only when one runs."""

import argparse
import contextlib
import itertools
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import OPTIONS
from pytest_llmgen._report.text import printable

if TYPE_CHECKING:
    from pytest_llmgen._workspace.workspace import Workspace

_TARGET = "a file, a folder, or pkg.mod:Class.method with globs"
OPTIONS_HELP = (
    "It also takes pytest's options and --llmgen-* options. Give a plugin's option as --name=VALUE."
)
COMMANDS = ("gaps", "prove", "mutants", "watch", "mcp")
"""These take pytest's options."""
_OUR_FLAGS_WITH_VALUE = ("--diff", "--project", "--python")
# The word after one of these is its value, and none of our targets.
_FLAGS_WITH_VALUE = {
    *("-k", "-m", "-p", "-c", "-o", "-W", "-n", "--rootdir", "--ignore", "--deselect", "--import-mode"),
    *("--override-ini", "--confcutdir", "--basetemp", "--maxfail", "--tb", "--ds", "--dist", "--cov-config"),
    *(option.flag for option in OPTIONS if option.kind != "bool"),
}


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    for name, run, metavar, argument, summary in (
        ("gaps", _gaps, "TARGET", _TARGET, "show what your tests leave untested"),
        ("prove", _prove, "PATH_OR_NODEID", "the tests to judge", "judge tests as they are written"),
        ("mutants", _mutants, "TARGET", _TARGET, "show the changes to your code that no test notices"),
    ):
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=OPTIONS_HELP, allow_abbrev=False
        )
        command.add_argument("names", metavar=metavar, nargs="*", help=argument)
        command.add_argument("--diff", metavar="REF", help="only what has changed since this git reference")
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(run=run, options=[])

    context = commands.add_parser(
        "context",
        help="print what would be sent to the model",
        description="Run the test suite, then print the first request for TARGET. Nothing is sent.",
    )
    context.add_argument("target", metavar="TARGET", help="a file, or pkg.mod:Class.method with globs")
    context.add_argument("options", metavar="...", nargs=argparse.REMAINDER, help="pytest and llmgen options")
    context.set_defaults(run=_context)

    summary = "on each save, show red or green, what has changed in behaviour, and what is untested"
    watch = commands.add_parser(
        "watch", help=summary, description=summary, epilog=OPTIONS_HELP, allow_abbrev=False
    )
    watch.add_argument("--diff", metavar="REF", help="compare with this git reference (default: HEAD)")
    watch.set_defaults(run=_watch, options=[])

    summary = "write the skill that teaches a coding agent these commands"
    skill = commands.add_parser("skill", help=summary, description=summary)
    skill.add_argument("folder", metavar="DIR", type=Path, help="such as .agents/skills or .claude/skills")
    skill.add_argument("--force", action="store_true", help="replace a skill file that differs")
    skill.set_defaults(run=_skill)


def split_options(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Our arguments, and pytest's."""
    ours: list[str] = []
    flags: list[str] = []
    theirs: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in _OUR_FLAGS_WITH_VALUE:
            flags += [word, *itertools.islice(words, 1)]
        elif word in ("--json", "-h", "--help") or word.partition("=")[0] in _OUR_FLAGS_WITH_VALUE:
            flags.append(word)
        elif word in _FLAGS_WITH_VALUE:
            theirs += [word, *itertools.islice(words, 1)]
        else:
            (theirs if word.startswith("-") else ours).append(word)
    return [*ours, *flags], theirs  # argparse wants the names in one run


@contextlib.contextmanager
def opened(options: Sequence[str], **how: Any) -> Iterator["Workspace"]:
    """The trials run from this process, so a log that was asked for is written here."""
    from pytest_llmgen._core.log import log, logging_to
    from pytest_llmgen._workspace.workspace import Workspace

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--llmgen-log")
    ours, rest = parser.parse_known_args(options)
    with contextlib.ExitStack() as stack:
        try:
            if ours.llmgen_log:
                stack.enter_context(logging_to(Path(ours.llmgen_log)))
                rest.append(f"--llmgen-log={os.devnull}")
        except OSError as error:
            raise SettingsError(
                f"--llmgen-log: cannot write {ours.llmgen_log}: {error.strerror or error}"
            ) from None
        try:
            yield stack.enter_context(Workspace(Path.cwd(), rest, **how))
        except Exception:
            log.exception("an error ended the command")
            raise


def _gaps(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace import answers

    with opened(arguments.options, lasting=False) as workspace:
        answer = answers.of_gaps(workspace.gaps(arguments.names, arguments.diff))
    _print(arguments, answer, answers.gaps_as_text)
    return 0


def _prove(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace import answers

    if not arguments.names and arguments.diff is None:
        raise SettingsError("name the tests to prove, or pass --diff=REF for those that you have changed")
    with opened(arguments.options, lasting=False) as workspace:
        judgements = workspace.prove(arguments.names, arguments.diff)
    _print(arguments, answers.of_judgements(judgements), answers.judgements_as_text)
    return 0 if all(each.verdict.is_sound for each in judgements) else 1


def _mutants(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace import answers

    with opened(arguments.options, lasting=False) as workspace:
        answer = answers.of_survivors(workspace.survivors(arguments.names, arguments.diff))
    _print(arguments, answer, answers.survivors_as_text)
    return 0


def _context(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace import answers

    with opened(arguments.options, lasting=False) as workspace:
        text = "\n".join(answers.requests_as_text(workspace.requests(arguments.target)))
    text = text or f"Nothing would be sent: the suite leaves no gap in {arguments.target}.\n"
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    return 0


def _watch(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace.watch import Watch

    # So that the terminal gets its settings back, and the tests are stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    Watch(arguments.options, arguments.diff).run()
    return 0


def _skill(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._workspace.skill import write_skill

    print(printable(f"Wrote {write_skill(arguments.folder, force=arguments.force)}"))
    return 0


def _print(
    arguments: argparse.Namespace, answer: dict[str, Any], as_text: Callable[[dict[str, Any]], Iterable[str]]
) -> None:
    print(json.dumps(answer, indent=2) if arguments.json else printable("\n".join(as_text(answer))))
