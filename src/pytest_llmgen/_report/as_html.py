"""The HTML report: one page that loads nothing else."""

import base64
import functools
import hashlib
from collections import Counter, defaultdict
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pytest_llmgen._core.records import KeptTest, Rejected, Rejection
from pytest_llmgen._report import text, wording
from pytest_llmgen._report.listing import coloured
from pytest_llmgen._report.modules import modules
from pytest_llmgen._report.record import Report, percent

_EXAMPLES = 5


def render_html(report: Report) -> str:
    tests, by_file = report.outcome.tests, defaultdict[str, list[KeptTest]](list)
    for test in tests:
        by_file[test.nodeid.partition("::")[0]].append(test)
    spenders = [target for target in report.outcome.targets if target.usage.tokens]
    script = _asset("filter.js")
    return (
        _environment()
        .get_template("page.html")
        .render(
            report=report,
            outcome=report.outcome,
            before=percent(report.coverage.before),
            after=percent(report.coverage.after),
            modules=modules(report),
            tests_by_file=sorted(by_file.items()),
            anchors={test.nodeid: f"test-{number}" for number, test in enumerate(tests, 1)},
            red={nodeid.partition("[")[0] for nodeid in report.red},
            spenders=sorted(spenders, key=lambda target: (-target.usage.tokens, target.name)),
            examples=_examples(report),
            style=_asset("style.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _examples(report: Report) -> dict[Rejection, list[tuple[Rejected, int]]]:
    """For each reason, a candidate for each of its most frequent details."""
    counts = Counter((each.reason, each.detail) for each in report.outcome.rejected)
    one_of = {(each.reason, each.detail): each for each in report.outcome.rejected}
    examples: dict[Rejection, list[tuple[Rejected, int]]] = {reason: [] for reason, _ in counts}
    for (reason, detail), count in counts.most_common():
        if len(examples[reason]) < _EXAMPLES and (detail or one_of[reason, detail].code):
            examples[reason].append((one_of[reason, detail], count))
    return examples


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pytest_llmgen._report", "page"),
        autoescape=True,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, text=text, coloured=coloured)
    environment.filters["number"] = "{:,}".format
    environment.filters["percent"] = text.percentage
    return environment


def _asset(name: str) -> Markup:
    return Markup((files("pytest_llmgen._report") / "page" / name).read_text(encoding="utf-8"))
