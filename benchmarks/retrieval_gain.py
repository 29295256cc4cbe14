"""What retrieved text in a prompt does to the coverage of library APIs: one request for each API and mode.

A model is asked only about the APIs whose prompt differs from that without retrieval. The others would get
the same reply from the cache, so their gain is zero.

It needs scikit-learn, XGBoost, PyTorch and JAX, installed or on PYTHONPATH. Arguments after `--` go to
pytest, and name the model. Run it again to go on after an interruption.
"""

import argparse
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
from pathlib import Path

from harness import environment, generate, print_header, print_row

MODES = ("api", "basic")
LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
# Chosen before any run: documented, with branches, and no plotting.
APIS = {
    "sklearn": """
        utils.gen_batches utils.gen_even_slices utils.resample utils.compute_class_weight
        utils.compute_sample_weight utils.check_scalar utils.validation.check_symmetric
        utils.extmath.weighted_mode utils.multiclass.unique_labels preprocessing.normalize
        preprocessing.binarize cluster.estimate_bandwidth cluster.kmeans_plusplus
        covariance.empirical_covariance datasets.make_circles datasets.make_blobs""",
    "xgboost": "train cv DMatrix.set_info Booster.set_param",
    "torch": "nn.utils.rnn.pad_sequence nn.utils.rnn.pack_padded_sequence",
    "jax": "nn.standardize nn.one_hot",
}
# `basic` needs all of an index embedded, so it holds only the subpackages that those APIs are in.
SKLEARN_DOCS = [f"sklearn.{name}" for name in ("cluster", "covariance", "datasets", "preprocessing", "utils")]
DOCS = [*SKLEARN_DOCS, "xgboost", "torch.nn.utils.rnn", "jax.nn"]
# Without seeds and exploring, only the prompt can make a difference. The budgets suit a model on a CPU.
FLAGS = [
    "--llmgen-rounds=1",
    "--llmgen-skip=seeds,explore,mutate",
    "--llmgen-context-tokens=500",
    "--llmgen-retrieval-tokens=400",
    "--llmgen-trial-seconds=30",
    "--llmgen-trial-memory=8192",
    "--llmgen-request-timeout=1800",
]


def index(cache: Path, variables: dict[str, str]) -> None:
    done = cache / "indexed"
    if not done.exists():
        for package in DOCS:
            command = [LLMGEN, "index", "docs", package, f"--cache={cache}"]
            subprocess.run(command, check=True, env=variables, stdout=sys.stderr)
        done.touch()


def fresh(project: Path) -> Path:
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir(parents=True)
    (project / "pytest.ini").write_text("[pytest]\n")
    return project


def prompts(project: Path, package: str, flags: list[str], variables: dict[str, str]) -> dict[str, str]:
    """By function. Nothing is sent."""
    saved = project.with_suffix(".txt")
    if not saved.exists():
        first, *others = (f"{package}.{name}" for name in APIS[package].split())
        command = [LLMGEN, "context", first, *(f"--llmgen-target={name}" for name in others), *flags]
        shown = subprocess.run(command, cwd=fresh(project), env=variables, check=True, stdout=subprocess.PIPE)
        saved.write_bytes(shown.stdout)
    parts = re.split(r"(?m)^===== (\S+): .*\n", saved.read_text("utf-8"))[1:]
    return {name: text.strip() for name, text in zip(parts[::2], parts[1::2], strict=True)}


def covered(project: Path, function: str, flags: list[str], variables: dict[str, str]) -> float:
    """Percent of the function's own lines and branches, of those that importing it does not run."""
    saved = project.with_name(f"{project.name}.json")
    if not saved.exists():
        session = generate(fresh(project), [f"--llmgen-target={api_of(function)}", *flags], variables)
        if session.report["stopped"] or not session.report["targets"]:
            raise SystemExit(f"the run in {project} did not finish:\n{session.output}")
        saved.write_text(json.dumps(session.report))
    [target] = [each for each in json.loads(saved.read_bytes())["targets"] if each["name"] == function]
    return float(100 - 100 * target["missing_after"] / target["missing_before"])


def api_of(function: str) -> str:
    """The API that is, or holds, this function."""
    module, _, qualname = function.partition(":")
    package = module.partition(".")[0]
    [name] = [name for name in APIS[package].split() if name.rpartition(".")[2] in qualname.split(".")]
    return f"{package}.{name}"


def gains(
    work: Path, package: str, mode: str, flags: list[str], variables: dict[str, str]
) -> dict[str, float]:
    """For each function: the points that this mode covers more. NaN stands for the same prompt."""
    with_mode = {each: [*flags, f"--llmgen-retrieval={each}"] for each in ("off", mode)}
    before, after = (
        prompts(work / f"{package}-{each}", package, with_mode[each], variables) for each in with_mode
    )
    found = dict.fromkeys(before, math.nan)
    for function in (name for name in before if before[name] != after[name]):
        name = function.partition(":")[2]
        off, on = (
            covered(work / f"{name}-{each}", function, with_mode[each], variables) for each in with_mode
        )
        print(f"{function}: {off:.1f} off, {on:.1f} {mode}", file=sys.stderr)
        found[function] = on - off
    return found


def print_results(mode: str, found: dict[str, float]) -> None:
    differing = [gain for gain in found.values() if not math.isnan(gain)]
    everything = differing + [0.0] * (len(found) - len(differing))
    error = statistics.stdev(everything) / len(everything) ** 0.5
    moves = f"{sum(gain > 0 for gain in differing)} / {sum(gain < 0 for gain in differing)}"
    print_row([mode, len(found), len(differing), f"{statistics.mean(everything):+.1f} ± {error:.1f}", moves])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work", type=Path, default=Path("build/retrieval"), help="for the index and projects"
    )
    parser.add_argument("--label", default="default", help="this run's subfolder there")
    parser.add_argument("--only", action="append", choices=APIS, help="only this package; repeatable")
    parser.add_argument("--mode", action="append", choices=MODES, help="only this mode; repeatable")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    cache = options.work.resolve() / "index"
    variables = environment(
        Path(each).resolve() for each in os.getenv("PYTHONPATH", "").split(os.pathsep) if each
    )
    index(cache, variables)
    flags = [*FLAGS, f"--llmgen-cache={cache}", *sys.argv[split + 1 :]]
    print_header("mode", "functions", "with documents", "gain ± standard error", "up / down")
    for mode in options.mode or MODES:
        found: dict[str, float] = {}
        for package in options.only or APIS:
            found |= gains(cache.parent / options.label, package, mode, flags, variables)
        print_results(mode, found)


if __name__ == "__main__":
    main()
