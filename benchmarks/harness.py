"""What the benchmarks share: scratch projects, a measured pytest run, and Markdown tables."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Session:
    exit_code: int
    output: str
    report: dict[str, Any]
    seconds: float
    own_megabytes: float
    """Peak resident memory of the user's pytest process."""
    all_megabytes: float
    """Peak memory of it and its children, with shared pages counted once."""
    cpu: float
    """Seconds, of all its processes."""
    own_cpu: float
    """Of the user's pytest process and of its own trial workers, without xdist's."""


def environment(extra_path: Iterable[Path] = ()) -> dict[str, str]:
    """Users have cached bytecode, so the benchmarks do too."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return variables | {"PYTHONPATH": os.pathsep.join(map(str, extra_path))}


def make_rootdir(project: Path) -> Path:
    """Keeps pytest from taking the settings, and the tests' folder, of a repository around the project."""
    # pytest reads this file last, so settings that the project has elsewhere still win.
    settings = project / "setup.cfg"
    text = settings.read_text("utf-8") if settings.exists() else ""
    if "[tool:pytest]" not in text:
        settings.write_text(text + "\n[tool:pytest]\n", "utf-8")
    return project


def unpack_sdist(work: Path, release: str, target: Path) -> Path:
    """The root of a fresh copy in `target`. The download is kept under `work`."""
    name, download = release.partition("==")[0], work / "sdists" / release.replace("==", "-")
    if not download.exists():
        only_sdist = ["--no-deps", "--no-binary", name, "--dest", str(download)]
        subprocess.run([sys.executable, "-m", "pip", "--quiet", "download", *only_sdist, release], check=True)
    shutil.rmtree(target, ignore_errors=True)
    shutil.unpack_archive(next(download.iterdir()), target, filter="data")
    return make_rootdir(next(target.iterdir()))


def generate(
    project: Path, flags: Sequence[str], variables: Mapping[str, str], *, weigh_all: bool = True
) -> Session:
    """Without `weigh_all`, which costs a tenth of a core, `all_megabytes` is 0."""
    report, log = project / "llmgen-report.json", project / "llmgen.log"
    command = [sys.executable, "-m", "pytest", "-q", "--llmgen", f"--llmgen-report={report}", *flags]
    began, own, total = time.perf_counter(), 0, 0
    cpu_before, own_cpu = children_seconds(), {}
    with log.open("wb") as stream:
        process = psutil.Popen(command, cwd=project, env=variables, stdout=stream, stderr=subprocess.STDOUT)
        while True:
            with contextlib.suppress(psutil.Error):
                own = max(own, process.memory_info().rss)
                if weigh_all:
                    total = max(total, sum(map(_share, [process, *process.children(recursive=True)])))
                own_cpu[process.pid] = sum(process.cpu_times()[:2])
                for child in process.children():
                    if "pytest_llmgen._sandbox" in child.cmdline():
                        own_cpu[child.pid] = max(own_cpu.get(child.pid, 0), tree_seconds(child))
            with contextlib.suppress(psutil.TimeoutExpired):
                exit_code = process.wait(_SAMPLE_SECONDS)
                break
    seconds, output = time.perf_counter() - began, log.read_text("utf-8")
    if not report.exists():
        raise SystemExit(f"pytest wrote no report in {project}:\n{output}")
    figures = (seconds, own / 1e6, total / 1e6, children_seconds() - cpu_before, sum(own_cpu.values()))
    return Session(exit_code, output, json.loads(report.read_bytes()), *figures)


def _share(process: psutil.Process) -> int:
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return 0
    return int(getattr(memory, "pss", memory.uss))


def tree_seconds(process: psutil.Process) -> float:
    """The CPU time so far of a running process and of all that it has started."""
    seconds = 0.0
    with contextlib.suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                seconds += sum(each.cpu_times()[:4])
    return seconds


def children_seconds() -> float:
    """The CPU time of all the processes that this one has waited for."""
    return sum(psutil.Process().cpu_times()[2:4])


@contextlib.contextmanager
def serving(script: Path, *arguments: object) -> Iterator[str]:
    """Runs a server script that takes `--port` and prints its base URL."""
    command = [sys.executable, str(script), *map(str, arguments), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|" + "---|" * len(names))
