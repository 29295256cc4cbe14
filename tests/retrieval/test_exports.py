import json

import pytest

from pytest_llmgen._retrieval import updating


def issue(number, **fields):
    return {
        "number": number,
        "title": f"Café parcel {number}",
        "body": "Calling it fails:\n\n```python\nquote_price(0)\n```",
        "comments": [{"author": {"login": "someone"}, "body": "Mended."}],
        "url": f"https://github.example/acme/parcels/issues/{number}",
        "updatedAt": "2024-01-02T00:00:00Z",
        **fields,
    }


ISSUES = [issue(1), issue(2, title="quote_price", body="", comments=[]), issue(3)]
CLEAN = json.dumps(ISSUES)
LINES = "\n".join(map(json.dumps, ISSUES))
SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "powershell": json.dumps(ISSUES, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-16"),
    "lines": LINES.encode(),
    "spaced lines": (LINES.replace("\n", "\r\n\r\n") + "\r\n").encode("utf-8-sig"),
    "jq": "\n".join(json.dumps(each, indent=2) for each in ISSUES).encode(),
    "pages": (json.dumps(ISSUES[:2]) + json.dumps(ISSUES[2:])).encode(),
    "slurped pages": json.dumps([ISSUES[:2], ISSUES[2:]]).encode(),
    "windows bodies": CLEAN.replace("\\n", "\\r\\n").encode(),
    "nulls": CLEAN.replace('"body": ""', '"body": null').replace("[]", "null").encode(),
    "duplicates": json.dumps([*ISSUES, *ISSUES, issue(1, body="Older.", updatedAt="2023")]).encode(),
    "open issues": json.dumps([issue(4, state="OPEN"), *ISSUES[::-1]]).encode(),
}


@pytest.fixture
def export(llmgen):
    def index(content, kind="issues", code=0):
        file = llmgen.project.root / "saved.json"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return llmgen("index", kind, "saved.json", code=code)

    return index


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_export_gives_the_same_index_however_it_was_saved(llmgen, export, form):
    export(CLEAN)
    clean = llmgen.documents()
    llmgen.index.unlink()

    assert export(SAVED_AS[form]).err == ""
    assert llmgen.documents() == clean
    assert [(title, linked) for _, title, *_, linked in clean] == [
        ("Café parcel 1", 1),
        ("quote_price", 1),
        ("Café parcel 3", 1),
    ]


def test_malformed_records_are_named_and_skipped(llmgen, export):
    bad = ['{"number": 4, "ti', "17", json.dumps(issue(5, title=None)), json.dumps(issue(6, body=["x"]))]
    odd = json.dumps(issue(7, body="quote_price \ud83d\0!"))

    done = export("\n".join([LINES, *bad, odd, '{"a":' * 100_000]))

    assert "4 new, 5 skipped" in done.out
    assert sorted(done.err.splitlines()) == [
        "skipped saved.json, line 4: it is not valid JSON",
        "skipped saved.json, line 5: it is not a JSON object",
        "skipped saved.json, line 6: it has no title",
        "skipped saved.json, line 7: its body is not text",
        "skipped saved.json, line 9: it is not valid JSON",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(ISSUES, indent=2)[:-30], "is neither JSON nor JSON Lines"),
        ("1\tOPEN\tquote_price fails\n", "is neither JSON nor JSON Lines"),
        ("", "holds no closed issue"),
        (json.dumps([issue(1, state="OPEN")]), "--state closed"),
        (json.dumps(ISSUES, ensure_ascii=False).encode("cp1252"), "is not UTF-8 text"),
    ],
)
def test_a_file_that_cannot_be_used_leaves_the_index_whole(llmgen, export, content, message):
    export(CLEAN)
    before = llmgen.index.read_bytes()

    assert message in export(content, code=1).err
    assert llmgen.index.read_bytes() == before


def test_an_update_that_is_interrupted_at_its_end_leaves_the_index_whole(llmgen, export, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    export(CLEAN)
    before = llmgen.documents()
    monkeypatch.setattr(updating, "relink", interrupt)

    export(json.dumps([issue(1, body="Changed."), issue(9)]), code=130)

    assert llmgen.documents() == before


def test_a_later_export_adds_and_an_earlier_one_undoes_nothing(export):
    export(CLEAN)
    later = [issue(1, body="Older.", updatedAt="2023"), issue(2, updatedAt="2025"), issue(4)]

    assert "1 new, 1 changed, 1 unchanged" in export(json.dumps(later)).out


def test_a_missing_file_is_not_taken_for_a_name_to_fetch(llmgen):
    for kind in ("issues", "qa"):
        done = llmgen("index", kind, "exports/saved.json", "--api-url=unused", code=1)
        assert "saved.json: No such file" in done.err


def test_answers_may_be_inside_their_questions_or_beside_them(llmgen, export):
    question = {
        "question_id": 1,
        "title": "A &amp; B",
        "body": "<p>quote_price?</p>",
        "accepted_answer_id": 3,
    }
    answers = [{"answer_id": n, "question_id": 1, "body": f"<p>Answer {n}</p>"} for n in (2, 3)]
    expected = [("1", "A & B", "quote_price?\n\nAccepted answer:\nAnswer 3", None, "CC BY-SA", 1)]

    export(json.dumps({"items": [{**question, "answers": answers}]}), "qa")
    assert llmgen.documents() == expected

    llmgen.index.unlink()
    orphan = {**question, "question_id": 4, "accepted_answer_id": 5}
    done = export(json.dumps({"items": [question, orphan]}) + json.dumps({"items": answers}), "qa")
    assert llmgen.documents() == expected
    assert "record 2: its accepted answer, 5, is not in the file" in done.err
