"""The `spec` mode after the specification has changed."""

from dataclasses import replace

import pytest
from engine.fakes import FakeLanguage, FakeModel, proven, results, run, target

from pytest_llmgen._core.errors import ModelUnusable


class SpecLanguage(FakeLanguage):
    spec = "first"
    edited = ()

    def specification(self, name):
        return self.spec

    def code_in(self, path):
        return {name: f"code of {name}" for name in self.tests_in(path)}

    def tests_in(self, path):
        return {name: "edited" if name in self.edited else "hash" for name in super().tests_in(path)}

    def render(self, choices):
        rendering = super().render(choices)
        return replace(rendering, tests=tuple(replace(test, may_fail=True) for test in rendering.tests))


@pytest.fixture
def language(tmp_path):
    language = SpecLanguage(tmp_path)
    specify(language, "stub", "old", "same")
    return language


def specify(language, fingerprint, *names, answer="reply", **options):
    language.replies["reply"] = results(*(proven(name, f"f1 f_{name}") for name in names))
    function = replace(target("f"), fingerprint=fingerprint)
    return run(language, [function], FakeModel({"f": [answer]}), mode="spec", **options)


def written(language):
    return sorted(language.tests_in(language.path))


def test_only_what_the_new_specification_does_not_give_back_is_shown_as_gone(language):
    language.spec = "second"
    outcome = specify(language, "new docs", "new", "same")

    assert written(language) == ["new", "same"]
    assert [each.code for each in outcome.retired] == ["code of old"]

    # A retired test does not count as one that the user deleted.
    language.spec = "first"
    specify(language, "stub", "old", "same")
    assert written(language) == ["old", "same"]


def test_a_new_body_retires_nothing(language):
    assert specify(language, "with a body", "new").retired == ()
    assert written(language) == ["new", "old", "same"]


def test_an_edited_test_stays_and_is_named(language):
    language.spec, language.edited = "second", ["old"]
    outcome = specify(language, "new docs", "new")

    assert written(language) == ["new", "old"]
    assert [problem.path.rpartition("::")[2] for problem in outcome.problems] == ["old"]


def test_the_old_tests_outlive_a_run_that_gets_no_answer_or_is_interrupted(language):
    def interrupt(test):
        raise KeyboardInterrupt

    language.spec = "second"
    specify(language, "new docs", answer=ModelUnusable("no key"))
    with pytest.raises(KeyboardInterrupt):
        specify(language, "new docs", "new", gatekeeper=interrupt)
    assert written(language) == ["old", "same"]

    specify(language, "new docs", "new")
    assert written(language) == ["new"]


def test_tests_from_a_ledger_without_specifications_are_retired_too(language):
    for file in language.path.parent.rglob("*.ndjson"):
        text = file.read_text()
        assert ', "spec": "first"' in text
        file.write_text(text.replace(', "spec": "first"', ""))

    specify(language, "new docs", "new")
    assert written(language) == ["new"]
