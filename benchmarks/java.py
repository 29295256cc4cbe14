"""Java on Guava: the size of contexts, tests from a model, and the speed of a trial.

GUAVA is the folder that `apt-get source guava-libraries` unpacks. The libraries are Debian's, as
`make programs` fetches them.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import psutil
from harness import print_header, print_row

from pytest_llmgen._core.records import Reply, Target, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.language import Results
from pytest_llmgen._engine.model import Model
from pytest_llmgen._engine.run import Engine
from pytest_llmgen._java import context
from pytest_llmgen._java.codebase import JavaCodebase
from pytest_llmgen._java.jvm import joined
from pytest_llmgen._java.language import JavaLanguage
from pytest_llmgen._java.prove.trials import Trials
from pytest_llmgen._java.rescue.mend import mend
from pytest_llmgen._java.source.gaps import Probes
from pytest_llmgen._java.source.imports import Imports
from pytest_llmgen._java.source.index import JavaIndex
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._llm.cache import ReplyCache
from pytest_llmgen._llm.factory import open_model
from pytest_llmgen._llm.prompts import Prompter

DEBIAN_JARS = Path(__file__).parents[1].resolve() / "build/programs/java-libraries/usr/share/java"
TOOLS = [
    *(f"junit-jupiter-{name}" for name in ("api", "engine")),
    *(f"junit-platform-{name}" for name in ("commons", "engine", "launcher")),
    *("opentest4j", "org.jacoco.core", "asm", "asm-commons", "asm-tree", "asm-analysis"),
]
JARS = [DEBIAN_JARS / f"{name}.jar" for name in ("jsr305", "error_prone_annotations", *TOOLS)]
# Fixed before the first run: all 7 methods of DoubleUtils that are not private, and the first 9 public
# methods, in source order, of a class for text, one for numbers and one with state.
# Each file fits a window of 8,192 tokens, so that the whole-file baseline has its chance.
FILES = ["math/DoubleUtils", "base/Strings", "primitives/UnsignedInts", "math/StatsAccumulator"]
METHODS_A_CLASS = 9
ARMS = {
    "analysis": "model, analysis",
    "file": "model, whole file",
    "no-model": "seeds and exploring",
    "no-model-all": "seeds and exploring, every method",
}


def settings_for(options: argparse.Namespace, files: Sequence[str], label: str) -> Settings:
    """A project of Guava's source with no tests. Its cache stays, so that a run can be resumed."""
    root = options.work.resolve()
    source = root / "src/main/java"
    if not source.exists():
        for part in ("guava/src", "futures/failureaccess/src"):
            shutil.copytree(options.guava / part, source, dirs_exist_ok=True)
    out = root / "results" / label
    shutil.rmtree(out, ignore_errors=True)
    sources = tuple(source / f"com/google/common/{file}.java" for file in files) or (source,)
    return Settings(root, sources, out, root / "cache", classpath=tuple(JARS))


def contexts(options: argparse.Namespace) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(options.tokenizer)
    settings = settings_for(options, [], "contexts")
    index = JavaIndex(settings.root, settings.sources)
    with contextlib.closing(Project(settings, index, os.environ)) as project:
        project.build()
        project.resolve(index.files)
        sizes, calls, unresolved, unmatched = [], 0, 0, 0
        for method in index.methods.values():
            entry = next(iter(index.callers(method)), method)
            text = context.build(project, method, entry, {}, settings.context_tokens).context
            sizes.append(len(tokenizer.encode(text)))
            uses = project.uses(method.name)
            calls, unresolved = calls + uses["calls"], unresolved + len(uses["unresolved"])
            unmatched += "line" not in uses
    whole = {path: len(tokenizer.encode(file.text)) for path, file in index.files.items()}
    print_header("measure", "value")
    print_row(["files parsed", f"{len(index.files)} of {len(index.files) + len(index.problems)}"])
    print_row(["methods and constructors", f"{len(sizes):,} ({unmatched} not found by javac)"])
    print_row(["mean context, tokens", f"{statistics.mean(sizes):.0f} (largest {max(sizes):,})"])
    print_row(
        ["mean whole file, tokens", f"{statistics.mean(whole[m.path] for m in index.methods.values()):,.0f}"]
    )
    print_row(["calls resolved", f"{100 - 100 * unresolved / calls:.2f}% of {calls:,}"])


class Apart(JavaLanguage):
    """Credits a reply with its own method only, so that every method is asked about and judged alone."""

    def __init__(self, project: Project, probes: Probes | None) -> None:
        super().__init__(project, probes, {})
        self.generated: set[str] = set()
        self.ran: set[str] = set()
        self.log: list[dict[str, object]] = []

    def from_reply(self, targets: Sequence[Target], reply: Reply) -> Results:
        results = super().from_reply(targets, reply)
        for target in targets:
            call = f"{self._methods[target.name].called}("
            if any(call in case.body for case in self._parsed(tuple(targets), reply).mended.cases):
                self.generated.add(target.name)
            if any(target.name in point.reach for point in results.starting_points):
                self.ran.add(target.name)
        names = [target.name for target in targets]
        self.log.append(
            {"targets": names, "reply": reply.text, "rejected": [r.detail for r in results.rejected]}
        )
        own = frozenset(goal for target in targets for goal in target.goals)
        mutants = frozenset(mutant for target in targets for mutant in self.mutants(target))
        tests = (replace(test, goals=test.goals & own, kills=test.kills & mutants) for test in results.tests)
        return replace(results, tests=tuple(tests))


class Dots:
    def sending(self, model: Model) -> None: ...

    def stage(self, name: str, total: int) -> None: ...

    def advance(self, target: str, usage: Usage, proved: int) -> None:
        print(".", end="", file=sys.stderr, flush=True)


def chosen(index: JavaIndex) -> Iterator[str]:
    for path, file in index.files.items():
        methods = [method for method in file.methods if not method.private and method.member != "new"]
        if not path.endswith("DoubleUtils.java"):
            methods = [method for method in methods if "public " in method.source.partition("{")[0]]
        yield from (method.name for method in methods[:METHODS_A_CLASS])


def generation(options: argparse.Namespace) -> None:
    print_header(
        "tests from", "methods", "generated", "compiled and ran", "kept", "tests", "their gaps closed",
        "their mutants killed", "coverage of the 4 files", "requests", "mean prompt tokens",
    )  # fmt: skip
    for arm in options.arm or ARMS:
        settings = settings_for(options, FILES, arm)
        if arm in ("analysis", "file"):
            settings = replace(
                settings,
                model=options.model,
                model_size="small",
                api_base=options.api_base,
                context=arm,
                rounds=options.rounds,
                concurrency=options.concurrency,
                request_timeout=1800,
                skip=frozenset(["seeds", "explore"]),
            )
        with contextlib.closing(JavaCodebase(settings, None, os.environ)) as codebase:
            index = codebase.project.index
            names = set(index.methods if arm == "no-model-all" else chosen(index))
            targets = [target for target in codebase.survey().targets if target.name in names]
            model = open_model(settings)
            replies = ReplyCache(settings.cache, settings.model)
            with contextlib.closing(Apart(codebase.project, codebase.probes)) as language:
                outcome = Engine(
                    settings, language, Prompter(settings, small=True), model, replies, Dots()
                ).run(targets)
                mutants = sum(len(language.mutants(target)) for target in targets)
            if outcome.error:
                raise SystemExit(outcome.error)
            failed = codebase.run_new_tests(outcome.tests)
            coverage = codebase.measure().values()
        kept = Counter(test.target for test in outcome.tests if test.nodeid not in failed)
        (settings.out / "replies.json").write_text(json.dumps(language.log, indent=1), encoding="utf-8")
        usage = outcome.usage
        gaps = sum(result.goals_before for result in outcome.targets)
        closed = gaps - sum(result.goals_after for result in outcome.targets)
        print(file=sys.stderr)
        print_row(
            [
                ARMS[arm],
                len(targets),
                len(language.generated) if model else "",
                len(language.ran) if model else "",
                len(names & kept.keys()),
                kept.total(),
                f"{100 * closed / gaps:.1f}% of {gaps}",
                f"{100 * outcome.mutants_killed / mutants:.1f}% of {mutants}",
                f"{100 * sum(file.covered for file in coverage) / sum(file.total for file in coverage):.1f}%",
                f"{usage.requests} (+{outcome.cached_replies} cached)",
                usage.prompt_tokens // usage.requests if usage.requests else "",
            ]
        )


def _processor_seconds() -> float:
    """Of this process and all its children, running or ended."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def speed(options: argparse.Namespace) -> None:
    """Each trial compiles one new test and runs it. Only the warm one also measures coverage, confined."""
    settings = settings_for(options, ["base/Strings"], "speed")
    with contextlib.closing(JavaCodebase(settings, None, os.environ)) as codebase:
        codebase.survey()
        project = codebase.project
        method, imports = project.index.methods["com.google.common.base:Strings.repeat"], Imports(project)
        trials = Trials(project, imports)
        folder = project.folder / "cold"
        folder.mkdir()
        classpath = joined([folder, project.classes, *JARS, DEBIAN_JARS / "junit-platform-console.jar"])
        classpath += os.pathsep + joined(project.runner_classpath[1:])

        def test(count: int) -> str:
            return (
                f'@Test void repeats() {{ assertEquals("{"ab" * count}", Strings.repeat("ab", {count})); }}'
            )

        def warm(count: int) -> None:
            cases = [imports.complete(case) for case in mend(test(count), method, ()).cases]
            with trials.compiled(cases, trials.as_kept, mend=False) as batch:
                assert trials.run(batch.test(0)).failure is None

        def cold(count: int) -> None:
            head = "import org.junit.jupiter.api.Test; import static org.junit.jupiter.api.Assertions.*;"
            (folder / "ColdTest.java").write_text(
                f"package {method.package}; {head} class ColdTest {{ {test(count)} }}"
            )
            launcher = [
                "org.junit.platform.console.ConsoleLauncher",
                "--fail-if-no-tests",
                "-c",
                f"{method.package}.ColdTest",
            ]
            for command in (
                [project.toolchain.javac, "-cp", classpath, "-d", folder, folder / "ColdTest.java"],
                [project.toolchain.java, "-cp", classpath, *launcher],
            ):
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        warm(1)
        wall, processor = Counter[str](), Counter[str]()
        for count in range(2, 2 + options.trials):
            for trial in (warm, cold):
                began, spent = time.perf_counter(), _processor_seconds()
                trial(count)
                wall[trial.__name__] += time.perf_counter() - began
                processor[trial.__name__] += _processor_seconds() - spent
        trials.close()
    print_header("seconds a trial", "warm", "cold", "ratio")
    for name, seconds in (("wall", wall), ("processor", processor)):
        means = [f"{seconds[kind] / options.trials:.3f}" for kind in ("warm", "cold")]
        print_row([name, *means, f"{seconds['cold'] / seconds['warm']:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["contexts", "generation", "speed"])
    parser.add_argument("guava", metavar="GUAVA", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/guava"), help="kept between runs")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--model", default="local")
    parser.add_argument("--api-base")
    parser.add_argument("--arm", action="append", choices=ARMS, help="default: all")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    {"contexts": contexts, "generation": generation, "speed": speed}[options.what](options)


if __name__ == "__main__":
    main()
