"""The tables and sentences that sum a study up."""

from urllib.parse import urlsplit

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._llm.redaction import host_of
from pytest_llmgen._study.analysis import Analysis
from pytest_llmgen._study.plan import Plan
from pytest_llmgen._study.tables import NOTHING, Table, number, spread

_HEADLINE_METRICS = {
    "passing_coverage": ("passing", 1),
    "mutation_score": ("mutants", 1),
    "parse_rate": ("parse", 0),
    "execution_rate": ("run", 0),
    "pass_rate": ("pass", 0),
    "tokens": ("tokens", 0),
    "cost": ("dollars", 4),
    "seconds": ("seconds", 1),
}


def standings_table(analysis: Analysis) -> Table:
    shown = {
        m: form for m, form in _HEADLINE_METRICS.items() if any(m in s.metrics for s in analysis.standings)
    }
    rows = [
        [
            each.setting,
            each.scoring,
            *spread(each.metrics["coverage"], 1),
            *(number(each.mean(metric), decimals) for metric, (_, decimals) in shown.items()),
        ]
        for each in analysis.standings
    ]
    header = ["setting", "scoring", "coverage", "median", "sd", *(name for name, _ in shown.values())]
    return Table(header, rows, labels=2)


def tiers_table(analysis: Analysis) -> Table:
    rows = [
        [
            each.setting,
            each.scoring,
            *(number(each.tiers[tier].mean, 1) if tier in each.tiers else NOTHING for tier in analysis.tiers),
        ]
        for each in analysis.standings
    ]
    return Table(["setting", "scoring", *analysis.tiers], rows, labels=2)


def metrics_table(analysis: Analysis) -> Table:
    rows = [
        [
            each.setting,
            each.scoring,
            metric,
            str(summary.count),
            *spread(summary, 4 if metric == "cost" else 2),
        ]
        for each in analysis.standings
        for metric, summary in each.metrics.items()
    ]
    return Table(["setting", "scoring", "metric", "subjects", "mean", "median", "sd"], rows, labels=3)


def similarity_table(analysis: Analysis) -> Table:
    rows = [
        [
            each.scoring,
            each.first,
            each.second,
            str(each.subjects),
            *(number(value, 3) for value in (each.euclidean, each.cosine, each.dot)),
        ]
        for each in analysis.resemblances
    ]
    return Table(["scoring", "tests of", "and of", "subjects", "Euclidean", "cosine", "dot product"], rows, 3)


def best_setting(analysis: Analysis) -> str:
    """With how far its lead can be trusted."""
    standing = analysis.best[1]
    text = f"{standing.setting} covers {standing.mean('coverage'):.1f}% with the whole loop."
    if (comparison := analysis.settings_compared.get("loop")) is None:
        return f"{text} It is the only setting."
    pairs = [pair for pair in comparison.pairs if standing.setting in (pair.first, pair.second)]
    if all(pair.wilcoxon.verdict == "too few samples" for pair in pairs):
        return f"{text} Too few subjects tell the settings apart for a verdict on its lead."
    beaten = sum(pair.wilcoxon.verdict == "differ" for pair in pairs)
    return f"{text} It differs significantly from {beaten} of the {len(pairs)} other settings."


def ini_lines(plan: Plan, analysis: Analysis) -> list[str]:
    setting = analysis.best[0]
    model, options = setting.model, plan.options(setting)
    for name in ("rounds", "temperature"):
        if options[name] == str(getattr(Settings, name)):
            del options[name]
    if model.api_base:
        # Results get shared, so the URL goes without its password or query.
        url = urlsplit(model.api_base)
        options["api_base"] = f"{url.scheme}://{host_of(model.api_base)}{url.path}"
    if model.size != "auto":
        options["model_size"] = model.size
    options["prompt"] = setting.prompt
    return ["[pytest]", *(f"llmgen_{name} = {value}" for name, value in options.items())]
