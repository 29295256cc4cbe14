"""A module as javac sees it: its libraries, its classes, and the compiler that stays warm for it."""

import hashlib
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._java.builds.build import Build
from pytest_llmgen._java.builds.built import Built, with_errors
from pytest_llmgen._java.jvm import QUICK, Field, Jvm, compiled, joined
from pytest_llmgen._java.source import layout
from pytest_llmgen._java.source.index import JavaIndex, java_files
from pytest_llmgen._java.write.wrapping import line_length
from pytest_llmgen._sandbox.folders import remove_tree

_JUNIT_5, _JUNIT_4, _MOCKITO = "org.junit.jupiter.api.Test", "org.junit.Test", "org.mockito.Mockito"
_TOOL_SOURCES = ["ClassFiles.java", "tools/*.java", "agent/*.java"]
# A class file's major version is this much above its Java release.
_MAJOR_VERSION_OFFSET = 44
_PART_OF_JUNIT = re.compile("junit|opentest4j|hamcrest|apiguardian|jspecify")
_LOMBOK = re.compile(r"lombok(-(\d.*|debian))?\.jar")


class NoTests(SettingsError):
    """The module is not set up for JUnit tests. That stops only a run that has no other."""


class Project:
    """One module. `build` comes first. Where it fails, `resolve` still works, from the source."""

    def __init__(
        self, settings: Settings, index: JavaIndex, environment: Mapping[str, str], build: Build | None = None
    ) -> None:
        """`build` is that of all the modules in this run."""
        self.settings, self.index = settings, index
        self.module = layout.module_of(settings.root, settings.sources[0])
        self.line_length = line_length(settings.root, self.module)
        self._build = build or Build(settings, environment)
        self.cache, self.toolchain = self._build.cache, self._build.toolchain
        self.folder = Path(tempfile.mkdtemp(prefix="llmgen-")).resolve()
        self.instrumented = self.folder / "measured"
        self.built = Built(self.folder / "classes", self.folder / "test-classes", settings.classpath)
        self.broken: dict[Path, tuple[int, str]] = {}
        """The suspects that do not compile, each with the line and text of its first error."""
        self.release = self.toolchain.version
        self.junit, self.has_mockito = 5, False
        self._is_built = False
        self._classpath: Sequence[Path] = settings.classpath
        self._options: list[str] = []
        self._lessons: list[tuple[Field, ...]] = []
        self._private_sources: list[Path] | None = None
        self._known: dict[str, bool] = {}
        self._statics: dict[str, set[str]] = {}
        self._resolved: dict[str, list[dict[str, Any]]] = {}
        self._lock = threading.RLock()
        self.outlines: dict[str, dict[str, Any]] = {}
        """How to get an object of each type that a resolved method needs, by qualified name."""

    @property
    def classes(self) -> Path:
        return self.built.classes

    @cached_property
    def tool_classpath(self) -> list[Path]:
        """The classpath of our programs that rewrite classes."""
        jacoco = self._build.jars(self.module).jacoco(self.built.libraries)
        return [compiled(self.toolchain, self.cache, _TOOL_SOURCES, jacoco), *jacoco]

    @cached_property
    def tools(self) -> Jvm:
        """The JVM that compiles, resolves and instruments."""
        command = [str(self.toolchain.java), *QUICK, "-cp", joined(self.tool_classpath), "llmgen.Tools"]
        tools = Jvm(command, self.module, self.toolchain.environment)
        tools.ask("configure", self._classpath, self._options)
        for request in self._lessons:
            tools.ask(*request)
        return tools

    def teach(self, *request: Field) -> Any:
        """Asks the tools for something that they must remember, also after a `rest`."""
        answer = self.tools.ask(*request)
        self._lessons.append(request)
        return answer

    def rest(self) -> None:
        """Ends the tools' JVM until it is needed again. A build may have a hundred modules."""
        if tools := vars(self).pop("tools", None):
            tools.close()

    @cached_property
    def source_roots(self) -> list[Path]:
        """Whole roots, also where one file is selected: its neighbours must share its class loader."""
        roots = set()
        for path, name in self.index.packages.items():
            folder, package = (self.settings.root / path).parent, tuple(filter(None, name.split(".")))
            follows_package = package and folder.parts[-len(package) :] == package
            roots.add(folder.parents[len(package) - 1] if follows_package else folder)
        return sorted(roots)

    @property
    def test_roots(self) -> list[Path]:
        known = self.built.test_sources or [self.module / "src/test/java"]
        return sorted(root for root in {self.settings.out, *known} if root.is_dir())

    @cached_property
    def private_files(self) -> PrivateFiles:
        """First asked for after the build has run, since that makes more of them."""
        return PrivateFiles(self.settings.root)

    def _find_ignored_sources(self) -> None:
        """Finds the source files that git ignores. From then on no answer of the tools holds their values."""
        if self._private_sources is not None:
            return
        roots = [*self.source_roots, *self.test_roots, self.module / "src", *self.built.sources]
        roots += self.module.glob("target/generated-*sources/*")
        # Annotation processors have only the other sources to go by.
        files = java_files([root for root in roots if not root.match("generated-*sources/*annotations")])
        private = [file for file in files if file in self.private_files]
        if private:
            # Of two files that declare one class, such as a template and its copy, javac takes the first.
            self.teach("findIgnored", list(dict.fromkeys([*private, *files])), private)
        self._private_sources = private

    def build(self, suspects: Collection[Path] = ()) -> None:
        """`suspects` are test files that are about to be judged. One that does not compile is left out."""
        failure = None if self.settings.classpath else self._build_with_tool()
        if failure and not suspects:
            raise SettingsError(failure)
        built = self.built
        libraries = [*built.neighbours, *built.libraries] if built.visible is None else built.visible
        self._configure(libraries)
        self._find_libraries()
        self._find_ignored_sources()
        if self.settings.classpath:
            self._build_with_javac()
        self._find_release()
        if self.settings.classpath or failure:
            self._configure([self.classes, *libraries])
            self._compile_tests(suspects, failure)
        self.runner_classpath = [*built.libraries]
        if self.junit == 5:
            self.runner_classpath += self._build.jars(self.module).junit_launcher(built.libraries)
        sources = ["runner/*.java", f"junit/JUnit{self.junit}.java"]
        # Modules that have the same JUnit can then share one compiled runner.
        junit = [jar for jar in self.runner_classpath if _PART_OF_JUNIT.match(jar.name)]
        needed = junit if any(jar.name.startswith("junit") for jar in junit) else self.runner_classpath
        self.runner_classpath.insert(0, compiled(self.toolchain, self.cache, sources, needed))
        if "--enable-preview" in built.task.options and self.release == self.toolchain.version:
            self._options = ["--enable-preview", "--release", str(self.release)]
        elif self.release < self.toolchain.version:
            self._options = ["--release", str(self.release)]
        self._configure([self.classes, self.built.test_classes, *libraries, self.runner_classpath[0]])
        self._is_built = True

    def close(self) -> None:
        self.rest()
        remove_tree(self.folder)

    def existing(self, names: Iterable[str]) -> list[str]:
        """Those of these qualified names that are types which a test can see."""
        asked = list(names)
        if self._is_built:
            with self._lock:
                if new := sorted(set(asked) - self._known.keys()):
                    found = self.tools.ask("existing", new)
                    self._known |= {name: name in found for name in new}
        return [name for name in asked if self._known.get(name)]

    def statics(self, types: Iterable[str]) -> dict[str, set[str]]:
        """What a static import can take from each of these types. Nothing, where it does not exist."""
        asked = list(types)
        with self._lock:
            if new := sorted(set(asked) - self._statics.keys()):
                self._statics |= {name: set(found) for name, found in self.tools.ask("statics", new).items()}
        return {name: self._statics[name] for name in asked}

    @property
    def has_ignored_sources(self) -> bool:
        return bool(self._private_sources)

    def resolve(self, paths: Iterable[str]) -> None:
        """Many files at once are much quicker than one by one."""
        with self._lock:
            if new := {str(self.settings.root / path): path for path in paths if path not in self._resolved}:
                self._find_ignored_sources()
                answer = self._resolve(list(new))
                self._resolved |= {new[file]: methods for file, methods in answer["files"].items()}
                self.outlines |= answer["types"]

    def uses(self, name: str) -> dict[str, Any]:
        """What javac knows of a method: its callees, fields and types."""
        method = self.index.methods[name]
        self.resolve([method.path])
        member = "<init>" if method.member == "new" else method.member
        unknown = {"callees": [], "fields": [], "unresolved": [], "types": [], "calls": 0, "parameters": []}
        return next(
            (
                each
                for each in self._resolved[method.path]
                if (each["line"], each["name"]) == (method.last_line, member)
            ),
            unknown,
        )

    def _resolve(self, files: Sequence[str]) -> Any:
        roots = [] if self._is_built else self.source_roots
        jars = (*self.built.processors, *self.built.libraries)
        lombok = next((jar for jar in jars if _LOMBOK.fullmatch(jar.name)), None)
        if lombok is None:
            return self.tools.ask("resolve", files, roots, "")
        # Only for now, since a test may be unable to see its annotations.
        usual = self._classpath
        self._configure([*usual, lombok])
        try:
            return self.tools.ask("resolve", files, roots, lombok)
        finally:
            self._configure(usual)

    def _configure(self, classpath: Sequence[Path]) -> None:
        self._classpath = classpath
        self.tools.ask("configure", classpath, self._options)

    def _build_with_tool(self) -> str | None:
        """Returns what has gone wrong, where the main code was compiled all the same."""
        outcome = self._build.outcome(self.module)
        if self.module in outcome.modules:
            self.built = outcome.modules[self.module]
            return outcome.failure
        if outcome.failure:
            raise SettingsError(outcome.failure)
        raise NoTests(
            f"the build compiles no Java tests in {self.module}. Name a module with --llmgen-source."
        )

    def _find_libraries(self) -> None:
        found = self.tools.ask("existing", [_JUNIT_5, _JUNIT_4, _MOCKITO])
        versions = [version for version, name in ((5, _JUNIT_5), (4, _JUNIT_4)) if name in found]
        if not versions:
            where = "--llmgen-classpath" if self.settings.classpath else "its test dependencies"
            raise NoTests(
                f"the project has no JUnit. Add org.junit.jupiter:junit-jupiter, or junit:junit, to {where}."
            )
        usable = [version for version in self.built.task.junit if version in versions]
        if not usable:
            raise NoTests("Gradle would run no JUnit test. Add `useJUnitPlatform()` to its `test` task.")
        self.junit, self.has_mockito = usable[0], _MOCKITO in found

    def _build_with_javac(self) -> None:
        tests = java_files(self.test_roots)
        sources = sorted(set(java_files(self.source_roots)) - set(tests))
        jars = [(jar, jar.stat().st_mtime_ns) for entry in self.built.libraries for jar in _files_of(entry)]
        digest = hashlib.sha256(repr((self.toolchain.version, jars, sources)).encode())
        for file in sources:
            digest.update(_utf8(file))
        kept = self.cache / f"classes-{digest.hexdigest()[:12]}"
        if kept.exists() and not self._private_sources:
            shutil.copytree(kept, self.classes)
        else:
            if errors := self._compile(sources, self.classes):
                raise SettingsError(self._explained(errors))
            for stale in self.cache.glob("classes-*"):
                remove_tree(stale)
            # The constants of an ignored file are in its class, and in those that name them.
            if not self._private_sources:
                with tempfile.TemporaryDirectory(dir=self.cache) as partial:
                    shutil.move(shutil.copytree(self.classes, Path(partial, "classes")), kept)
        folders = (self.module / f"src/{part}/resources" for part in ("test", "main"))
        self.built = replace(self.built, resources=tuple(folder for folder in folders if folder.is_dir()))

    def _compile_tests(self, suspects: Collection[Path], failure: str | None) -> None:
        """After a `failure` of the build tool, this finds whether the suspects are all that is wrong."""
        out, files = self.folder / "test-classes", java_files(self.test_roots)
        by_real_path = {file.resolve(): file for file in suspects}
        while errors := self._compile(files, out):
            found = [(by_real_path.get(Path(file).resolve()), line, said) for file, line, said in errors]
            if not any(file for file, _, _ in found):
                raise SettingsError(failure or self._explained(errors))
            for file, line, said in found:
                if file:
                    self.broken.setdefault(file, (line, one_line(said)))
            files = [file for file in files if by_real_path.get(file.resolve()) not in self.broken]
        if failure and not self.broken:
            raise SettingsError(failure)
        if failure:
            resources = (self.built.test_classes, *self.built.resources)
            self.built = replace(self.built, test_classes=out, resources=resources)

    def _compile(self, files: Sequence[Path], out: Path) -> list[tuple[str, int, str]]:
        remove_tree(out)
        out.mkdir()
        return self.tools.ask("build", files, out) if files else []

    def _explained(self, errors: Sequence[tuple[str, int, str]]) -> str:
        root = f"{self.settings.root}/"
        shown = [f"{file.removeprefix(root)}:{line}: {one_line(said)}" for file, line, said in errors]
        fix = "Fix that."
        if any(re.match("package .* does not exist|cannot access", said) for _, _, said in errors):
            fix = "Add the missing library to --llmgen-classpath."
        elif all(re.search(r"Generated\d*Test\.java$", file) for file, _, _ in errors):
            fix = "Fix that, or remove the tests of methods that are gone with --llmgen-prune."
        return f"{with_errors('the project does not compile', shown)}\n  {fix}"

    def _find_release(self) -> None:
        sample = next((f for f in self.classes.rglob("*.class") if f.name != "module-info.class"), None)
        if sample is None:
            raise SettingsError(
                f"the build left no class in {self.classes}. Point --llmgen-source at one module's "
                "src/main/java, or give --llmgen-classpath."
            )
        self.release = int.from_bytes(sample.read_bytes()[6:8]) - _MAJOR_VERSION_OFFSET
        if self.release > self.toolchain.version:
            raise SettingsError(
                f"the build compiles for Java {self.release}, and {self.toolchain.javac} is of JDK "
                f"{self.toolchain.version}. Set JAVA_HOME to JDK {self.release} or later."
            )


def one_line(message: str) -> str:
    """A compiler's message, without the list of overloads that it tried."""
    lines = [" ".join(line.split()) for line in message.splitlines()]
    return "; ".join(line for line in lines[:3] if not line.startswith("location: class"))[:200]


def _files_of(entry: Path) -> list[Path]:
    return sorted(entry.rglob("*.class")) if entry.is_dir() else [entry]


def _utf8(file: Path) -> bytes:
    """A misread literal would be recorded as what the code returns."""
    content = file.read_bytes()
    try:
        content.decode()
    except UnicodeDecodeError as error:
        raise SettingsError(
            f"{file} is not UTF-8 text. Save it as that, or let Maven or Gradle build it."
        ) from error
    return content
