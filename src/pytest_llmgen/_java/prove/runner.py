"""The JVM that runs tests. It is started when needed, and again after a test has taken it down."""

import json
import os
import re
import site
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_llmgen._core.records import Rejected, Rejection
from pytest_llmgen._java.jvm import QUICK, Died, Jvm, argument_file, joined
from pytest_llmgen._java.prove.file_owners import SCRATCH, Owner, Owners
from pytest_llmgen._java.source.project import Project
from pytest_llmgen._sandbox.environment import without_credentials
from pytest_llmgen._sandbox.folders import remove_tree
from pytest_llmgen._sandbox.protocol import Launch

# The JVM ends a test by its processor time. This is for a JVM that no longer answers at all.
_PATIENCE, _GRACE_SECONDS = 12, 30
_OUT_OF_MEMORY_STATUS = 3
# A mutant may make loops this much longer before it counts as never ending.
_TURNS_FACTOR, _SPARE_TURNS = 10, 10_000
# Mockito's places in the trial's class, and addresses.
_VARYING = re.compile(r" ?-> at \S+|(?<=\w)@[0-9a-f]{5,8}\b|, hashCode: \d+")
_LONGEST_DETAILS = 300
_STRANGER = "stranger"
_STARTS_PROGRAMS = re.compile(r"PATH|LANG|SYSTEMROOT|(PYTHON|LD_|DYLD_|LC_|_?JAVA_|JDK_)\w*")
_MANIFEST = "Premain-Class: llmgen.Agent\nCan-Retransform-Classes: true\n"

PRIVATE = "private"
"""The dependency of a run that has used what comes from a file that git ignores."""


@dataclass(frozen=True)
class Thrown:
    types: tuple[str, ...]
    """Qualified, from its own class up to Throwable."""
    message: str
    frames: tuple[tuple[str, str, int], ...]
    """Class, method and line, from where it was thrown."""
    details: str = ""
    """More of the message, on one line."""

    @classmethod
    def of(cls, facts: dict[str, Any]) -> "Thrown":
        details = _VARYING.sub("", facts["details"])[:_LONGEST_DETAILS]
        return cls(tuple(facts["types"]), facts["message"], tuple(map(tuple, facts["frames"])), details)

    @property
    def kind(self) -> str:
        return self.types[0].rpartition(".")[2]

    @property
    def is_failed_check(self) -> bool:
        return "java.lang.AssertionError" in self.types

    @property
    def summary(self) -> str:
        message = self.message or self.details
        return self.kind if message in ("", "null") else f"{self.kind}: {message[:120]}"


@dataclass(frozen=True)
class Result:
    selector: str
    name: str
    status: str
    thrown: Thrown | None


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...] = ()
    hits: frozenset[str] = frozenset()
    events: list[Any] = field(default_factory=list)
    """What a probed test told `Watch`: each is a step's number, a label and facts."""
    step: int = -1
    stopped: Rejected | None = None
    """A limit or confinement ended it, or it depends on this machine. Then nothing that it saw is told."""
    leak: str = ""
    dependency: str = ""
    """What it used of this machine, such as the clock, where that was allowed."""
    outside: tuple[Path, ...] = ()
    """Likewise: what it looked for that is no file of the project."""
    uses_conventions: bool = False
    """It took a default of which there are few kinds, such as the locale or the charset."""
    cost_the_jvm: bool = False
    turns: int = 0
    """Of all the loops in the project and the test."""
    seconds: float = 0.0

    @property
    def turns_for_a_mutant(self) -> int:
        return _TURNS_FACTOR * self.turns + _SPARE_TURNS

    @property
    def failure(self) -> Rejected | None:
        if self.stopped:
            return self.stopped
        if not self.results:
            return Rejected(Rejection.FAILED, "JUnit does not run it")
        for result in self.results:
            if result.status == "skipped":
                return Rejected(Rejection.SKIPPED)
            if result.thrown:
                return Rejected(Rejection.FAILED, result.thrown.summary)
        return Rejected(Rejection.LEAKS, self.leak) if self.leak else None


class Runner:
    def __init__(
        self,
        project: Project,
        *,
        confined: bool,
        held_back: Sequence[str] | None = None,
        as_a_stranger: bool = False,
    ) -> None:
        """With `held_back`, it runs only those of a class's tests that the build would run, less these.

        A stranger has another name and home, and none of the user's variables.
        """
        self._project, self._confined, self._held_back = project, confined, held_back
        self._as_a_stranger = as_a_stranger
        self._jvm: Jvm | None = None
        self._scratch: Path | None = None
        self._unreadable: set[Path] = set()
        self._lock = threading.Lock()

    @cached_property
    def _owners(self) -> Owners:
        return Owners(self._project)

    def run(
        self,
        folders: Sequence[Path],
        selectors: Sequence[str],
        variation: int = 0,
        seconds: float = 0,
        *,
        most_turns: int = 0,
        portable: bool = True,
    ) -> Run:
        """In one fresh class loader. Each confined variation has its own clock, zone, locale and charset.

        Without `portable`, the tests may depend on this machine. Their messages must then not be shown.
        """
        project = self._project
        # Maven puts the resources beside the classes.
        resources = [project.built.test_classes, project.classes, *project.built.resources]
        visible = [*folders, project.instrumented, *resources]
        with self._lock:
            jvm = self._jvm = self._jvm or self._start()
            began = time.monotonic()
            try:
                limit = seconds and _PATIENCE * seconds + _GRACE_SECONDS
                numbers = map(str, (variation, seconds, most_turns))
                reply = jvm.ask("run", visible, selectors, sorted(self._unreadable), *numbers, seconds=limit)
            except Died as death:
                self.close()
                return Run(stopped=_why(death.status), cost_the_jvm=True)
            must_restart, outside = self._look_at_files(reply) if self._confined else (False, ())
            stopped = _objection(reply, outside, portable=portable) if self._confined else None
            if not reply["finished"]:
                stopped = stopped or Rejected(Rejection.TIMEOUT, "it does not finish within the time limit")
            # A thread that still runs would count towards the next test.
            must_restart = must_restart or not reply["finished"] or reply["leak"].endswith("running")
            if must_restart:
                self.close()
        if stopped:
            return Run(stopped=stopped, cost_the_jvm=must_restart)
        return Run(
            tuple(
                Result(chosen, name, status, error and Thrown.of(error))
                for chosen, name, status, error in reply["results"]
            ),
            frozenset(reply["hits"]),
            reply["events"],
            reply["step"],
            leak=reply["leak"],
            dependency=reply.get("dependency", ""),
            outside=outside,
            uses_conventions=reply.get("conventions", False),
            turns=reply["turns"],
            seconds=time.monotonic() - began,
        )

    def tests_of(self, class_name: str, seconds: float) -> Run:
        """Its results have the status `listed`, and selectors for names. Or one has failed."""
        return self.run([], [f"{class_name}#?"], seconds=seconds, portable=False)

    def _look_at_files(self, reply: dict[str, Any]) -> tuple[bool, tuple[Path, ...]]:
        """Whether a library may remember something from the run, and the paths that are not the project's."""
        owners = {Path(path): self._owners.of(Path(path)) for path in sorted(reply["paths"])}
        outside = tuple(path for path, owner in owners.items() if owner is not Owner.PROJECT)
        must_restart = reply["restart"] or any(reply["paths"][str(path)] for path in outside)
        private = {path for path, owner in owners.items() if owner is Owner.PRIVATE}
        must_restart = must_restart or not private <= self._unreadable
        self._unreadable |= private
        if private:
            reply["dependency"] = PRIVATE
        return must_restart, outside

    def close(self) -> None:
        if self._jvm:
            self._jvm.close()
        if self._scratch:
            remove_tree(self._scratch)
        self._jvm = self._scratch = None

    def _start(self) -> Jvm:
        project, settings = self._project, self._project.settings
        self._scratch = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=project.folder))
        temporary = self._scratch / "tmp"
        temporary.mkdir()
        task = project.built.task
        # Surefire enables assertions. Without the other flag, a frequent exception loses its frames.
        options = [*QUICK, "-ea", "-XX:-OmitStackTraceInFastThrow", f"-Dllmgen.release={project.release}"]
        environment = dict(project.toolchain.environment)
        if self._as_a_stranger:
            options += [f"-Duser.name={_STRANGER}", f"-Duser.home={self._scratch}"]
            environment = _strangers_environment(environment, self._scratch, settings.keep_env)
        environment |= task.variables
        options += task.options
        if self._held_back is not None:
            left_out = [*task.left_out, *map(re.escape, self._held_back)]
            choice = {"leftOut": left_out, "tags": task.tags, "excludedTags": task.excluded_tags}
            options += [f"-Dllmgen.{name}=" + "\n".join(items) for name, items in choice.items()]
        # Mockito 5 would attach this agent itself, from another process, which confinement forbids.
        agents = [jar for jar in project.built.libraries if "byte-buddy-agent" in jar.name]
        options += [f"-javaagent:{jar}" for jar in agents[:1]]
        prefix: list[str] = []
        if self._confined:
            writable = [temporary, *settings.allow.write]
            agent = self._agent(self._scratch / "agent.jar")
            options += [
                f"-Xmx{settings.trial_memory_mb}m",
                "-XX:+ExitOnOutOfMemoryError",
                f"-Djava.io.tmpdir={temporary}",
                f"-Xbootclasspath/a:{agent}",
                f"-javaagent:{agent}",
                f"-Dllmgen.rewriter={joined(project.tool_classpath)}",
                f"-Dllmgen.writable={joined([Path(os.devnull), *settings.allow.write])}",
                f"-Dllmgen.network={settings.allow.network}",
                f"-Dllmgen.subprocess={settings.allow.subprocess}",
            ]
            if os.name == "posix":
                limits = {"writable": list(map(str, writable)), "network": settings.allow.network}
                prefix = [sys.executable, "-P", "-m", f"{__package__}.confine", json.dumps(limits)]
            environment = self._without_credentials(environment)
        main = ["llmgen.Runner", f"llmgen.JUnit{project.junit}"]
        options += ["-cp", joined(project.runner_classpath)]
        arguments = argument_file(self._scratch / "arguments", options)
        folder = task.folder if task.folder and task.folder.is_dir() else project.module
        jvm = Jvm([*prefix, project.toolchain.java, arguments, *main], folder, environment)
        try:
            for library in ("junit", "mockito") if project.has_mockito and self._confined else ("junit",):
                jvm.ask("warm", library)
        except BaseException:
            jvm.close()
            raise
        return jvm

    def _agent(self, jar: Path) -> Path:
        """It holds only what the JDK's classes must see. The agent itself is on the classpath."""
        programs = self._project.runner_classpath[0]
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr("META-INF/MANIFEST.MF", _MANIFEST)
            for file in programs.glob("llmgen/gate/*.class"):
                archive.write(file, file.relative_to(programs))
        return jar

    def _without_credentials(self, environment: Mapping[str, str]) -> dict[str, str]:
        project, settings = self._project, self._project.settings
        launch = Launch(
            root=settings.root,
            cwd=project.module,
            args=(),
            ini_file=None,
            sys_path=(),
            environment=environment,
            out=settings.out,
            allow=settings.allow,
            seconds=settings.trial_seconds,
            memory_mb=settings.trial_memory_mb,
            keep_env=settings.keep_env,
        )
        return without_credentials(launch) | {"LLMGEN_TRIAL": "1"}


def _strangers_environment(ours: Mapping[str, str], home: Path, keep: Sequence[str]) -> dict[str, str]:
    needed = {name: value for name, value in ours.items() if name in keep or _STARTS_PROGRAMS.fullmatch(name)}
    # Python starts the JVM, and may find us by the user's home.
    python = {"PYTHONUSERBASE": site.getuserbase()}
    return needed | python | {"HOME": str(home)} | dict.fromkeys(("USER", "LOGNAME", "USERNAME"), _STRANGER)


def _objection(reply: dict[str, Any], outside: Sequence[Path], *, portable: bool) -> Rejected | None:
    """In this order, since a file's name may be made of a secret or of a variable's value."""
    dependency = reply["dependency"]
    if portable and dependency == PRIVATE:
        return Rejected(Rejection.OUTSIDE, "it uses what comes from a file that git ignores")
    if portable and dependency:
        return Rejected(Rejection.OUTSIDE, f"it depends on {dependency}")
    if reply["violation"]:
        reason, detail = reply["violation"]
        return Rejected(Rejection[reason], "" if dependency else detail)
    if portable and outside:
        detail = f"it looks for {outside[0].name}, which is no file of the project; use a temporary folder"
        return Rejected(Rejection.OUTSIDE, detail)
    return None


def _why(status: int) -> Rejected:
    if status == _OUT_OF_MEMORY_STATUS:
        return Rejected(Rejection.MEMORY, "it runs out of memory")
    if status < 0:
        return Rejected(Rejection.CRASH, "the JVM crashes or stops answering")
    return Rejected(Rejection.EXIT, "it ends the JVM")
