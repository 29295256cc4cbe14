"""What a prompt gets: only text that it lacks, and that bears on the uncovered code."""

import contextlib
import json
import subprocess

import pytest

from pytest_llmgen._core.records import Target
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._retrieval.ranking import DenseRanker
from pytest_llmgen._retrieval.retriever import Retriever
from pytest_llmgen._retrieval.store import Store
from pytest_llmgen._retrieval.subjects import python_subject

POST = '''def postage(grams, zone, *, size=1, tracked=False):
    """The price of sending a parcel,
    in whole cents."""
    if size > 9:
        raise ValueError(f"a parcel of {size} does not fit the van")
    far = zone.upper()
    if far == "OVERSEAS":
        return 900
    if tracked:
        return 300
    return 200
'''
TOO_LARGE, OVERSEAS, TRACKED = 5, 8, 10
ISSUES = {
    "Van": "After an update `postage` says: a parcel of 12 does not fit the van.",
    "Abroad": "`postage` charges too much for OVERSEAS.",
    "Zone": "`postage` ignores the case of `zone`.",
    "Website": "The page on `postage` has a wrong font size, if size matters. Raise ValueError. Return 900.",
}


def retrieved(llmgen, line, known="", mode="api", path="src/post.py"):
    root = llmgen.project.root
    index = SourceIndex(root, [root / "src"])
    [function] = [each for each in index.in_file(path) if each.qualname == "postage"]
    goals = frozenset({f"{path}:{line}"})
    subject = python_subject(index, Target(function.name, path, 0, 0, "", False, goals), goals, body=True)
    with contextlib.closing(Store(llmgen.index.parent)) as store:
        hits = Retriever(store, DenseRanker(store, llmgen.embedder), mode).retrieve(subject, 600, known)
    return {hit.document.title: hit.text for hit in hits}


def add_issues(llmgen, issues):
    records = [{"title": title, "body": body} for title, body in issues.items()]
    llmgen.project.write({"src/post.py": POST, "issues.json": json.dumps(records)})
    llmgen("index", "issues", "issues.json")


@pytest.mark.parametrize("mode", ["api", "basic"])
@pytest.mark.parametrize(
    ("line", "titles"), [(TOO_LARGE, ["Van"]), (OVERSEAS, ["Abroad", "Zone"]), (TRACKED, [])]
)
def test_documents_follow_the_guard_of_the_missing_line(llmgen, mode, line, titles):
    add_issues(llmgen, ISSUES)

    assert list(retrieved(llmgen, line, mode=mode)) == titles


def test_an_exact_match_is_found_behind_many_issues_that_only_dwell_on_the_api(llmgen):
    chatter = {f"postage {n}": "`postage` and `postage`, with its `zone`." for n in range(40)}
    add_issues(llmgen, chatter | {"Abroad": "`postage` has a `zone` OVERSEAS."})

    assert "Abroad" in retrieved(llmgen, OVERSEAS)


def test_nothing_is_embedded_where_nothing_is_relevant(llmgen):
    add_issues(llmgen, ISSUES)

    assert (retrieved(llmgen, TRACKED), llmgen.embedded) == ({}, [])


def test_what_the_context_has_is_not_sent_again(llmgen):
    llmgen.project.write({"src/post.py": POST})
    llmgen("index", "docs", "post")
    assert "whole cents" in retrieved(llmgen, TRACKED)["post.postage"]
    assert retrieved(llmgen, TRACKED, known=POST) == {}

    guide = "# Rates\n\nThe price of sending a parcel, in whole cents.\n\nCall `postage` with `tracked` set."
    llmgen.project.write({"guide/rates.md": guide})
    llmgen("index", "docs", "guide")

    assert retrieved(llmgen, TRACKED, known=POST) == {"Rates": "Call `postage` with `tracked` set."}


class Repository:
    def __init__(self, project):
        self._project = project
        self.git("init")

    def git(self, *arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(
            ["git", *settings, *arguments], cwd=self._project.root, check=True, capture_output=True
        )

    def commit(self, message, files):
        for name, text in files.items():
            (self._project.root / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "-m", message)


def test_a_commit_is_an_issue_of_the_functions_that_it_changed(llmgen):
    repository = Repository(llmgen.project)
    other = "\n\ndef stamp():\n    return 1\n"
    plain = POST.replace("    if tracked:\n        return 300\n", "")
    repository.commit("Start the post office", {"src/old post.py": plain + other})
    signed = "Charge more where a signature is needed\n\nSigned-off-by: Test <test@example.com>"
    repository.commit(signed, {"src/old post.py": POST + other})
    repository.commit("Make a `tracked` stamp dearer", {"src/old post.py": POST + other.replace("1", "2")})
    repository.git("mv", "src/old post.py", "src/post.py")
    repository.commit("Give the module a plain name", {})
    repository.git("config", "diff.noprefix", "true")

    assert "issues git-history: 3 new" in llmgen("index", "history").out

    subject = "Charge more where a signature is needed"
    assert retrieved(llmgen, TRACKED) == {subject: subject}
    assert set(llmgen("search", "x", "--api=post.stamp").titles) == {
        "Start the post office",
        "Make a `tracked` stamp dearer",
    }
    assert b"return 300" not in llmgen.index.read_bytes()
    assert "3 unchanged" in llmgen("index", "history").out
    llmgen("index", "remove", "issues", "git-history")


def test_without_a_repository_there_is_a_message_and_no_index(llmgen, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(llmgen.project.root.parent))

    assert "cannot read the git history" in llmgen("index", "history", code=1).err
    assert not llmgen.index.exists()


def test_another_apis_page_counts_only_for_the_text_of_an_error(llmgen):
    error = "Fails if the parcel does not fit the van."
    page = f"## post.stamp\n\nLike `postage`, it takes `tracked`.\n\n{error}\n\n>>> stamp(postage(5, 'home'))"
    llmgen.project.write({"src/post.py": POST, "guide/api.md": page})
    llmgen("index", "docs", "guide")

    assert retrieved(llmgen, TRACKED) == {}
    assert retrieved(llmgen, TOO_LARGE) == {"post.stamp": error}


def test_a_stock_phrase_in_an_error_does_not_make_a_page_relevant(llmgen):
    source = POST.replace("a parcel of {size}", "the size is {size}, which")
    page = "## post.stamp\n\nIf the size is unknown, it is guessed."
    llmgen.project.write({"src/post.py": source, "guide/api.md": page})
    llmgen("index", "docs", "guide")

    assert retrieved(llmgen, TOO_LARGE, mode="basic") == {}


def test_no_part_of_a_long_signature_is_sent(llmgen):
    more = ", ".join(f"option_{number}: float = {number} + 0.5" for number in range(150))
    source = POST.replace("tracked=False", f"tracked=False, {more}")
    llmgen.project.write({"src/post.py": source})
    llmgen("index", "docs", "post")

    assert retrieved(llmgen, TRACKED, known=POST, mode="basic") == {}
