"""The project as javac sees it: its libraries, its classes, and the compiler that stays warm for it."""

import hashlib
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.files import ignored_folder
from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._core.settings import Settings
from pytest_llmgen._java.jvm import QUICK, Jvm, compiled, joined
from pytest_llmgen._java.source import layout
from pytest_llmgen._java.source.index import JavaIndex, java_files
from pytest_llmgen._java.source.toolchain import Toolchain
from pytest_llmgen._java.write.wrapping import line_length
from pytest_llmgen._sandbox.folders import remove_tree

_JUNIT_5, _JUNIT_4, _MOCKITO = "org.junit.jupiter.api.Test", "org.junit.Test", "org.mockito.Mockito"
_TOOL_SOURCES = ["ClassFiles.java", "tools/*.java", "agent/*.java"]
# A class file's major version is this much above its Java release.
_MAJOR_VERSION_OFFSET = 44
_ERRORS_SHOWN = 5


class Project:
    """`build` comes first. Where it fails, `resolve` still works, from the source."""

    def __init__(self, settings: Settings, index: JavaIndex, environment: Mapping[str, str]) -> None:
        self.settings, self.index = settings, index
        self.module = layout.module_of(settings.root, settings.sources[0])
        self.line_length = line_length(settings.root, self.module)
        self.cache = ignored_folder(settings.cache) / "java"
        self.cache.mkdir(exist_ok=True)
        self.toolchain = Toolchain(environment, self.module, self.cache)
        self.libraries = list(settings.classpath)
        self.folder = Path(tempfile.mkdtemp(prefix="llmgen-")).resolve()
        self.classes, self.test_classes = self.folder / "classes", self.folder / "test-classes"
        self.instrumented = self.folder / "measured"
        self.resources: list[Path] = []
        self.release = self.toolchain.version
        self.junit, self.has_mockito = 5, False
        self._built = False
        self._private_sources: list[Path] | None = None
        self._known: dict[str, bool] = {}
        self._statics: dict[str, set[str]] = {}
        self._resolved: dict[str, list[dict[str, Any]]] = {}
        self._lock = threading.RLock()
        self.outlines: dict[str, dict[str, Any]] = {}
        """How to get an object of each type that a resolved method needs, by qualified name."""

    @cached_property
    def tool_classpath(self) -> list[Path]:
        """The classpath of our programs that rewrite classes."""
        jacoco = self.toolchain.jacoco(self.libraries)
        return [compiled(self.toolchain, self.cache, _TOOL_SOURCES, jacoco), *jacoco]

    @cached_property
    def tools(self) -> Jvm:
        """The JVM that compiles, resolves and instruments."""
        command = [str(self.toolchain.java), *QUICK, "-cp", joined(self.tool_classpath), "llmgen.Tools"]
        tools = Jvm(command, self.module, self.toolchain.environment)
        tools.ask("configure", self.libraries, [])
        return tools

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
        return sorted(root for root in {self.settings.out, self.module / "src/test/java"} if root.is_dir())

    @cached_property
    def private_files(self) -> PrivateFiles:
        """First asked for after Maven has run, since that makes more of them."""
        return PrivateFiles(self.settings.root)

    def _find_ignored_sources(self) -> None:
        """Finds the source files that git ignores. From then on no answer of the tools holds their values."""
        if self._private_sources is not None:
            return
        generated = [
            folder
            for folder in self.module.glob("target/generated-*sources/*")
            # Annotation processors have only the other sources to go by.
            if not folder.name.endswith("annotations")
        ]
        files = java_files([*self.source_roots, *self.test_roots, self.module / "src", *generated])
        private = [file for file in files if file in self.private_files]
        if private:
            # Of two files that declare one class, such as a template and its copy, javac takes the first.
            self.tools.ask("findIgnored", list(dict.fromkeys([*private, *files])), private)
        self._private_sources = private

    def build(self) -> None:
        by_maven = not self.settings.classpath
        if by_maven and not (self.module / "pom.xml").exists():
            raise SettingsError(
                f"there is no pom.xml in {self.module}. Give the libraries, JUnit among them, with "
                "--llmgen-classpath; docs/java.md shows how to get them from Gradle."
            )
        if by_maven:
            self.libraries = self.toolchain.build_with_maven(self.folder / "classpath.txt")
            self.classes, self.test_classes = (self.module / "target" / f"{x}classes" for x in ("", "test-"))
            self.tools.ask("configure", self.libraries, [])
        self._find_libraries(by_maven)
        self._find_ignored_sources()
        if not by_maven:
            self._build_with_javac()
        self._find_release()
        self.runner_classpath = [*self.libraries]
        if self.junit == 5:
            self.runner_classpath += self.toolchain.junit_launcher(self.libraries)
        sources = ["runner/*.java", f"junit/JUnit{self.junit}.java"]
        self.runner_classpath.insert(0, compiled(self.toolchain, self.cache, sources, self.runner_classpath))
        release = ["--release", str(self.release)] if self.release < self.toolchain.version else []
        visible = [self.classes, self.test_classes, *self.libraries, self.runner_classpath[0]]
        self.tools.ask("configure", visible, release)
        self._built = True

    def close(self) -> None:
        if "tools" in vars(self):
            self.tools.close()
        remove_tree(self.folder)

    def existing(self, names: Iterable[str]) -> list[str]:
        """Those of these qualified names that are types which a test can see."""
        asked = list(names)
        if self._built:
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
                answer = self.tools.ask("resolve", list(new), [] if self._built else self.source_roots)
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

    def _find_libraries(self, by_maven: bool) -> None:
        found = self.tools.ask("existing", [_JUNIT_5, _JUNIT_4, _MOCKITO])
        if _JUNIT_5 not in found and _JUNIT_4 not in found:
            where = "pom.xml" if by_maven else "--llmgen-classpath"
            raise SettingsError(
                f"the project has no JUnit. Add org.junit.jupiter:junit-jupiter, or junit:junit, to {where}."
            )
        self.junit, self.has_mockito = 5 if _JUNIT_5 in found else 4, _MOCKITO in found

    def _build_with_javac(self) -> None:
        tests = java_files(self.test_roots)
        sources = sorted(set(java_files(self.source_roots)) - set(tests))
        jars = [(jar, jar.stat().st_mtime_ns) for entry in self.libraries for jar in _files_of(entry)]
        digest = hashlib.sha256(repr((self.toolchain.version, jars, sources)).encode())
        for file in sources:
            digest.update(_utf8(file))
        kept = self.cache / f"classes-{digest.hexdigest()[:12]}"
        if kept.exists() and not self._private_sources:
            shutil.copytree(kept, self.classes)
        else:
            self._compile(sources, self.classes)
            for stale in self.cache.glob("classes-*"):
                remove_tree(stale)
            # The constants of an ignored file are in its class, and in those that name them.
            if not self._private_sources:
                with tempfile.TemporaryDirectory(dir=self.cache) as partial:
                    shutil.move(shutil.copytree(self.classes, Path(partial, "classes")), kept)
        self.tools.ask("configure", [self.classes, *self.libraries], [])
        self._compile(tests, self.test_classes)
        folders = (self.module / f"src/{part}/resources" for part in ("test", "main"))
        self.resources = [folder for folder in folders if folder.is_dir()]

    def _compile(self, files: Sequence[Path], out: Path) -> None:
        out.mkdir()
        errors = self.tools.ask("build", files, out) if files else []
        if errors:
            root = f"{self.settings.root}/"
            shown = [f"{file.removeprefix(root)}:{line}: {one_line(said)}" for file, line, said in errors]
            fix = "Fix that."
            if any(re.match("package .* does not exist|cannot access", said) for _, _, said in errors):
                fix = "Add the missing library to --llmgen-classpath."
            elif all(re.search(r"Generated\d*Test\.java$", file) for file, _, _ in errors):
                fix = "Fix that, or remove the tests of methods that are gone with --llmgen-prune."
            raise SettingsError("\n  ".join(["the project does not compile:", *shown[:_ERRORS_SHOWN], fix]))

    def _find_release(self) -> None:
        sample = next((f for f in self.classes.rglob("*.class") if f.name != "module-info.class"), None)
        if sample is None:
            raise SettingsError(
                f"the build left no class in {self.classes}. Point --llmgen-source at one module's "
                "src/main/java, or give --llmgen-classpath."
            )
        self.release = int.from_bytes(sample.read_bytes()[6:8]) - _MAJOR_VERSION_OFFSET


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
        raise SettingsError(f"{file} is not UTF-8 text. Save it as that, or let Maven build it.") from error
    return content
