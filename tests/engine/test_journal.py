"""A run that dies among its writes is finished by the next one."""

import pytest
from engine.fakes import FakeLanguage, finding, proven, results, run, target

from pytest_llmgen._core.settings import Settings
from pytest_llmgen._engine import journal
from pytest_llmgen._engine.storage import finish_killed_write

TARGETS = [target("f"), target("g")]


class Killed(BaseException):
    pass


def language_in(root):
    root.mkdir()
    language = FakeLanguage(root)
    language.docs = {"shop:f": results(proven("a", "f1")), "shop:g": results(finding("g"))}
    return language


def files_of(language):
    out = language.path.parent
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def start_again(language):
    root = language.path.parents[1]
    finish_killed_write(Settings(root, (), language.path.parent, root / "cache"))


def killed_before(suffix, root, monkeypatch):
    language, write = language_in(root), journal.write_atomically

    def write_or_die(path, content):
        if path.suffix == suffix:
            raise Killed
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(journal, "write_atomically", write_or_die)
        run(language, TARGETS)
    return language


def test_tests_that_were_written_without_their_ledger_get_it_with_its_findings(tmp_path, monkeypatch):
    run(undisturbed := language_in(tmp_path / "whole"), TARGETS)
    language = killed_before(".ndjson", tmp_path / "killed", monkeypatch)
    assert len(files_of(language)) == 1

    start_again(language)

    assert files_of(language) == files_of(undisturbed)
    assert not (tmp_path / "killed/cache/write.journal").exists()


@pytest.mark.parametrize("change", ["edit", "delete", "damage"])
def test_nothing_is_written_over_what_has_happened_since(tmp_path, monkeypatch, change):
    language = killed_before(".ndjson", tmp_path / "killed", monkeypatch)
    if change == "delete":
        language.path.unlink()
    else:
        (language.path if change == "edit" else tmp_path / "killed/cache/write.journal").write_text("mine")
    before = files_of(language)

    start_again(language)

    assert files_of(language) == before
    assert not (tmp_path / "killed/cache/write.journal").exists()
