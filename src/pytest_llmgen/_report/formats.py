"""The report files, by suffix."""

from collections.abc import Callable

from pytest_llmgen._report.as_json import render_json
from pytest_llmgen._report.as_markdown import render_markdown
from pytest_llmgen._report.as_patch import render_patch
from pytest_llmgen._report.record import Report


def _page(report: Report) -> bytes:
    # Only a run that wants the page pays for importing Jinja and the lexers.
    from pytest_llmgen._report.as_html import render_html

    return render_html(report).encode()


FORMATS: dict[str, Callable[[Report], bytes]] = {
    ".json": lambda report: render_json(report).encode(),
    ".md": lambda report: render_markdown(report).encode(),
    ".html": _page,
    ".patch": render_patch,
}
