"""Where a large model and the code disagree."""

import pytest
from engine.fakes import FakeLanguage, FakeModel, finding, proven, results, run, target

from pytest_llmgen._core.errors import RequestFailed
from pytest_llmgen._core.records import Overruled, Rejected, Rejection, Reply
from pytest_llmgen._engine.disputes import read_verdicts

F, G = target("f", 2), target("g")
WRONG = Overruled("shop:f", "f(2000)", "29", "28", False, "assert f(2000) == 29", ("shop:helper",))


@pytest.fixture
def language(tmp_path):
    """The reply's check of `f` fails, and is repaired. Seeds then record `f`, its helper and `g`."""
    language = FakeLanguage(tmp_path)
    error = Rejected(Rejection.FAILED, "expected 29, got 28")
    language.replies["reply"] = results(WRONG, proven("repaired", "f1", observed=True), error)
    language.signatures["shop:f"] = results(proven("seed", "f2", observed=True, runs="helper"))
    language.signatures["shop:g"] = results(proven("unrelated", "g1", observed=True))
    return language


def judging(*answers):
    return FakeModel({"f": ["reply"], "disputes": answers})


def kept(outcome):
    return sorted(test.cases[0] for test in outcome.tests)


def test_a_concession_lets_the_value_be_recorded(language):
    outcome = run(language, [F, G], judging("1: test: I forgot a rule"))

    assert (kept(outcome), outcome.findings) == (["repaired", "seed", "unrelated"], ())
    assert ([each.verdict for each in outcome.disputes], outcome.overruled) == (["test"], (WRONG,))


def test_blaming_the_code_makes_a_finding_with_the_reason_and_the_test(language):
    outcome = run(language, [F, G], judging("1: code: 2000 was a leap year"))

    (found,) = outcome.findings
    assert (found.kind, found.target, found.reproduction) == ("judgement", "shop:f", WRONG.reproduction)
    assert "2000 was a leap year" in found.message
    assert (kept(outcome), outcome.overruled) == (["unrelated"], ())


@pytest.mark.parametrize("answer", ["No.", "2: test: not asked", RequestFailed("timed out")])
def test_without_a_verdict_nothing_of_the_function_is_recorded(language, answer):
    outcome = run(language, [F, G], judging(answer))

    assert (kept(outcome), outcome.findings) == (["unrelated"], ())
    assert [each.verdict for each in outcome.disputes] == ["open"]
    assert "dispute is open" in outcome.targets[0].reason


def test_a_spent_budget_leaves_it_open(language):
    model = judging("1: test: never asked")

    outcome = run(language, [F], model, max_tokens=101)

    assert (len(model.requests), kept(outcome), outcome.disputes[0].verdict) == (1, [], "open")


def test_the_model_is_not_told_the_disputed_value_as_a_correction(language):
    model = FakeModel({"f": ["reply"]})
    together = [target("f", 2, path="one.py"), target("h", path="one.py")]

    run(language, together, model)

    later = [request for request in model.requests[1:] if not request.disputes]
    assert [request.targets for request in later] == [("shop:h",)]
    assert "28" not in later[0].messages[0].content


@pytest.mark.parametrize(
    ("since", "expected"), [("", []), ("fixed", ["caller"]), ("dismissed", ["caller"]), ("asked", ["caller"])]
)
def test_an_open_dispute_holds_in_later_runs(language, since, expected):
    (dispute,) = run(language, [F], judging("No.")).disputes
    language.signatures["shop:g"] = results(proven("caller", "g1", observed=True, runs="f g"))
    if since == "fixed":
        language.fingerprints["shop:f"] = "new"
    dismiss = frozenset({dispute.id} if since == "dismissed" else ())
    model = judging("1: test: yes") if since == "asked" else None

    assert kept(run(language, [G], model, dismiss=dismiss)) == expected


def test_a_small_model_has_no_disputes(language):
    model = judging("1: code: surely")
    model.small = True

    outcome = run(language, [F], model)

    assert (outcome.disputes, outcome.overruled, kept(outcome)) == ((), (), ["repaired", "seed"])


def test_a_function_with_a_finding_gets_no_second_one(language):
    language.docs["shop:f"] = results(finding("f"))

    assert run(language, [F], judging("1: code: yes")).findings == (finding("f"),)


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("1: test: a guess\r\n2: code: off by one", {1: ("test", "a guess"), 2: ("code", "off by one")}),
        ("- **1**: **Code** - it overflows", {1: ("code", "it overflows")}),
        ("```\nDispute 2. test\n```", {2: ("test", "")}),
        ("<think>\n1: code: perhaps\n2: code: no\n</think>\n1: test: after all", {1: ("test", "after all")}),
        ("1. Test and code both look fine\n3: code: no such dispute", {}),
    ],
)
def test_verdicts_are_read_as_models_write_them(text, verdicts):
    assert read_verdicts(Reply(text), 2) == verdicts
