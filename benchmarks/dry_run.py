"""Time a dry run on growing shares of a large package's source, with no tests to run."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import environment, print_header, print_row


def project_with(package, every, folder):
    """A project with every so-manieth module of the package, by size. Returns its lines."""
    shutil.rmtree(folder, ignore_errors=True)
    files = [path for path in package.rglob("*.py") if "tests" not in path.relative_to(package).parts]
    modules = [path for path in files if path.name not in ("__init__.py", "conftest.py")]
    modules.sort(key=lambda path: (path.stat().st_size, path))
    chosen = modules[every // 2 :: every] + [path for path in files if path.name == "__init__.py"]
    for path in chosen:
        copy = folder / path.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (folder / "tests").mkdir()
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests\npythonpath = .\n")
    return sum(path.read_bytes().count(b"\n") for path in chosen)


def dry_run(folder, name, flags):
    command = [sys.executable, "-m", "pytest", "-q", "--llmgen", "--llmgen-dry-run", *flags]
    command += [f"--llmgen-source={name}", "tests"]
    began = time.perf_counter()
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment(), stdout=log, stderr=log)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - began
    targets = re.search(r"estimate +([\d,]+) function", (folder / "log").read_text("utf-8"))[1]
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return targets, seconds, usage.ru_utime + usage.ru_stime, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="sympy==1.14.0")
    parser.add_argument("--model", default="local", help="whose prompts are estimated; it is never loaded")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/dry-run"))
    options = parser.parse_args()
    name, release = options.release.partition("=")[0], options.work.resolve() / options.release
    if not release.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", release, options.release], check=True)
    print_header("share", "lines", "targets", "seconds", "CPU seconds", "peak MB")
    for every in (8, 4, 2, 1):
        folder = options.work.resolve() / "project"
        lines = project_with(release / name, every, folder)
        targets, seconds, cpu, megabytes = dry_run(folder, name, [f"--llmgen-model={options.model}"])
        print_row([f"1/{every}", f"{lines:,}", targets, f"{seconds:.1f}", f"{cpu:.1f}", f"{megabytes:.0f}"])


if __name__ == "__main__":
    main()
