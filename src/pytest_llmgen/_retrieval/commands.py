"""The arguments of `llmgen index` and `llmgen search`. What they run is imported when they do."""

import argparse
import sys
from typing import Any

_KINDS = ("docs", "issues", "qa")
# GitHub's limits are by the hour.
_LONGEST_WAIT = 3700
_COMMITS = 2000


def register(commands: Any) -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--cache", metavar="DIR", help="the index's folder (default: the ini key llmgen_cache)"
    )
    common.add_argument("--embedding-model", metavar="NAME", help="a hub name or a folder")
    common.set_defaults(run=_run)

    about = "manage the documents that prompts can quote"
    index = commands.add_parser("index", help=about, description=f"{about.capitalize()}.")
    actions = index.add_subparsers(metavar="ACTION", dest="action", required=True)

    def action(name: str, help: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = actions.add_parser(
            name, help=help, description=help, parents=[common]
        )
        return parser

    docs = action("docs", "add an installed package's API docs, or a folder of guides and examples")
    docs.add_argument("source", metavar="PACKAGE_OR_PATH")
    issues = action(
        "issues", "add a GitHub repository's closed issues, or a file from `gh issue list --json`"
    )
    issues.add_argument("source", metavar="OWNER/REPO_OR_FILE")
    issues.add_argument("--api-url", metavar="URL", help="for GitHub Enterprise (default: $GITHUB_API_URL)")
    qa = action("qa", "add a tag's Stack Overflow questions with their accepted answers, or a saved file")
    qa.add_argument("source", metavar="TAG_OR_FILE")
    qa.add_argument("--site", default="stackoverflow", help="another Stack Exchange site")
    qa.add_argument("--api-url", metavar="URL", default="https://api.stackexchange.com/2.3")
    history = action("history", "add this project's commit messages, as the closed issues of its functions")
    history.add_argument(
        "--commits", metavar="N", type=_count, default=_COMMITS, help="the latest (default: %(default)s)"
    )
    for parser in (docs, issues, qa, history):
        parser.add_argument("--licence", metavar="NAME", help="for reports, where the source states none")
    for parser in (issues, qa):
        help = "stop instead of waiting longer for a rate limit (default: %(default)s)"
        parser.add_argument("--max-wait", metavar="SECONDS", type=_count, default=_LONGEST_WAIT, help=help)
    embed = action("embed", "embed all documents now, instead of when a search first needs them")
    embed.add_argument("--replace", action="store_true", help="drop all vectors first, as for another model")
    action("list", "show what is indexed")
    remove = action("remove", "remove a source that `llmgen index list` shows")
    remove.add_argument("kind", choices=_KINDS)
    remove.add_argument("name", metavar="NAME")

    about = "show what would be retrieved"
    search = commands.add_parser("search", help=about, description=f"{about.capitalize()}.", parents=[common])
    search.add_argument("query", metavar="QUERY")
    search.add_argument("--api", metavar="NAME", help="only documents that are linked to this API")
    search.add_argument("--documents", action="append", choices=_KINDS, help="only this source; repeatable")
    search.add_argument("--tokens", metavar="N", type=_budget, default=argparse.SUPPRESS, help="or `whole`")
    search.set_defaults(action="search")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _budget(text: str) -> int | None:
    return None if text == "whole" else _count(text)


def _run(arguments: argparse.Namespace) -> int:
    from pytest_llmgen._core.errors import LlmgenError
    from pytest_llmgen._report.text import printable
    from pytest_llmgen._retrieval.store import require_extra

    try:
        require_extra()
        from pytest_llmgen._retrieval.actions import run

        run(arguments)
    except LlmgenError as error:
        print(printable(f"llmgen: {error}"), file=sys.stderr)
        return 1
    return 0
