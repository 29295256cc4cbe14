"""Line coverage of library APIs with no model, without and with the libraries' guides and examples.

`draw` prints the list in retrieval_apis.toml, by the rule that is stated there. `measure` takes that list.
Arguments after `--` go to pytest. Run it again to go on after an interruption.
"""

import argparse
import ast
import hashlib
import importlib
import inspect
import json
import os
import pkgutil
import re
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import textwrap
import tomllib
from collections.abc import Iterator
from functools import reduce
from itertools import zip_longest
from pathlib import Path
from typing import Any

import coverage
from harness import environment, print_header, print_row, unpack_sdist

LIBRARIES = tomllib.loads(Path(__file__).with_name("retrieval_apis.toml").read_text("utf-8"))
MEASURED, FOR_DEVELOPMENT = 100, 24
FEWEST_STATEMENTS = 5
# Mutants would take much of the time, and reach no line.
FLAGS = ["--llmgen-model=none", "--llmgen-skip=mutate"]
LEFT_OUT = {"tests", "conftest", "drawing", "diagram", "serving"}


def fetch(work: Path, name: str) -> tuple[Path, list[Path]]:
    """The folder in which the library is installed, and those of its guides and examples."""
    release, source = LIBRARIES[name]["release"], work / "releases" / name
    # Only under this name do a library's own data files count as installed, and not as this machine's.
    installed = work / "installed" / name / "site-packages"
    if not installed.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*install, installed, release], check=True)
    root = next(source.iterdir()) if source.exists() else unpack_sdist(work, release, source)
    return installed, [root / folder for folder in LIBRARIES[name]["folders"]]


def function_named(name: str) -> Any:
    top, *parts = name.split(".")
    found = reduce(lambda holder, part: getattr(holder, part, None), parts, importlib.import_module(top))
    return inspect.unwrap(getattr(found, "__func__", found))


def public_names(module_name: str) -> Iterator[str]:
    try:
        module = importlib.import_module(module_name)
    except ImportError:  # it needs an optional package
        return
    for name, value in list(vars(module).items()):
        yield f"{module_name}.{name}"
        if inspect.isclass(value) and value.__name__ == name:
            yield from (f"{module_name}.{name}.{member}" for member in vars(value))
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not inner.name.startswith("_") and inner.name not in LEFT_OUT:
            yield from public_names(f"{module_name}.{inner.name}")


def public_functions(package: str) -> list[str]:
    """Each under its shortest name."""
    names: dict[Any, str] = {}
    for name in sorted(public_names(package), key=lambda name: (name.count("."), name)):
        function = function_named(name)
        if "._" in name or not inspect.isfunction(function) or not name.endswith(f".{function.__name__}"):
            continue
        home = function.__globals__["__name__"].split(".")
        if home[0] == package and LEFT_OUT.isdisjoint(home) and "<" not in function.__code__.co_qualname:
            names.setdefault(function.__code__, name)
    return [name for code, name in names.items() if statements_in(code) >= FEWEST_STATEMENTS]


def statements_in(code: Any) -> int:
    source = inspect.getsource(code)
    tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    function = next(
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    count = sum(isinstance(node, ast.stmt) for node in ast.walk(function))
    return count - 1 - (ast.get_docstring(function) is not None)


def is_shown(name: str, pages: list[str]) -> bool:
    *_, owner, word = name.split(".")
    is_method = "." in function_named(name).__code__.co_qualname
    call = re.compile(rf"\.{word}\(" if is_method else rf"(?<!def )\b{word}\(")
    return any(word in page and call.search(page) and (not is_method or owner in page) for page in pages)


def candidates(work: Path, name: str) -> list[str]:
    installed, folders = fetch(work, name)
    sys.path.insert(0, str(installed))
    files = [
        file for folder in folders for file in folder.rglob("*") if file.suffix in (".rst", ".md", ".py")
    ]
    pages = [file.read_text("utf-8", errors="replace") for file in files if "test" not in file.name]
    public = public_functions(name)
    shown = [each for each in public if is_shown(each, pages)]
    print(f"# {name}: {len(shown)} of {len(public)}")
    return sorted(shown, key=lambda each: hashlib.sha256(each.encode()).hexdigest())


def draw(work: Path) -> None:
    turns = zip_longest(*(candidates(work, name) for name in LIBRARIES))
    drawn = [api for turn in turns for api in turn if api]
    for name, library in LIBRARIES.items():
        print(f'\n[{name}]\nrelease = "{library["release"]}"\nfolders = {json.dumps(library["folders"])}')
        for key, apis in ("measured", drawn[:MEASURED]), ("development", drawn[MEASURED:][:FOR_DEVELOPMENT]):
            words = " ".join(sorted(api.partition(".")[2] for api in apis if api.startswith(f"{name}.")))
            print(f'{key} = """\n{textwrap.indent(textwrap.fill(words, 104), "  ")}"""')


def lines_covered(project: Path, apis: list[str], variables: dict[str, str]) -> dict[str, float]:
    """Percent of the statements in each API's body that the written tests run, by coverage.py alone."""
    for api in apis:
        pkgutil.resolve_name(api)  # imports its module
    codes = {api: function_named(api).__code__ for api in apis}
    include = ",".join(sorted({code.co_filename for code in codes.values()}))
    pytest = ["-m", "pytest", "-q"]
    command = [sys.executable, "-m", "coverage", "run", f"--include={include}", *pytest]
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)
    if done.returncode not in (0, 5):  # 5: no test was written
        raise SystemExit(f"the tests in {project} fail:\n{done.stdout}")
    measured = coverage.Coverage(project / ".coverage", config_file=False)
    measured.load()
    scores = {}
    for api, code in codes.items():
        _, statements, _, missing, _ = measured.analysis2(code.co_filename)
        source, first = inspect.getsourcelines(code)
        header = next(at for at, line in enumerate(source, first) if re.match(r"\s*(async )?def ", line))
        body = {line for line in statements if header < line < first + len(source)}
        scores[api] = 100 * len(body - set(missing)) / len(body)
    return scores


def measure(options: argparse.Namespace, name: str, mode: str) -> dict[str, Any]:
    project = options.work / options.label / f"{name}-{mode}"
    saved = project.with_suffix(".json")
    installed, folders = fetch(options.work, name)
    if not saved.exists():
        sys.path.insert(0, str(installed))
        shutil.rmtree(project, ignore_errors=True)
        project.mkdir(parents=True)
        (project / "pytest.ini").write_text("[pytest]\naddopts = -p pytest_llmgen.plugin\n")
        inherited = map(Path, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep)))
        # Whatever other plugins are installed here, they only cost time.
        variables = environment([installed, *inherited]) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        llmgen = Path(sysconfig.get_path("scripts"), "llmgen")
        for folder in folders if mode == "api" else ():
            index = [llmgen, "index", "docs", folder]
            subprocess.run(index, cwd=project, env=variables, check=True, stdout=sys.stderr)
        apis = [f"{name}.{each}" for each in LIBRARIES[name][options.apis].split()]
        flags = [*FLAGS, f"--llmgen-retrieval={mode}", *(f"--llmgen-target={a}" for a in apis)]
        command = [sys.executable, "-m", "pytest", "-q", "--llmgen", "--llmgen-report=report.json", *flags]
        before = cpu_seconds()
        with (project / "output.txt").open("wb") as output:
            subprocess.run([*command, *options.flags], cwd=project, env=variables, stdout=output, check=False)
        report = json.loads((project / "report.json").read_bytes())
        result = {"seconds": cpu_seconds() - before, "tests": len(report["tests"])}
        if report["stopped"] or report["error"]:
            raise SystemExit(f"the run in {project} did not finish")
        saved.write_text(json.dumps(result | {"lines": lines_covered(project, apis, variables)}, indent=1))
    return dict(json.loads(saved.read_bytes()))


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def print_results(label: str, pairs: list[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    off, api = ([score for pair in pairs for score in pair[side]["lines"].values()] for side in (0, 1))
    gains = [after - before for before, after in zip(off, api, strict=True)]
    error = statistics.stdev(gains) / len(gains) ** 0.5
    print_row(
        [
            label,
            len(gains),
            f"{statistics.mean(off):.1f}",
            f"{statistics.mean(api):.1f}",
            f"{statistics.mean(gains):+.1f} ± {error:.1f}",
            f"{sum(gain > 0 for gain in gains)} / {sum(gain < 0 for gain in gains)}",
            " / ".join(str(sum(pair[side]["tests"] for pair in pairs)) for side in (0, 1)),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("draw", "measure"))
    parser.add_argument("--work", type=lambda text: Path(text).resolve(), default="build/retrieval")
    parser.add_argument("--label", default="seeds", help="this run's subfolder there")
    parser.add_argument("--only", action="append", choices=LIBRARIES, help="only this library; repeatable")
    parser.add_argument("--apis", choices=("measured", "development"), default="measured")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split], argparse.Namespace(flags=sys.argv[split + 1 :]))
    if options.action == "draw":
        draw(options.work)
        return
    print_header("library", "APIs", "off", "api", "gain ± standard error", "up / down", "tests")
    pairs = []
    for name in filter(lambda name: LIBRARIES[name][options.apis], options.only or LIBRARIES):
        pairs.append((measure(options, name, "off"), measure(options, name, "api")))
        print_results(name, pairs[-1:])
    print_results("all", pairs)


if __name__ == "__main__":
    main()
