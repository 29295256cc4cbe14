"""What a run was asked to do. Each option is declared here, once. PYTEST_DONT_REWRITE

A field gives the flag, the ini key, the default and the help, and its type says how the value is read.
Every pytest run imports this module, so it stays light.
"""

from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

Step = Literal["seeds", "repair", "explore", "mutate"]
DocumentKind = Literal["docs", "issues", "qa"]
Kind = Literal["string", "args", "bool", "int", "float"]


@dataclass(frozen=True)
class Allowances:
    """What confinement lets a trial do beyond its scratch folder."""

    network: bool = False
    subprocess: bool = False
    write: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    """Private files that a trial sees as they are."""


class _Group:
    """A heading of `pytest --help`, and of docs/reference.md."""

    def __init__(self, title: str) -> None:
        self.title = title

    def __call__(self, metavar: str, help: str, default: Any = MISSING, **declared: Any) -> Any:
        """`declared` may give the option a `name` or a `kind` that does not follow from its field."""
        metadata = {"group": self.title, "metavar": metavar, "help": help, **declared}
        return field(default=default, kw_only=default is not MISSING, metadata=metadata)


_scope = _Group("what to cover, and where to write")
_action = _Group("what the run does")
_model = _Group("the model")
_budget = _Group("budgets")
_method = _Group("how tests are made")
_trials = _Group("trials")


@dataclass(frozen=True)
class Settings:
    """Paths are absolute."""

    root: Path
    sources: tuple[Path, ...] = _scope(
        "PATH", "Code to cover (default: from --cov, coverage's config or the layout)", name="source"
    )
    targets: tuple[str, ...] = _scope(
        "PATTERN", "Only this file, pkg.mod:Class.method with globs, or library API", (), name="target"
    )
    diff: str | None = _scope(
        "REF", "Show and test what changed since the merge base with this git reference", None
    )
    coverage_file: Path | None = _scope(
        "FILE", "Take the gaps from this coverage data file", None, name="coverage"
    )
    classpath: tuple[Path, ...] = _scope("PATHS", "For Java without a build tool", (), kind="string")
    out: Path = _scope("DIR", "Folder for the tests (default: generated/ in the test folder)")
    join: bool = _scope("", "Add the tests to each module's existing test file, where it has one", False)
    cache: Path = _scope("DIR", "Folder for cached replies (default: .llmgen_cache/)")
    reports: tuple[Path, ...] = _scope(
        "PATH", "Write a .json, .md, .html or .patch report", (), name="report"
    )
    log: Path | None = _scope("FILE", "Log each request, reply, verdict and traceback, without secrets", None)

    dry_run: bool = _action("", "Show the gaps and an estimate; send nothing and write no test", False)
    check: bool = _action(
        "", "Fail if a selected function is untested; use no model and write no test", False
    )
    review: bool = _action("", "Keep or drop each proposed test by hand", False)
    refresh: bool = _action("", "Record the observed values of failing generated tests anew", False)
    prune: bool = _action("", "Remove generated tests of functions that are gone", False)
    fail_on_findings: bool = _action("", "Fail the run if there is a finding", False)
    fail_on_changes: bool = _action("", "With --llmgen-diff, fail the run if any behaviour changed", False)
    dismiss: frozenset[str] = _action("ID", "Ignore the finding with this id", frozenset())

    model: str = _model("NAME", "A litellm name, local, local/<repo or folder>, command:LINE or none", "none")
    api_base: str | None = _model("URL", "The address of your own model server", None)
    model_size: Literal["auto", "small", "large"] = _model(
        "SIZE", "Prompt for a small or large model (default: auto)", "auto"
    )
    temperature: float = _model("T", "For the first request (default: 0)", 0.0, may_be_zero=True)
    request_timeout: float = _model("SECONDS", "Time limit for one request (default: 300)", 300.0)
    concurrency: int | None = _model("N", "Requests in flight (default: depends on the model)", None)

    max_cost: float | None = _budget("DOLLARS", "Cost budget (default: 2)", None, may_be_zero=True)
    max_tokens: int | None = _budget(
        "N", "Token budget (default: 2 million where the price is unknown)", None
    )
    max_time: float | None = _budget("SECONDS", "Time budget", None)
    max_tests: int | None = _budget("N", "Stop once this many tests are kept", None)
    rounds: int = _budget("N", "Requests for one function (default: 3)", 3)

    mode: Literal["coverage", "mutants", "bugs", "spec"] = _method(
        "MODE", "coverage (default), mutants, bugs or spec", "coverage"
    )
    prompt: str = _method("NAME", "A built-in prompt or a template file (default: guided)", "guided")
    conventions: str = _method("TEXT", "The project's rules for tests, or a file that holds them", "")
    style: Literal["auto", "pytest", "unittest"] = _method(
        "STYLE", "auto (default) follows your nearest test file; or pytest, or unittest", "auto"
    )
    context: Literal["analysis", "file", "none"] = _method(
        "KIND", "What the model sees: analysis (default), file or none", "analysis"
    )
    context_tokens: int = _method("N", "Token budget for one function's context (default: 1300)", 1300)
    retrieval: Literal["off", "basic", "api"] | None = _method(
        "MODE", "off, basic or api (the default where an index exists)", None
    )
    documents: frozenset[DocumentKind] = _method("KIND", "Retrieve only docs, issues or qa", frozenset())
    retrieval_tokens: int | None = _method(
        "N", "Token budget for a function's documents (600), or whole", 600, kind="string"
    )
    """None for whole documents."""
    embedding_model: str | None = _method("NAME", "The index's embedding model: a hub name or a folder", None)
    skip: frozenset[Step] = _method("STEP", "Leave out seeds, repair, explore or mutate", frozenset())
    oracle: Literal["observed", "predicted"] = _method(
        "KIND", "observed (default), or predicted to keep no recorded value", "observed"
    )
    no_private: bool = _method("", "Keep no test that touches a private name", False)

    allow: Allowances = _trials(
        "WHAT", "Let trials use network, subprocess, write:PATH or read:PATH", Allowances(), kind="args"
    )
    keep_env: tuple[str, ...] = _trials(
        "NAME", "Let trials read this variable, though it looks like a credential", ()
    )
    trial_seconds: float = _trials("SECONDS", "Time limit for one run of one test (default: 5)", 5.0)
    trial_memory_mb: int = _trials(
        "MB", "Memory limit for a trial (default: 2048)", 2048, name="trial-memory"
    )

    package_outs: tuple[tuple[Path, Path], ...] = field(default=(), kw_only=True)
    """In a monorepo: each package that has tests of its own, with its output folder. `out` takes the rest."""

    @property
    def outs(self) -> list[Path]:
        return list(dict.fromkeys([self.out, *(out for _, out in self.package_outs)]))

    def out_for(self, path: str) -> Path:
        """`path` is that of a source file, from the root."""
        around = [pair for pair in self.package_outs if (self.root / path).is_relative_to(pair[0])]
        return max(around)[1] if around else self.out


class Option:
    """The flag and the ini key of one field of `Settings`."""

    def __init__(self, attribute: str, hint: Any, declared: Any) -> None:
        self.attribute = attribute
        self.name: str = declared.get("name", attribute.replace("_", "-"))
        self.flag = f"--llmgen-{self.name}"
        self.key = "llmgen_" + self.name.replace("-", "_")
        self.group: str = declared["group"]
        self.metavar: str = declared["metavar"]
        self.help: str = declared["help"]
        self.may_be_zero: bool = declared.get("may_be_zero", False)
        self.kind: Kind = declared.get("kind") or _kind(hint)
        """The key's type in pytest's terms; "args" is repeatable."""
        self.choices = _choices(hint)


def _kind(hint: Any) -> Kind:
    if get_origin(hint) in (tuple, frozenset):
        return "args"
    kinds: dict[Any, Kind] = {bool: "bool", int: "int", float: "float"}
    first = (*get_args(hint), hint)[0]
    return kinds.get(first, "string")


def _choices(hint: Any) -> tuple[str, ...]:
    if get_origin(hint) is Literal:
        return get_args(hint)
    return tuple(choice for part in get_args(hint) for choice in _choices(part))


OPTIONS = tuple(Option(each.name, each.type, each.metadata) for each in fields(Settings) if each.metadata)

DAILY = ("model", "target", "diff", "mode", "dry-run", "check", "review", "refresh", "report")
"""`pytest --help` shows these first, after --llmgen itself."""
