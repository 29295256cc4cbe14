"""The engine's rules, on a language and a model in memory."""

import threading
from dataclasses import replace

import pytest
from engine.fakes import FakeCache, FakeLanguage, FakeModel, finding, proven, results, run, target

from pytest_llmgen._core.errors import ContextTooLong, ModelUnusable, RequestFailed, WorkerError
from pytest_llmgen._core.log import logging_to
from pytest_llmgen._core.records import Rejected, Rejection, Status, Stop
from pytest_llmgen._engine.language import StartingPoint

F, G = target("f", 2), target("g")
PATIENCE = 60


@pytest.fixture
def language(tmp_path):
    return FakeLanguage(tmp_path)


def kept(outcome):
    return sorted(test.cases[0] for test in outcome.tests)


def statuses(outcome):
    return [result.status for result in outcome.targets]


def reasons(outcome):
    return [(each.reason, each.code) for each in outcome.rejected]


def point(key, name, cost=1):
    return StartingPoint(key, {f"shop:{name}": frozenset({f"{name}1"})}, False, cost, None)


def raising(error):
    def fail():
        raise error

    return fail


def one_reply_each(language, count):
    """Targets of one goal, and a model whose reply about each reaches that."""
    names = "abcdefghij"[:count]
    language.replies = {name: results(proven(f"test_{name}", f"{name}1")) for name in names}
    return [target(name) for name in names], FakeModel({name: [name] for name in names})


class TestSearch:
    def test_a_later_round_asks_for_what_is_missing_and_shows_the_errors(self, language):
        language.replies["one"] = results(proven("first", "f1"), Rejected(Rejection.FAILED, "no such name"))
        language.replies["two"] = results(proven("second", "f2"))
        model = FakeModel({"f": ["one", "two"]})

        outcome = run(language, [F], model)

        assert [request.messages[0].content for request in model.requests] == [
            "round 1; f1 f2 in 800 tokens",
            "round 2; f2 in 800 tokens; no such name",
        ]
        assert (kept(outcome), statuses(outcome)) == (["first", "second"], [Status.DONE])
        assert sorted(language.path.read_text().split()) == ["first", "second"]

    @pytest.mark.parametrize(("small", "asked"), [(True, ["f"]), (False, ["f", "g"])])
    def test_the_docs_pre_empt_only_a_small_model_and_a_public_test_a_private_request(
        self, language, small, asked
    ):
        language.docs["shop:g"] = results(proven("example", "g1"))
        language.replies["both"] = results(proven("public", "f1 f2 _h1"))
        model = FakeModel({"f": ["both"]})
        model.small = small

        outcome = run(language, [target("_h"), F, G], model)

        assert (model.asked, statuses(outcome)) == (asked, [Status.DONE] * 3)

    @pytest.mark.parametrize(("small", "asked"), [(False, ["a b", "big"]), (True, ["a", "b", "big"])])
    def test_small_gaps_of_one_file_share_a_request_to_a_large_model(self, language, small, asked):
        model = FakeModel({})
        model.small = small
        targets = [target(name, goals, path="one.py") for name, goals in (("a", 1), ("b", 1), ("big", 5))]

        run(language, targets, model, rounds=1)

        assert sorted(model.asked) == asked

    def test_a_target_is_given_up_after_two_fruitless_replies(self, language):
        model = FakeModel({})

        outcome = run(language, [G], model, rounds=9)

        assert (model.asked, statuses(outcome)) == (["g", "g"], [Status.EXHAUSTED])

    def test_a_prompt_that_is_too_long_is_halved(self, language):
        model = FakeModel({"g": [ContextTooLong("too long")]})

        run(language, [G], model, rounds=2)

        assert "in 400 tokens" in model.requests[1].messages[0].content

    def test_the_order_of_the_replies_does_not_change_the_result(self, language):
        second_is_read = threading.Event()
        language.replies["slow"] = results(Rejected(Rejection.FAILED, code="slow"))
        language.replies["quick"] = lambda: (
            second_is_read.set() or results(Rejected(Rejection.FAILED, code="quick"))
        )
        model = FakeModel({"f": [lambda: second_is_read.wait(PATIENCE) and "slow"], "g": ["quick"]}, 2)

        outcome = run(language, [F, G], model, rounds=1)

        assert [each.code for each in outcome.rejected] == ["slow", "quick"]

    def test_the_cheapest_lead_to_a_place_is_explored_once(self, language):
        language.signatures["shop:f"] = results(point("long", "f", cost=5), point("short", "f"))
        language.explorations["shop:f"] = results(proven("found", "f1"))

        assert (kept(run(language, [F])), language.explored) == (["found"], ["short"])

    @pytest.mark.parametrize("setting", [{"skip": frozenset({"explore"})}, {"oracle": "predicted"}])
    def test_exploring_can_be_ruled_out(self, language, setting):
        language.signatures["shop:f"] = results(point("call", "f"))

        run(language, [F], **setting)

        assert language.explored == []

    def test_an_interrupt_keeps_what_is_proved(self, language):
        language.docs["shop:f"] = results(proven("example", "f1"))
        language.signatures["shop:f"] = raising(KeyboardInterrupt())

        outcome = run(language, [F])

        assert (outcome.stopped, kept(outcome)) == (Stop.INTERRUPTED, ["example"])


class TestBudgets:
    @pytest.mark.parametrize(
        ("budget", "stop"), [({"max_cost": 0.4}, Stop.MAX_COST), ({"max_tokens": 200}, Stop.MAX_TOKENS)]
    )
    def test_a_spent_budget_ends_the_requests_and_the_next_run_goes_on(self, language, budget, stop):
        targets, model = one_reply_each(language, 3)

        outcome = run(language, targets, model, **budget)

        assert (outcome.stopped, kept(outcome)) == (stop, ["test_a", "test_b"])
        assert (outcome.usage.cost, statuses(outcome)) == (0.5, [Status.DONE, Status.DONE, Status.STOPPED])
        assert kept(run(language, targets[2:], model, **budget)) == ["test_c"]

    def test_no_more_tests_are_kept_than_asked_for(self, language):
        outcome = run(language, *one_reply_each(language, 5), max_tests=2)

        assert (outcome.stopped, kept(outcome)) == (Stop.MAX_TESTS, ["test_a", "test_b"])

    def test_the_time_budget_does_not_wait_for_a_reply(self, language):
        model = FakeModel({"g": [lambda: model.closed.wait(PATIENCE) and "late"]})
        language.replies["late"] = results(proven("late", "g1"))

        outcome = run(language, [G], model, max_time=0.05)

        assert (outcome.stopped, statuses(outcome), kept(outcome)) == (Stop.MAX_TIME, [Status.STOPPED], [])

    def test_an_unusable_model_is_asked_once_and_what_is_proved_stays(self, language):
        language.docs["shop:f"] = results(proven("example", "f1"))
        model = FakeModel({name: [ModelUnusable("bad key")] for name in "fg"})

        outcome = run(language, [F, G], model)

        assert (outcome.error, len(model.requests), kept(outcome)) == ("bad key", 1, ["example"])

    @pytest.mark.parametrize(("failing", "stop"), [("abcdfghi", None), ("abcde", Stop.MODEL_ERROR)])
    def test_only_five_failures_in_a_row_end_the_run(self, language, failing, stop):
        model = FakeModel({name: [RequestFailed("busy")] for name in failing})

        assert run(language, [target(name) for name in "abcdefghi"], model, rounds=1).stopped is stop

    def test_only_usable_replies_are_cached_and_they_cost_nothing(self, language):
        cache = FakeCache()
        language.replies["usable"] = results()
        run(language, [F, G], FakeModel({"f": ["usable"]}), cache=cache, rounds=1)
        model = FakeModel({})

        outcome = run(language, [replace(t, fingerprint="new") for t in (F, G)], model, cache=cache, rounds=1)

        assert (model.asked, outcome.cached_replies, outcome.usage.requests) == (["g"], 1, 1)


class TestKeeping:
    @pytest.fixture
    def language(self, language):
        rivals = proven("both", "f1 f2"), proven("first", "f1"), proven("second", "f2")
        language.docs["shop:f"] = results(*rivals)
        return language

    def test_a_test_that_adds_nothing_is_not_kept(self, language):
        outcome = run(language, [F])

        assert kept(outcome) == ["both"]
        assert [each.reason for each in outcome.rejected] == [Rejection.ADDS_NOTHING] * 2

    @pytest.mark.parametrize("step", ["untrimmable", "failing"])
    def test_a_test_that_fails_at_the_end_makes_room_for_the_next_best(self, language, step):
        getattr(language, step)["both"] = Rejected(Rejection.UNSTABLE, code="both")

        outcome = run(language, [F])

        assert (kept(outcome), reasons(outcome)) == (["first", "second"], [(Rejection.UNSTABLE, "both")])

    def test_a_veto_makes_room_too_and_no_test_is_shown_twice(self, language):
        language.docs["shop:g"] = results(proven("other", "g1"))
        shown = []

        def veto(test):
            shown.append(test.code)
            return Rejected(Rejection.VETOED) if test.code == "both" else None

        assert kept(run(language, [F, G], gatekeeper=veto)) == ["first", "other", "second"]
        assert sorted(shown) == ["both", "first", "other", "second"]

    def test_a_dropped_test_has_no_successor_in_this_run_or_the_next(self, language):
        def drop(test):
            return Rejected(Rejection.DROPPED) if test.code == "both" else None

        assert kept(run(language, [F], gatekeeper=drop)) == []
        assert statuses(run(language, [F])) == [Status.SKIPPED]

    def test_a_deleted_test_does_not_come_back_when_the_code_changes(self, language):
        run(language, [F])
        language.path.unlink()

        outcome = run(language, [replace(F, fingerprint="new")])

        assert (kept(outcome), reasons(outcome)) == (["first", "second"], [(Rejection.DELETED, "both")])

    def test_a_target_is_tried_again_only_once_it_or_the_approach_has_changed(self, language):
        run(language, [G])
        language.docs["shop:g"] = results(proven("new", "g1"))

        assert run(language, [G]).targets[0].reason == "tried in an earlier run"
        assert kept(run(language, [G], rounds=5)) == ["new"]


class TestFindings:
    @pytest.mark.parametrize("found", ["before", "after"])
    def test_a_finding_blocks_observed_values_but_not_predicted_ones(self, language, found):
        tests = results(proven("recorded", "f1", observed=True), proven("predicted", "f2"))
        stages = [results(finding("f")), tests]
        language.docs["shop:f"], language.signatures["shop:f"] = stages if found == "before" else stages[::-1]

        outcome = run(language, [target("f", 3)])

        assert (kept(outcome), reasons(outcome)) == (["predicted"], [(Rejection.FINDING, "recorded")])

    def test_it_blocks_callers_too_and_leaves_what_they_check_without_observing(self, language):
        language.docs["shop:f"] = results(finding("f"))
        language.docs["shop:g"] = results(proven("caller", "g1", observed=True, runs="f g"))
        language.unobserved["caller"] = results(proven("what_is_left", "g1"))

        assert kept(run(language, [F, G])) == ["what_is_left"]

    @pytest.mark.parametrize(
        ("example_of", "expected"), [((), ["example"]), (("shop:f",), ["example", "seen"])]
    )
    def test_a_suspect_is_blocked_unless_its_own_example_holds(self, language, example_of, expected):
        language.docs["shop:g"] = results(finding("g", suspects=("shop:f",)))
        example = proven("example", "f1", example_of=frozenset(example_of))
        language.docs["shop:f"] = results(example, proven("seen", "f2", observed=True))

        assert kept(run(language, [G, F])) == expected

    def test_a_crash_also_blocks_a_test_that_expects_it(self, language):
        tests = proven("same", "f1", code="raises: f([])"), proven("other", "f2")
        seen = proven("seen", "f1", observed=True)
        language.docs["shop:f"] = results(finding("f", "crash", calls=("f([])",)), *tests, seen)

        assert kept(run(language, [F])) == ["other"]

    def test_the_docs_are_checked_even_where_seeds_are_skipped(self, language):
        language.docs["shop:f"] = results(finding("f"), proven("example", "f1"))

        outcome = run(language, [F], skip=frozenset({"seeds"}))

        assert (outcome.findings, kept(outcome)) == ((finding("f"),), [])

    def test_a_function_with_a_finding_is_not_explored(self, language):
        language.docs["shop:f"] = results(finding("f"), point("call", "f"))

        run(language, [F])

        assert language.explored == []

    @pytest.mark.parametrize(
        ("since", "expected"), [("", []), ("fixed", ["caller"]), ("dismissed", ["caller"])]
    )
    def test_it_blocks_later_runs_until_it_is_settled(self, language, since, expected):
        language.docs["shop:f"] = results(finding("f"))
        run(language, [F])
        language.docs = {"shop:g": results(proven("caller", "g1", observed=True, runs="f g"))}
        if since == "fixed":
            language.fingerprints["shop:f"] = "new"
        dismiss = frozenset({finding("f").id} if since == "dismissed" else ())

        assert kept(run(language, [G], dismiss=dismiss)) == expected

    def test_of_two_reproductions_the_shorter_is_reported(self, language):
        language.docs["shop:f"] = results(
            *(finding("f", reproduction=code) for code in ("f(10)", "f()", "f(1)"))
        )

        assert [each.reproduction for each in run(language, [F]).findings] == ["f()"]

    def test_a_bug_hunt_keeps_only_reproductions(self, language):
        language.docs["shop:f"] = results(finding("f"), proven("passes", "f1"))

        assert kept(run(language, [F], mode="bugs")) == ["reproduces_f-example"]


class TestFaults:
    def test_a_fault_costs_one_piece_of_work_and_the_next_run_logs_it(self, language, tmp_path):
        language.docs = {"shop:f": raising(KeyError("odd")), "shop:g": results(proven("example", "g1"))}

        outcome = run(language, [F, G])
        with logging_to(tmp_path / "log"):
            run(language, [F])

        assert (kept(outcome), statuses(outcome)) == (["example"], [Status.STOPPED, Status.DONE])
        assert "run again with --llmgen-log" in outcome.rejected[0].detail
        assert "in from_docs" in (tmp_path / "log").read_text()

    def test_a_broken_worker_ends_the_run_with_its_traceback_in_the_log(self, language, tmp_path):
        language.docs["shop:f"] = raising(WorkerError("it is gone"))

        with logging_to(tmp_path / "log"), pytest.raises(WorkerError):
            run(language, [F])

        assert "in from_docs" in (tmp_path / "log").read_text()


class TestAuthors:
    def test_a_named_test_beats_a_shorter_one_of_ours(self, language):
        language.docs["shop:f"] = results(proven("row", "f1 f2", example_of=frozenset({"shop:f"})))
        language.replies["both"] = results(
            proven("one", "f1", authored=True, cost=9), proven("two", "f2", authored=True, cost=9)
        )

        assert kept(run(language, [F], FakeModel({"f": ["both"]}))) == ["one", "two"]

    def test_it_is_dropped_only_where_others_do_all_that_it_does(self, language):
        language.replies["all"] = results(
            proven("broad", "f1 f2", authored=True),
            proven("copy", "f1", authored=True),
            proven("sharper", "f1", authored=True, kills=frozenset({"mutant"})),
            proven("quoting", "", runs="f", authored=True, quotes=frozenset({"never negative"})),
        )

        assert kept(run(language, [F], FakeModel({"f": ["all"]}))) == ["broad", "quoting", "sharper"]


@pytest.mark.parametrize(
    ("rejected", "reason"),
    [
        (Rejected(Rejection.FAILED, "no such name"), "name a model"),
        (Rejected(Rejection.NETWORK, "use --llmgen-allow=network"), "use --llmgen-allow=network"),
    ],
)
def test_a_gap_that_is_left_has_a_reason_and_a_next_step(language, rejected, reason):
    language.signatures = {"shop:f": results(rejected), "shop:g": results(proven("seed", "g1"))}

    left, done = run(language, [F, G]).targets

    assert reason in left.reason
    assert done.reason is None
