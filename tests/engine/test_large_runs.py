"""A large run is searched and written in parts, and other processes do most of its work."""

import copy
from dataclasses import replace

import pytest
from engine.fakes import FakeLanguage, FakeModel, finding, proven, results, run, target

from pytest_llmgen._core.records import KeptTest, Rejected, Rejection, Status, Stop
from pytest_llmgen._engine import drafting, harvest
from pytest_llmgen._engine.language import Rendering
from pytest_llmgen._engine.work import Draft, InProcess

F, G = target("f"), target("g")


class ByModule(FakeLanguage):
    """A file for each function, unless `files` says otherwise. A test's key starts with its function."""

    def __init__(self, root):
        super().__init__(root)
        self.files, self.verified, self.described = {}, [], []

    def module_of(self, choice):
        return choice.test.key[0]

    def render(self, choices):
        lines, tests = {}, []
        for choice in choices:
            test, module = choice.test, self.module_of(choice)
            path = self.path.with_name(self.files.get(module, module))
            lines.setdefault(path, list(self.tests_in(path))).append(test.key)
            nodeid = f"generated/{path.name}::{test.key}"
            tests.append(KeptTest(nodeid, f"shop:{module}", {}, (test.key,), test.goals, test.code))
        return Rendering({path: "\n".join(keys).encode() for path, keys in lines.items()}, tuple(tests))

    def verify(self, rendering):
        self.verified.append(" ".join(test.cases[0] for test in rendering.tests))
        return super().verify(rendering)

    def context_for(self, target, wanted, tokens):
        self.described.append(target.name)
        return super().context_for(target, wanted, tokens)


class Elsewhere(InProcess):
    has_helpers = True

    def __init__(self, language):
        self.language = copy.copy(language)
        self.language.verified, self.language.described = [], []

    def solve(self, work, language):
        return work.solve(self.language)


@pytest.fixture
def language(tmp_path):
    language = ByModule(tmp_path)
    language.signatures = {"shop:f": results(proven("f_a", "f1")), "shop:g": results(proven("g_a", "g1"))}
    return language


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(harvest, "_TARGETS_PER_PART", 1)


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(drafting, "_TESTS_PER_GROUP", 1)


def written(language):
    return {path.name: path.read_text() for path in language.path.parent.glob("*") if path.is_file()}


def statuses(outcome):
    return [result.status for result in outcome.targets]


def test_parts_are_whole_modules_with_the_private_ones_last(small_parts):
    hidden, neighbour = target("_a"), target("h", path="f.py")

    assert harvest.parts_of([hidden, F, neighbour, G]) == [[F, neighbour], [G], [hidden]]


def test_a_part_is_on_disk_before_the_next_one_begins(language, small_parts):
    seen = []
    language.docs["shop:g"] = lambda: seen.append(written(language)) or results()

    outcome = run(language, [F, G])

    assert seen == [{"f": "f_a"}]
    assert written(language) == {"f": "f_a", "g": "g_a"}
    assert statuses(outcome) == [Status.DONE, Status.DONE]


@pytest.mark.parametrize(("source", "expected"), [("shop:f", {"f": "f_b"}), ("shop:g", {"g": "g_b"})])
def test_a_gap_that_another_part_closes_is_done(language, small_parts, source, expected):
    language.signatures = {source: results(proven(f"{source[-1]}_b", "f1 g1"))}
    language.docs["shop:g"] = results(proven("g_a", "g1")) if source == "shop:f" else results()

    outcome = run(language, [F, G])

    assert (written(language), statuses(outcome)) == (expected, [Status.DONE, Status.DONE])


def test_a_later_finding_withdraws_what_an_earlier_part_recorded_of_that_function(language, small_parts):
    language.signatures = {"shop:f": results(proven("f_a", "f1", observed=True, runs="f g"))}
    language.docs["shop:g"] = results(finding("g"))

    outcome = run(language, [F, G])

    assert (written(language), outcome.tests, outcome.files) == ({}, (), ())
    assert [result.goals_after for result in outcome.targets] == [1, 1]


def test_an_interrupt_while_a_part_is_verified_reports_the_earlier_ones(language, small_parts):
    def gatekeeper(test):
        if test.target == "shop:g":
            raise KeyboardInterrupt

    outcome = run(language, [F, G], gatekeeper=gatekeeper)

    assert (outcome.stopped, statuses(outcome)) == (Stop.INTERRUPTED, [Status.DONE, Status.STOPPED])
    assert [test.cases for test in outcome.tests] == [("f_a",)]
    assert written(language) == {"f": "f_a"}


def test_helpers_build_contexts_and_verify(language, small_groups):
    helper, model = Elsewhere(language), FakeModel({})

    run(language, [F, G], model, executor=helper, rounds=1)

    assert (language.described, language.verified) == ([], [])
    assert sorted(helper.language.verified) == ["f_a", "g_a"]
    assert [request.messages[0].content for request in model.requests] == [
        "round 1; f1 in 800 tokens",
        "round 1; g1 in 800 tokens",
    ]


def test_a_failure_has_only_its_own_group_verified_again(language, small_groups):
    language.signatures["shop:g"] = results(proven("g_a", "g1"), proven("g_b", "g1", cost=2))
    language.failing["g_a"] = Rejected(Rejection.UNSTABLE)

    run(language, [F, G])

    assert sorted(language.verified) == ["f_a", "g_a", "g_b"]
    assert written(language) == {"f": "f_a", "g": "g_b"}


def test_groups_that_share_a_file_lose_no_test(language, small_groups):
    language.files = {"g": "f"}

    run(language, [F, G])

    assert written(language) == {"f": "f_a\ng_a"}


def test_a_helper_without_the_users_edit_does_not_overwrite_it(language):
    class Behind(Elsewhere):
        def solve(self, work, language):
            result = super().solve(work, language)
            if not isinstance(result, Draft):
                return result
            lacking = replace(result.rendering, files=dict.fromkeys(result.bases, b"f_a"))
            return replace(result, rendering=lacking, bases=dict.fromkeys(result.bases))

    language.path.parent.mkdir()
    language.path.with_name("f").write_text("mine")

    run(language, [F], executor=Behind(language))

    assert written(language) == {"f": "mine\nf_a"}
