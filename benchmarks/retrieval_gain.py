"""Coverage of library APIs with retrieval off, basic and api: one request for each API and mode.

It needs scikit-learn, XGBoost, PyTorch and JAX, installed or on PYTHONPATH. Arguments after `--` go to
pytest, and name the model. Run it again to go on after an interruption.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from harness import environment, generate, print_header, print_row

MODES = ("off", "basic", "api")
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
    command = [str(Path(sysconfig.get_path("scripts"), "llmgen")), "index"]
    done = cache / "indexed"
    if not done.exists():
        for step in [*(["docs", package] for package in DOCS), ["embed"]]:
            subprocess.run(
                [*command, *step, f"--cache={cache}"], check=True, env=variables, stdout=sys.stderr
            )
        done.touch()


def measure(project: Path, package: str, flags: list[str], variables: dict[str, str]) -> dict[str, Any]:
    saved = project.with_name(f"{project.name}.json")
    if not saved.exists():
        shutil.rmtree(project, ignore_errors=True)
        project.mkdir(parents=True)
        (project / "pytest.ini").write_text("[pytest]\n")
        targets = [f"--llmgen-target={package}.{name}" for name in APIS[package].split()]
        session = generate(project, [*targets, *flags], variables)
        if session.report["stopped"] or not session.report["targets"]:
            raise SystemExit(f"the run in {project} did not finish:\n{session.output}")
        saved.write_text(json.dumps(session.report))
    return dict(json.loads(saved.read_bytes()))


def covered(report: dict[str, Any]) -> dict[str, float]:
    """Percent of each function's own lines and branches, of those that importing it does not run."""
    return {
        target["name"]: 100 - 100 * target["missing_after"] / target["missing_before"]
        for target in report["targets"]
        if target["missing_before"]
    }


def print_results(label: str, reports: dict[str, list[dict[str, Any]]]) -> None:
    scores = {mode: {k: v for report in reports[mode] for k, v in covered(report).items()} for mode in MODES}
    cells = [label, len(scores["off"]), *(f"{statistics.mean(scores[mode].values()):.1f}" for mode in MODES)]
    for mode in MODES[1:]:
        gains = [score - scores["off"][name] for name, score in scores[mode].items()]
        error = statistics.stdev(gains) / len(gains) ** 0.5
        better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        cells.append(f"{statistics.mean(gains):+.1f} ± {error:.1f} ({better} up, {worse} down)")
    print_row(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work", type=Path, default=Path("build/retrieval"), help="for the index and projects"
    )
    parser.add_argument("--label", default="default", help="this run's subfolder there")
    parser.add_argument("--only", action="append", choices=APIS, help="only this package; repeatable")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    cache = options.work.resolve() / "index"
    variables = environment(
        Path(each).resolve() for each in os.getenv("PYTHONPATH", "").split(os.pathsep) if each
    )
    index(cache, variables)
    print_header("library", "APIs", *MODES, "basic - off (± standard error)", "api - off")
    everything: dict[str, list[dict[str, Any]]] = {mode: [] for mode in MODES}
    for package in options.only or APIS:
        for mode in MODES:
            flags = [*FLAGS, f"--llmgen-cache={cache}", f"--llmgen-retrieval={mode}", *sys.argv[split + 1 :]]
            project = cache.parent / options.label / f"{package}-{mode}"
            everything[mode].append(measure(project, package, flags, variables))
        print_results(package, {mode: reports[-1:] for mode, reports in everything.items()})
    print_results("all", everything)


if __name__ == "__main__":
    main()
