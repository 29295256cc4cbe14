"""`llmgen compare`, and the tables that it reads."""

import random

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._study.sheet import read_sheet

CLEAN = "site,old,new\nnorth,1200.5,3.25\nsouth,-4.75,2\n"
VALUES = {"old": [1200.5, -4.75], "new": [3.25, 2]}


@pytest.fixture
def table(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def ordered_rows(label, count):
    """Every row ranks a above b above c."""
    return "".join(f"{label},{n + 20},{n * 1.5 + 10},{n * 0.5}\n" for n in range(count))


def test_unanimous_rows_give_the_textbook_figures(llmgen, table):
    code, text = llmgen("compare", table("kind,a,b,c\n" + ordered_rows("x", 8)))
    assert code == 0
    # chi-squared is 8 * 2, with p = exp(-8); a pair that always falls one way has p = 2 / 2**8.
    assert "Friedman: chi-squared = 16.00, p = 0.0003, Kendall's W = 1.00: differ" in text
    assert text.count("0.0078") == 6


def test_groups_are_tested_apart(llmgen, table):
    path = table("kind,a,b,c\n" + ordered_rows("many", 9) + ordered_rows("few", 3))
    many, few = llmgen("compare", path, "--by", "kind")[1].split("== kind = ")[1:]
    assert "p = 0.0001" in many
    assert "Friedman: too few samples, so no verdict" in few
    assert "differ" not in few
    assert "kind = many: Friedman: chi-squared = 18.00, p = 0.0001" in llmgen("compare", path)[1]


def test_numeric_label_and_direction(llmgen, table):
    path = table("year,a,b\n2020,1,2\n2021,1,3\n")
    text = llmgen("compare", path, "--label", "year", "--lower-is-better")[1]
    assert "Labels: year. Lower is better." in text
    assert "2:0" in text


def test_labels_cannot_drive_the_terminal(llmgen, table):
    assert "\x1b" not in llmgen("compare", table("kind,a\x1b[2J,b\nx,1,2\n"))[1]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "Coverage by site,,\n,,\n" + CLEAN + "Total,1195.75,5.25\nMeasured in May,,\n",
        'site,old,new\nnorth,"1,200.50",3.25%\nsouth,(4.75),$2\n',
        'site,old,new\nnorth,"1.200,5","3,25"\nsouth,"\N{MINUS SIGN}4,75",2\n',
        "site;old;new\nnorth;1\N{NO-BREAK SPACE}200,5;3,25 %\nsouth;-4,75;2E0\n",
        CLEAN + "east,n/a,1\nwest,3,\n",
        CLEAN.replace("site", ""),
    ],
)
def test_table_as_people_save_it(table, content):
    assert read_sheet(table(content), []).treatments == VALUES


def test_rows_that_are_left_out_are_listed(table):
    notes = read_sheet(table(CLEAN + "east,,1\nAverage,2,3\n"), []).notes
    assert [note.rpartition(": ")[2] for note in notes] == ["line 5.", "line 4."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("site,old,new\n", "holds no table"),
        ("site,old\nnorth,1\n", "1 numeric columns"),
        (CLEAN + "east,1O,2\n", "line 4, column old: 1O is no number"),
        (CLEAN + "east,1e999,2\n", "line 4, column old: 1e999 is no number"),
        (CLEAN + 'east,"1,5",2\n', "another decimal mark"),
        (CLEAN + "east,1,5,2\n", "line 4 has more cells"),
        ("site;old;new\nnorth;1.234;2\n", "line 2, column old: 1.234 may have decimals or thousands"),
        ("site,old,old\nnorth,1,2\n", "names old more than once"),
        ("site,old,new\nnorth,1,\nsouth,,2\n", "no row has a number in every"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        pytest.param(CLEAN * 120_000, "larger than 5 MB", id="large"),
    ],
)
def test_bad_table_is_refused_with_its_cause(llmgen, table, content, message):
    code, text = llmgen("compare", table(content))
    assert code == 2
    assert message in text


def test_missing_file_and_column(llmgen, table, tmp_path):
    assert "No such file" in llmgen("compare", tmp_path / "absent.csv")[1]
    assert "no column place; there are site, old, new" in llmgen("compare", table(CLEAN), "--by=place")[1]


def test_any_text_is_read_or_refused(table):
    chance = random.Random(0)
    pieces = [*',,,;;\t\n\n\n".-%()', "1", "23", "4.5", "a", "b", "total", "\0", "nan", "e"]
    read = 0
    for _ in range(1500):
        try:
            sheet = read_sheet(
                table(CLEAN[: chance.choice((0, 13, 99))] + "".join(chance.choices(pieces, k=12))), []
            )
        except SettingsError:
            continue
        read += 1
        assert len({len(column) for column in (*sheet.labels.values(), *sheet.treatments.values())}) == 1
    assert read > 50
