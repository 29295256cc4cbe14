"""The HTML report, in headless Chromium."""

from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from report.samples import SHOP, TEST, awkward_text, full_report, large_report, seeded, with_outcome
from support.browser import chromium

from pytest_llmgen._report import modules
from pytest_llmgen._report.formats import FORMATS
from pytest_llmgen._report.record import UsedDocument

OPEN_ALL = "document.querySelectorAll('details').forEach((each) => { each.open = true; })"
MARKS = "(lines) => lines.map((line) => [Number(line.dataset.line), line.className, line.dataset.mark])"
TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"
# WCAG's contrast ratio, for each element with text of its own or a mark, against the nearest background.
CONTRASTS = """() => {
  const brightness = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
  };
  const ratio = (element, part) => {
    const share = brightness(getComputedStyle(element, part).color) / brightness(background(element));
    return Math.max(share, 1 / share);
  };
  const hasText = (each) => [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = [...document.querySelectorAll("header *, main *")].filter(hasText);
  const ratios = texts.map((each) => ratio(each));
  for (const line of document.querySelectorAll("[data-mark]")) {
    ratios.push(ratio(line, "::before"), ratio(line, "::after"));
  }
  return { lowest: Math.min(...ratios), page: brightness(background(document.body)) };
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    return full_report(root=tmp_path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Whatever the test then does, the page must load nothing else and log no error."""
    file, requests, errors = tmp_path / "report.html", set(), []

    def show(report, **options):
        file.write_bytes(FORMATS[".html"](report))
        page = browser.new_context(offline=True, **options).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(file.as_uri())
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert requests == {file.as_uri()}
    assert errors == []


def test_the_page_tells_every_fact_without_scripts(show, shop):
    page = show(shop, java_script_enabled=False)

    assert page.locator(".tile .value").all_inner_texts() == ["60.0% → 80.0%", "1", "1", "1,234"]
    assert page.locator(".module > summary").inner_text().split() == ["shop.py", "60.0%", "80.0%"]
    assert page.locator(".source span").all_text_contents() == SHOP.splitlines()
    assert page.locator("#tests pre").inner_text() == TEST.strip()
    assert page.locator("#tests .status").all_inner_texts() == ["red for now", "2 observed"]
    assert page.locator("#documents a").get_attribute("href") == "https://example.org/q/1"
    for section, facts in {
        "findings": ["shop:tax", "said 2, got 3", "tax(1)"],
        "attention": ["test_regressed", "shop:refund", "test_orphan", "test_pruned", "+assert fee() == 2"],
        "tokens": ["shop:total", "1,234", "2 of 4"],
        "rejected": ["uses the network", "66.7%"],
        "documents": ["Coupons", "CC BY-SA 4.0"],
        "skipped": ["old.py: invalid syntax"],
    }.items():
        text = page.locator(f"#{section}").inner_text()
        assert [fact for fact in facts if fact not in text] == []


def test_only_lines_that_had_a_gap_are_marked(show, shop):
    (test,) = shop.outcome.tests
    also_old = replace(test, goals=test.goals | {"shop.py:7", "shop.py:7#0"})

    page = show(with_outcome(shop, tests=(also_old,)))

    assert page.locator("[data-mark]").evaluate_all(MARKS) == [
        [3, "new", "new branch"],
        [4, "new", "new"],
        [5, "partial", "branch not taken"],
        [6, "missing", "not run"],
    ]


@pytest.mark.parametrize(
    ("mode", "goals", "marks", "status"),
    [
        ("mutants", {"shop.py:4#0", "shop.py:4#1"}, [[4, "new", "2 mutants killed"]], "with a mutant left"),
        ("spec", {"shop.py:7>1000007"}, [], "without a usable test"),
    ],
)
def test_other_modes_claim_nothing_about_gaps(show, shop, mode, goals, marks, status):
    test = replace(shop.outcome.tests[0], goals=frozenset(goals))

    page = show(with_outcome(replace(shop, mode=mode), tests=(test,)))

    assert page.locator("[data-mark]").evaluate_all(MARKS) == marks
    assert page.locator(".module .status").inner_text() == status


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(show, shop, scheme):
    page = show(with_outcome(shop, error="no quota"), color_scheme=scheme)

    contrasts = page.evaluate(CONTRASTS)

    assert contrasts["lowest"] >= 4.5
    assert (contrasts["page"] > 0.5) == (scheme == "light")


def test_long_text_wraps_on_a_phone(show, shop):
    page = show(full_report("x" * 400, shop.root), viewport={"width": 360, "height": 700})
    page.evaluate(OPEN_ALL)

    assert not page.evaluate(TOO_WIDE)


def test_markup_in_code_and_replies_is_shown_as_text(show, shop):
    markup = "\"'></pre></script><script>document.title = 'ran'</script><img src=missing.png>{{ 7 * 7 }}"
    (shop.root / "shop.py").write_text(SHOP.replace("Return what is due.", markup))
    documents = (UsedDocument("shop:total", markup, "javascript:document.title = 'ran'"),)

    page = show(replace(full_report(markup, shop.root), documents=documents))

    assert page.title() != "ran"
    assert page.locator("img, main script, #documents a").count() == 0
    for place in ("#findings .message", "#findings pre", ".source", "#tests pre", "#documents summary"):
        assert markup in page.locator(place).text_content()


class Outline(HTMLParser):
    """The elements and their attributes' names, without what only colours code or adds a line to a diff."""

    def __init__(self, report):
        super().__init__()
        self.elements = []
        self.feed(FORMATS[".html"](report).decode())

    def handle_starttag(self, tag, attrs):
        if tag != "i" and (tag, attrs) not in [("div", [("class", name)]) for name in ("new", "missing", "")]:
            self.elements.append((tag, [name for name, _ in attrs]))


@seeded
@given(awkward_text)
def test_no_text_adds_an_element_or_an_attribute(text):
    awkward, plain = (replace(full_report(each), red=(f"test_other{each}",)) for each in (text, ""))

    assert Outline(awkward).elements == Outline(plain).elements


@pytest.mark.parametrize(
    "content",
    [
        SHOP.replace("due", "dû").encode("utf-8-sig").replace(b"\n", b"\r\n"),
        SHOP.replace("due", "dû").encode().replace(b"\n", b"\r"),
    ],
    ids=["bom and crlf", "cr"],
)
def test_source_as_editors_save_it(shop, content):
    (shop.root / "shop.py").write_text(SHOP.replace("due", "dû"), encoding="utf-8")
    clean = FORMATS[".html"](shop)
    (shop.root / "shop.py").write_bytes(content)

    assert FORMATS[".html"](shop) == clean
    assert "dû".encode() in clean


def test_source_that_is_gone_or_past_the_limit_is_named_instead(shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modules, "MAX_SOURCE_LINES", 6)
        past_the_limit = FORMATS[".html"](shop)
    (shop.root / "shop.py").unlink()

    assert FORMATS[".html"](shop) == past_the_limit
    assert b"Its source is not shown: see line 1" in past_the_limit


def test_one_function_among_two_thousand_is_found_with_its_test(show, tmp_path):
    page = show(large_report(tmp_path))

    assert page.locator(".module article").count() == 2_000
    assert page.evaluate("document.body.scrollHeight") < 6 * page.viewport_size["height"]

    page.fill("#filter", "aisle_177:total_3")
    assert page.locator(".module:not([hidden]) > summary code").all_inner_texts() == ["store/aisle_177.py"]
    page.click(".module:not([hidden]) article:not([hidden]) .links a")
    assert page.locator("article:target h3 code").inner_text() == "store.aisle_177:total_3"
    assert page.locator("article:target").is_visible()

    page.fill("#filter", "no such name")
    assert page.locator("#modules .empty").is_visible()

    page.fill("#filter", "")
    assert not page.locator(".module").last.is_visible()
    page.click("#modules .rest > summary")
    assert page.locator(".module").last.is_visible()
