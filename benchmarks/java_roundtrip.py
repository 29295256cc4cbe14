"""What becomes of a Java library's own tests when a scripted model hands them in?

Four fifths of the test methods are withdrawn. The model answers each request with those of them that cover
most of what its methods lack, whatever the prompt says. Seeds and exploring are off.

SOURCES is the folder in which `apt-get source java-diff-utils libcommons-csv-java` has run. JARS has
assertj-core.jar and h2.jar, from Debian's libassertj-core-java and libh2-java.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import print_header, print_row
from java import DEBIAN_JARS, TOOLS, Dots

from pytest_llmgen._core.log import logging_to
from pytest_llmgen._core.records import FileCoverage, KeptTest, Reply, Request, Target, Usage
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine.asking import prompt_tokens
from pytest_llmgen._engine.run import Engine
from pytest_llmgen._java.codebase import JavaCodebase
from pytest_llmgen._java.prove.runner import Runner
from pytest_llmgen._java.prove.trials import selector
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import describe, java_files, read
from pytest_llmgen._java.source.junit_class import JUnitClass, Member, has_tests
from pytest_llmgen._java.write.verify import class_name
from pytest_llmgen._llm.prompts import Prompter

MODULES = {"java-diff-utils": "java-diff-utils-4.9/java-diff-utils", "commons-csv": "commons-csv-1.9.0"}
LIBRARIES = [
    *TOOLS,
    *("junit-jupiter-params", "univocity-parsers", "hamcrest", "commons-io", "commons-lang3"),
    *("mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis"),
]
# They time the library, and need JMH and its rivals.
NO_TESTS = shutil.ignore_patterns("*Benchmark.java", "PerformanceTest.java")
TESTS_A_METHOD = 5
# A slower test, like one that fails here, is withdrawn for good.
LONGEST_SECONDS = 3


@dataclass(frozen=True)
class Test:
    path: Path
    """Within the module."""
    member: Member

    @property
    def id(self) -> str:
        return f"{self.path.as_posix()}::{self.member.name}"

    @property
    def is_spared(self) -> bool:
        return hashlib.sha256(self.id.encode()).digest()[0] % 5 == 0


def tests_of(module: Path) -> list[Test]:
    return [
        Test(file.relative_to(module), member)
        for file in java_files([module / "src/test/java"])
        if is_test_file(file)
        for member in JUnitClass(read(file)).tests.values()
    ]


def is_test_file(file: Path) -> bool:
    return any(map(has_tests, syntax.parts(syntax.parse(read(file)))))


def copy(module: Path, to: Path, without: Collection[Test] = ()) -> Path:
    """Helpers and set-up stay, since other classes may use them."""
    shutil.rmtree(to, ignore_errors=True)
    shutil.copytree(module / "src", to / "src", ignore=NO_TESTS)
    for file in java_files([to / "src/test/java"]):
        content = read(file).encode()
        gone = [test.member for test in without if to / test.path == file]
        for member in sorted(gone, key=lambda each: -each.start):
            content = content[: member.start].rstrip() + content[member.end :]
        # Maven would have copied the resources there.
        file.write_bytes(content.replace(b"target/test-classes/", b"src/test/resources/"))
    return to


def settings_for(module: Path, options: argparse.Namespace) -> Settings:
    jars = [DEBIAN_JARS / f"{name}.jar" for name in LIBRARIES]
    jars += [options.jars.resolve() / f"{name}.jar" for name in ("assertj-core", "h2")]
    sources, out = (module / "src/main/java",), module / "src/test/java"
    cache = module.parent / "cache"
    return Settings(module, sources, out, cache, classpath=tuple(jars), skip=frozenset(["seeds", "explore"]))


def hits_by_test(whole: Path, options: argparse.Namespace) -> dict[str, list[str]]:
    """JaCoCo's probes that each test sets, of those that pass. It is measured once."""
    stored = whole.parent / "hits.json"
    if not stored.exists():
        bare = copy(whole, whole.parent / "bare", tests_of(whole))
        with contextlib.closing(JavaCodebase(settings_for(bare, options), None, os.environ)) as codebase:
            codebase.survey()
            project, hits = codebase.project, {}
            classes = project.folder / "whole"
            assert not project.tools.ask("build", java_files([whole / "src/test/java"]), classes)
            with contextlib.closing(Runner(project, confined=False)) as runner:
                for test in tests_of(whole):
                    chosen = selector(class_name(test.path, read(whole / test.path)), test.member.name)
                    run = runner.run([classes], [chosen], seconds=LONGEST_SECONDS)
                    if not run.failure:
                        hits[test.id] = sorted(run.hits)
        stored.write_text(json.dumps(hits), encoding="utf-8")
    return json.loads(stored.read_bytes())


def own_names(module: Path) -> set[str]:
    """The types and methods that a model can only learn of from the project."""
    helpers = [file for file in java_files([module / "src/test/java"]) if not is_test_file(file)]
    files = [describe("", read(file)) for file in (*java_files([module / "src/main/java"]), *helpers)]
    names = {name.rpartition(".")[2] for file in files for name in file.types}
    names |= {method.member for file in files for method in file.methods}
    usual = ["java.lang.String", "java.util.List", "java.util.Map"]
    listing = subprocess.run(["javap", *usual], capture_output=True, text=True, check=True).stdout
    return names - set(re.findall(r"(\w+)\(", listing))


def names_used_by(test: Test) -> set[str]:
    calls = syntax.descendants(test.member.node, "method_invocation")
    types = (name for name in syntax.names(test.member.text) if name[0].isupper())
    return {*types, *(syntax.field(call, "name") for call in calls)}


class ScriptedModel:
    name, destination, small, concurrency = "scripted", "this machine", False, 1

    def __init__(self, whole: Path, reach: dict[Test, frozenset[str]], targets: Iterable[Target]) -> None:
        self._whole, self._reach = whole, dict(reach)
        self._gaps = {target.name: target.goals for target in targets}
        self._own_names = own_names(whole)
        self.served: list[Test] = []
        self.requests: list[dict[str, object]] = []
        self.needed = self.shown = 0

    def start(self) -> None: ...

    def close(self) -> None: ...

    def price(self, prompt_tokens: int, completion_tokens: int) -> float:
        return 0.0

    def complete(self, request: Request) -> Reply:
        usage = Usage(1, prompt_tokens(request), 0)
        if request.disputes:
            return Reply("", usage=usage)
        tests = [test for name in request.targets for test in self._take(self._gaps[name])]
        self.served += tests
        words = {word for message in request.messages for word in re.findall(r"\w+", message.content)}
        needed = [name for test in tests for name in sorted(names_used_by(test) & self._own_names)]
        missing = [name for name in needed if name not in words]
        self.needed += len(needed)
        self.shown += len(needed) - len(missing)
        self.requests.append({"targets": request.targets, "needed": needed, "missing": missing})
        blocks = (self._block(path, tests) for path in dict.fromkeys(test.path for test in tests))
        return Reply("\n".join(blocks), usage=usage)

    def _take(self, gaps: frozenset[str]) -> list[Test]:
        taken: list[Test] = []
        while len(taken) < TESTS_A_METHOD and any(gaps & goals for goals in self._reach.values()):
            best = min(self._reach, key=lambda test: (-len(gaps & self._reach[test]), len(test.member.text)))
            gaps -= self._reach.pop(best)
            taken.append(best)
        return taken

    def _block(self, path: Path, tests: Sequence[Test]) -> str:
        whole = JUnitClass(read(self._whole / path))
        others = whole.tests.keys() - {test.member.name for test in tests if test.path == path}
        return f"```java\n{whole.without(others).source}\n```"


def is_verbatim(kept: KeptTest, served: Sequence[Test]) -> bool:
    """But for its name, which may be taken, and for the name of its class."""

    def shape(code: str, name: str) -> str:
        tokens = syntax.tokens(syntax.parse(code)).replace(f" {name} (", " (", 1)
        return re.sub(r"\b\w+Test\b", "Test", tokens)

    written = shape(kept.code, kept.nodeid.rpartition("::")[2])
    return any(written == shape(test.member.text, test.member.name) for test in served)


def percent(files: Mapping[str, FileCoverage]) -> float:
    return 100 * sum(file.covered for file in files.values()) / sum(file.total for file in files.values())


def round_trip(name: str, context: str, options: argparse.Namespace) -> None:
    work = options.work.resolve() / name
    whole = copy(options.sources / MODULES[name], work / "whole")
    hits = hits_by_test(whole, options)
    withdrawn = [test for test in tests_of(whole) if not (test.is_spared and test.id in hits)]
    settings = replace(settings_for(copy(whole, work / context, withdrawn), options), context=context)
    with contextlib.closing(JavaCodebase(settings, None, os.environ)) as codebase:
        targets, probes = codebase.survey().targets, codebase.probes
        assert probes

        before = percent(codebase.measure())
        reach = {test: probes.reached(hits[test.id]) for test in withdrawn if test.id in hits}
        model = ScriptedModel(whole, reach, targets)
        with logging_to(work / f"{context}.log"), codebase.language() as language:
            engine = Engine(settings, language, Prompter(settings, small=False), model, None, Dots())
            outcome = engine.run(targets)
        gone, served = ({test.id for test in tests} for tests in (withdrawn, model.served))
        verbatim = [test for test in outcome.tests if is_verbatim(test, model.served)]
        failing = len(codebase.run_new_tests(verbatim))
        as_written = percent(codebase.measure())
        failing += len(codebase.run_new_tests([test for test in outcome.tests if test not in verbatim]))
        after = percent(codebase.measure())
        present = [test for test in tests_of(whole) if test.id not in gone or test.id in served]
        pasted = percent(probes.measure({hit for test in present for hit in hits[test.id]}))
    (work / f"{context}.json").write_text(json.dumps(model.requests, indent=1), encoding="utf-8")
    print(file=sys.stderr)
    print_row(
        [
            name,
            context,
            *(f"{each:.1f}" for each in (before, pasted, after)),
            *(f"{100 * (each - before) / (pasted - before):.0f}" for each in (after, as_written)),
            *(len(model.served), len(outcome.tests), len(verbatim), failing),
            f"{100 * model.shown / model.needed:.0f} of {model.needed}",
            outcome.usage.requests,
            f"{outcome.usage.prompt_tokens:,}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", metavar="SOURCES", type=Path)
    parser.add_argument("jars", metavar="JARS", type=Path)
    parser.add_argument("--library", action="append", choices=MODULES, help="default: both")
    parser.add_argument("--context", action="append", choices=["analysis", "file"], help="default: both")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/java-roundtrip"))
    options = parser.parse_args()
    print_header(
        "library", "context", "before", "pasted", "after", "recovered", "as_written", "served", "kept",
        "verbatim", "failing", "names_shown", "requests", "prompt tokens",
    )  # fmt: skip
    for name in options.library or MODULES:
        for context in options.context or ["analysis", "file"]:
            round_trip(name, context, options)


if __name__ == "__main__":
    main()
