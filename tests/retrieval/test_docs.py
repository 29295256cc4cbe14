import json

import pytest

PAGES = {
    "guide.md": "# Parcels\n\nIntro.\n\n## Prices\n\nCall `quote_price`.\n\n```\n# no heading\nx = 1\n```",
    "guide.rst": "=======\nParcels\n=======\n\nIntro.\n\nPrices\n------\nCall ``quote_price``::\n\n x = 1",
    "guide.html": (
        "<html><head><title>Site</title></head><body><nav>Menu</nav><main><h1>Parcels</h1><p>Intro.</p>"
        "<h2>Prices<a class='headerlink'>#</a></h2><script>track()</script>"
        "<p>Call <code>quote_price</code>.</p><pre># no heading\nx = 1</pre></main></body></html>"
    ),
}


def test_a_package_gets_a_page_for_each_public_api(llmgen):
    llmgen("index", "docs", "parcels", "--licence=MIT")

    pages = dict(llmgen.documents("api, text"))
    assert list(pages) == [
        "parcels.Scale",
        "parcels.Scale.fit",
        "parcels.Scale.switch_off",
        "parcels.labels.print_label",
        "parcels.quote_price",
    ]
    assert pages["parcels.quote_price"].startswith("parcels.quote_price(grams, *, express=False, rounding=<")
    assert pages["parcels.quote_price"].endswith("in cents.\n\n>>> quote_price(10)\n200")
    assert set(llmgen.documents("licence")) == {("MIT",)}


def test_indexing_again_follows_the_package(llmgen):
    llmgen("index", "docs", "parcels")
    assert "docs parcels: 5 unchanged" in llmgen("index", "docs", "src/parcels").out

    llmgen.project.write({"src/parcels/labels.py": "def fold_label(label): ..."})
    assert "1 new, 4 unchanged, 1 removed" in llmgen("index", "docs", "parcels").out


def test_native_apis_get_pages_with_their_credit(llmgen):
    llmgen("index", "docs", "math")

    done = llmgen("search", "negative", "--api", "isqrt")

    assert "https://docs.python.org/3/library/math.html, PSF-2.0\n    math.isqrt(n, /)" in done.out


def test_a_module_that_cannot_be_imported_is_named_and_skipped(llmgen):
    llmgen.project.write({"src/parcels/script.py": "print('{\"done\": true}')\nraise SystemExit('usage')"})

    done = llmgen("index", "docs", "parcels")

    assert "5 new, 1 skipped" in done.out
    assert done.err == "skipped parcels.script: SystemExit: usage\n"


def test_an_import_that_dies_leaves_the_index_whole(llmgen):
    llmgen("index", "docs", "parcels")
    before = llmgen.documents()
    llmgen.project.write({"src/parcels/script.py": "import os\nos._exit(3)"})

    assert "cannot be imported: exit code 3" in llmgen("index", "docs", "parcels", code=1).err
    assert llmgen.documents() == before


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("pracels", "No module named 'pracels'"),
        ("no/folder", "no/folder is no file or folder"),
        ("pytest.ini", "holds no page that ends in .md"),
    ],
)
def test_a_wrong_source_makes_no_index(llmgen, source, message):
    assert message in llmgen("index", "docs", source, code=1).err
    assert not llmgen.index.exists()


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_page_becomes_its_sections(llmgen, name, encoding, newline):
    (llmgen.project.root / "docs").mkdir()
    (llmgen.project.root / "docs" / name).write_text(PAGES[name], encoding, newline=newline)

    llmgen("index", "docs", "docs")

    intro, prices = llmgen.documents("title, text, link")
    assert intro == ("Parcels", "Intro.", f"docs/{name}")
    assert prices[1].startswith("Call `")
    assert "x = 1" in prices[1]
    assert llmgen("search", "x", "--api=parcels.quote_price").titles == ["Parcels: Prices"]


def test_a_section_about_one_api_is_its_own_page(llmgen):
    llmgen.project.write(
        {
            "docs/a.md": "## `parcels.quote_price(grams)`\nIn cents.",
            "docs/b.rst": ".. module:: parcels\n.. class:: Scale\n\n   Weighs.\n\n   .. method:: fit(x)",
            "docs/c.html": "<dl class='py function'><dt id='parcels.track'>track()</dt><dd>Finds.</dd></dl>",
        }
    )

    llmgen("index", "docs", "docs")

    apis = [api for (api,) in llmgen.documents("api") if api]
    assert apis == ["parcels.quote_price", "parcels.Scale", "parcels.Scale.fit", "parcels.track"]


def test_a_page_that_can_no_longer_be_read_keeps_its_documents(llmgen):
    llmgen.project.write({"docs/a.md": "First.", "docs/b.md": "Second.", "docs/_build/a.html": "First."})
    llmgen("index", "docs", "docs")
    (llmgen.project.root / "docs/b.md").write_text("Café.", "cp1252")

    assert "skipped docs/b.md: it is not UTF-8 text" in llmgen("index", "docs", "docs").err
    assert llmgen.documents("text") == [("First.",), ("Second.",)]


def test_a_page_with_broken_or_endless_markup_costs_no_other(llmgen):
    llmgen.project.write({"docs/a.html": "<![odd[ x ]]>", "docs/b.html": "<p>Line" + "<br>" * 5000 + "End"})

    llmgen("index", "docs", "docs")

    assert llmgen.documents("text")[-1] == ("Line\n\nEnd",)


def test_examples_and_notebooks_are_read_and_neither_run_nor_mixed_with_tests(llmgen):
    cells = [{"cell_type": "markdown", "source": ["# Tour"]}, {"cell_type": "code", "source": "weigh(2)"}]
    llmgen.project.write(
        {
            "release/PKG-INFO": "Metadata-Version: 2.4\nName: scales\nLicense-Expression: ISC",
            "release/examples/__init__.py": "raise SystemExit",
            "release/examples/tour.ipynb": json.dumps({"cells": cells}),
            "release/examples/broken.ipynb": "[]",
            "release/examples/test_tour.py": "weigh(3)",
            "release/examples/tests/helper.py": "weigh(4)",
        }
    )

    done = llmgen("index", "docs", "release/examples")

    assert "broken.ipynb: it is not a Jupyter notebook" in done.err
    assert llmgen.documents("title, text, licence") == [
        ("release/examples/__init__.py", "```python\nraise SystemExit\n```", "ISC"),
        ("Tour", "```python\nweigh(2)\n```", "ISC"),
    ]
