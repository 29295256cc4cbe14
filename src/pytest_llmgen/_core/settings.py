"""What a run was asked to do, resolved once from flags, ini keys and the environment."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Step = Literal["seeds", "repair", "explore", "mutate"]
DocumentKind = Literal["docs", "issues", "qa"]


@dataclass(frozen=True)
class Allowances:
    """What confinement lets a trial do beyond its scratch folder."""

    network: bool = False
    subprocess: bool = False
    write: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    """Private files that a trial sees as they are."""


@dataclass(frozen=True)
class Settings:
    """Paths are absolute."""

    root: Path
    sources: tuple[Path, ...]
    out: Path
    cache: Path
    targets: tuple[str, ...] = ()
    model: str = "none"
    model_size: Literal["auto", "small", "large"] = "auto"
    api_base: str | None = None
    reports: tuple[Path, ...] = ()
    dry_run: bool = False
    max_cost: float | None = None
    max_tokens: int | None = None
    max_time: float | None = None
    max_tests: int | None = None
    rounds: int = 3
    concurrency: int | None = None
    """None leaves it to the model."""
    request_timeout: float = 300.0
    mode: Literal["coverage", "mutants", "bugs", "spec"] = "coverage"
    prompt: str = "guided"
    """A built-in prompt's name, or a template file's path."""
    context: Literal["analysis", "file", "none"] = "analysis"
    context_tokens: int = 900
    temperature: float = 0.0
    skip: frozenset[Step] = frozenset()
    oracle: Literal["observed", "predicted"] = "observed"
    allow: Allowances = Allowances()
    keep_env: tuple[str, ...] = ()
    allow_private: bool = True
    dismiss: frozenset[str] = frozenset()
    trial_seconds: float = 5.0
    trial_memory_mb: int = 2048
    fail_on_findings: bool = False
    refresh: bool = False
    prune: bool = False
    style: Literal["pytest", "unittest"] = "pytest"
    conventions: str = ""
    """The project's rules for tests, in its own words, for the prompt."""
    diff: str | None = None
    """A git reference."""
    coverage_file: Path | None = None
    check: bool = False
    review: bool = False
    classpath: tuple[Path, ...] = ()
    retrieval: Literal["off", "basic", "api"] | None = None
    """None is `api` where an index exists, and else `off`."""
    documents: frozenset[DocumentKind] = frozenset()
    """Empty for all that are indexed."""
    retrieval_tokens: int | None = 600
    """None for whole documents."""
    embedding_model: str | None = None
