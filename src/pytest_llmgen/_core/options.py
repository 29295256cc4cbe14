"""The table of options. Every pytest run imports it, so it stays light. PYTEST_DONT_REWRITE"""

from typing import Literal

Kind = Literal["string", "args", "bool", "int", "float"]


class Option:
    """A flag and its ini key. `kind` is the key's type in pytest's terms; "args" is repeatable."""

    def __init__(self, name: str, kind: Kind, metavar: str, help: str) -> None:
        self.name = name
        self.kind = kind
        self.metavar = metavar
        self.help = help
        self.flag = f"--llmgen-{name}"
        self.key = "llmgen_" + name.replace("-", "_")


# docs/reference.md describes each, in these groups.
GROUPS = {
    "what to cover, and where to write": (
        Option(
            "source", "args", "PATH", "Code to cover (default: from --cov, coverage's config or the layout)"
        ),
        Option(
            "target", "args", "PATTERN", "Only this file, pkg.mod:Class.method with globs, or library API"
        ),
        Option(
            "diff", "string", "REF", "Only functions changed since the merge base with this git reference"
        ),
        Option("coverage", "string", "FILE", "Take the gaps from this coverage data file"),
        Option("classpath", "string", "PATHS", "For Java without a build tool"),
        Option("out", "string", "DIR", "Folder for the tests (default: generated/ in the test folder)"),
        Option("cache", "string", "DIR", "Folder for cached replies (default: .llmgen_cache/)"),
        Option("report", "args", "PATH", "Write a .json, .md, .html or .patch report"),
        Option("log", "string", "FILE", "Log each request, reply, verdict and traceback, without secrets"),
    ),
    "what the run does": (
        Option("dry-run", "bool", "", "Show the gaps and an estimate; send nothing and write no test"),
        Option(
            "check", "bool", "", "Fail if a selected function is untested; use no model and write no test"
        ),
        Option("review", "bool", "", "Keep or drop each proposed test by hand"),
        Option("refresh", "bool", "", "Record the observed values of failing generated tests anew"),
        Option("prune", "bool", "", "Remove generated tests of functions that are gone"),
        Option("fail-on-findings", "bool", "", "Fail the run if there is a finding"),
        Option("dismiss", "args", "ID", "Ignore the finding with this id"),
    ),
    "the model": (
        Option("model", "string", "NAME", "A litellm model name, local, local/<hub repo or folder>, or none"),
        Option("api-base", "string", "URL", "The address of your own model server"),
        Option("model-size", "string", "SIZE", "Prompt for a small or large model (default: auto)"),
        Option("temperature", "float", "T", "For the first request (default: 0)"),
        Option("request-timeout", "float", "SECONDS", "Time limit for one request (default: 300)"),
        Option("concurrency", "int", "N", "Requests in flight (default: depends on the model)"),
    ),
    "budgets": (
        Option("max-cost", "float", "DOLLARS", "Cost budget (default: 2)"),
        Option("max-tokens", "int", "N", "Token budget (default: 2 million where the price is unknown)"),
        Option("max-time", "float", "SECONDS", "Time budget"),
        Option("max-tests", "int", "N", "Stop once this many tests are kept"),
        Option("rounds", "int", "N", "Requests for one function (default: 3)"),
    ),
    "how tests are made": (
        Option("mode", "string", "MODE", "coverage (default), mutants, bugs or spec"),
        Option("prompt", "string", "NAME", "A built-in prompt or a template file (default: guided)"),
        Option("conventions", "string", "TEXT", "The project's rules for tests, or a file that holds them"),
        Option("style", "string", "STYLE", "Write pytest (default) or unittest tests"),
        Option("context", "string", "KIND", "What the model sees: analysis (default), file or none"),
        Option("context-tokens", "int", "N", "Token budget for one function's context (default: 900)"),
        Option("retrieval", "string", "MODE", "off, basic or api (the default where an index exists)"),
        Option("documents", "args", "KIND", "Retrieve only docs, issues or qa"),
        Option("retrieval-tokens", "string", "N", "Token budget for a function's documents (600), or whole"),
        Option("embedding-model", "string", "NAME", "The index's embedding model: a hub name or a folder"),
        Option("skip", "args", "STEP", "Leave out seeds, repair, explore or mutate"),
        Option("oracle", "string", "KIND", "observed (default), or predicted to keep no recorded value"),
        Option("no-private", "bool", "", "Keep no test that touches a private name"),
    ),
    "trials": (
        Option("allow", "args", "WHAT", "Let trials use network, subprocess, write:PATH or read:PATH"),
        Option(
            "keep-env", "args", "NAME", "Let trials read this variable, though it looks like a credential"
        ),
        Option("trial-seconds", "float", "SECONDS", "Time limit for one run of one test (default: 5)"),
        Option("trial-memory", "int", "MB", "Memory limit for a trial (default: 2048)"),
    ),
}
OPTIONS = tuple(option for group in GROUPS.values() for option in group)

DAILY = ("model", "target", "diff", "mode", "dry-run", "check", "review", "refresh", "report")
"""`pytest --help` shows these first, after --llmgen itself."""
