"""Puts the result of the example study into docs/benchmarks.md, and says whether it meets its targets.

llmgen eval examples/study/study.toml --out build/study --jobs 3
python benchmarks/study.py build/study
"""

import argparse
import json
import re
import shutil
from pathlib import Path

from tabulate import tabulate

DOCS = Path(__file__).parents[1] / "docs"
FIGURE = "images/study-coverage.svg"
BLOCK = re.compile(r"(?<=<!-- example study -->\n).*?(?=<!-- end -->)", re.DOTALL)
OURS = "guided"
HARD_TARGET = 55


def table(summary: list[dict]) -> str:
    tiers = list(summary[0]["tiers"])
    metrics = {"coverage": "all", "passing_coverage": "passing only", "mutation_score": "mutants killed"}
    metrics |= {"pass_rate": "tests passing", "tokens": "tokens"}
    rows = [
        [
            each["setting"],
            each["scoring"],
            *(each["tiers"][tier]["mean"] for tier in tiers),
            *(each["metrics"].get(metric, {}).get("mean") for metric in metrics),
        ]
        for each in sorted(summary, key=lambda each: ("raw", "loop", "reference").index(each["scoring"]))
    ]
    return tabulate(rows, ["prompt", "scoring", *tiers, *metrics.values()], "github", floatfmt=".0f")


def targets(summary: list[dict]) -> list[str]:
    [ours] = [each["tiers"] for each in summary if (each["setting"], each["scoring"]) == (OURS, "loop")]
    open_tiers = [
        (f"`{each['setting']}` on {tier}", ours[tier]["mean"], raw["mean"])
        for each in summary
        if each["scoring"] == "raw"
        for tier, raw in each["tiers"].items()
        if raw["mean"] < 100
    ]
    losses = [f"{name} ({loop:.0f}% against {raw:.0f}%)" for name, loop, raw in open_tiers if loop <= raw]
    hard = ours["hard"]["mean"]
    return [
        f"The loop with `{OURS}` covers {hard:.1f}% of the hard tier, "
        f"which {'meets' if hard >= HARD_TARGET else 'misses'} the target of {HARD_TARGET}%.",
        f"It beats the raw reply in {len(open_tiers) - len(losses)} of the {len(open_tiers)} pairs of "
        "a prompt and a tier where that leaves a gap."
        + (f" It does not beat {', '.join(losses)}." if losses else ""),
    ]


def facts(results: dict) -> list[str]:
    raw = [row for row in results["rows"] if row["scoring"] == "raw"]
    loop = [row for row in results["rows"] if row["scoring"] == "loop"]
    lines = [
        f"The study made {sum(row['requests'] for row in loop)} requests. Of the "
        f"{sum(row['requests'] for row in raw)} first replies, {sum(row['cut_off_replies'] for row in raw)} "
        "were cut off, at the token limit or for repeating themselves."
    ]
    for each in results["comparisons"]:
        test = each["friedman"] or each["pairs"][0]["wilcoxon"]
        if test["p"] is not None and "by pair" not in each["title"]:
            means = " and ".join(f"{t['summary']['mean']:.3g} ({t['name']})" for t in each["treatments"])
            name = "Friedman" if each["friedman"] else f"means {means}; Wilcoxon"
            lines.append(f"{each['title']}: {name} p = {test['p']:.4f}, {test['verdict']}.")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path, help="the output folder of `llmgen eval`")
    parser.add_argument("--docs", type=Path, default=DOCS)
    arguments = parser.parse_args()
    results = json.loads((arguments.out / "results.json").read_text())
    if results["notes"]:
        parser.error(f"the study is not whole: {' '.join(results['notes'])}")
    points = "".join(f"- {line}\n" for line in (*targets(results["summary"]), *facts(results)))
    text = f"![Mean coverage by difficulty]({FIGURE})\n\n{table(results['summary'])}\n\n{points}"
    (arguments.docs / FIGURE).parent.mkdir(exist_ok=True)
    shutil.copyfile(arguments.out / "figures/coverage-by-difficulty.svg", arguments.docs / FIGURE)
    page = arguments.docs / "benchmarks.md"
    page.write_text(BLOCK.sub(lambda _: text, page.read_text(encoding="utf-8")), encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
