import re
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._core.settings import OPTIONS, Allowances, Settings
from pytest_llmgen._pytest.coverage.measurement import Scope
from pytest_llmgen._pytest.settings import arguments, models
from pytest_llmgen._pytest.settings.configuration import read_settings
from pytest_llmgen._pytest.settings.sources import find_sources

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
EVERY_OPTION = {
    "source": "src/post/rates.py",
    "target": "post.*",
    "out": "checks",
    "join": True,
    "cache": "replies",
    "report": "r.json",
    "log": "llmgen.log",
    "dry-run": True,
    "fail-on-findings": True,
    "fail-on-changes": True,
    "dismiss": "a1,b2",
    "model": "openai/x",
    "api-base": "http://127.0.0.1:1/v1",
    "model-size": "small",
    "temperature": "0.5",
    "request-timeout": "9",
    "concurrency": "3",
    "max-cost": "0.25",
    "max-tokens": "1000",
    "max-time": "60",
    "max-tests": "4",
    "rounds": "1",
    "mode": "mutants",
    "prompt": "baseline",
    "context": "file",
    "context-tokens": "100",
    "skip": "explore",
    "oracle": "predicted",
    "no-private": True,
    "allow": "write:var",
    "trial-seconds": "1.5",
    "trial-memory": "512",
    "keep-env": "API_TOKEN",
    "diff": "main",
    "coverage": "pytest.ini",
    "classpath": "src",
    "retrieval-tokens": "whole",
    "embedding-model": "other",
    "check": True,
    "review": True,
    "refresh": True,
    "prune": True,
    "style": "unittest",
    "conventions": "Use factories.",
    "retrieval": "basic",
    "documents": "docs,qa",
}


@pytest.fixture
def settings_for(project, pytester):
    project.write_post_office()

    def read(*args):
        config = pytester.parseconfig(*args)
        return read_settings(config, find_sources(config, Scope(config)))

    return read


def test_every_setting_has_a_flag_and_an_ini_key_that_agree(project, settings_for):
    assert set(EVERY_OPTION) == {option.name for option in OPTIONS}
    defaults = settings_for()
    # A check cannot be combined with a refresh.
    given = {option: EVERY_OPTION[option.name] for option in OPTIONS if option.name != "check"}
    from_flags = settings_for(*(o.flag + ("" if text is True else f"={text}") for o, text in given.items()))
    assert settings_for("--llmgen-check") == settings_for("-o", "llmgen_check=true") != defaults
    project.write_post_office("\n".join(f"{option.key} = {text}" for option, text in given.items()))

    assert settings_for() == from_flags
    unchanged = [f.name for f in fields(Settings) if getattr(from_flags, f.name) == getattr(defaults, f.name)]
    assert unchanged == ["root", "check", "package_outs"]
    assert (from_flags.allow, from_flags.dismiss) == (Allowances(write=(project.root / "var",)), {"a1", "b2"})
    assert settings_for("--llmgen-rounds", "7").rounds == 7


def test_defaults(project, settings_for, monkeypatch):
    monkeypatch.setenv("LLMGEN_MODEL", "openai/from-environment")
    root = project.root

    assert settings_for() == Settings(
        root,
        (root / "src/post",),
        root / "tests/generated",
        root / ".llmgen_cache",
        model="openai/from-environment",
    )
    project.write({"src/post/tests/test_inside.py": ""})
    assert settings_for("-o", "testpaths=src/post").out == root / "src/post/tests/generated"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--llmgen-source=nowhere", "--llmgen-source: nowhere is no file"),
        ("--llmgen-source=pytest.ini", "holds no Python source"),
        ("--llmgen-source=json", "outside the project"),
        ("--llmgen-out=pytest.ini/below", "is not a folder"),
        ("--llmgen-out=..", "outside the project"),
        ("--llmgen-report=report.txt", "must end in one of .json"),
        ("--llmgen-coverage=absent.data", "absent.data is no file"),
        ("--llmgen-conventions=docs/testing.md", "docs/testing.md is no file"),
        ("--llmgen-conventions=" + "word " * 2000, "8,000 characters"),
        ("--llmgen-classpath=absent.jar", "absent.jar does not exist"),
        ("--llmgen-documents=blogs", "'blogs' is not one of docs, issues, qa"),
        ("--llmgen-max-cost=lots", "'lots' is not a number"),
        ("--llmgen-max-cost=nan", "must be a number from 0 up"),
        ("--llmgen-rounds=0", "above 0"),
        ("--llmgen-rounds=1.5", "whole number"),
        ("--llmgen-mode=fast", "'fast' is not one of coverage, mutants"),
        ("--llmgen-skip=seeds,all", "'all' is not one of"),
        ("--llmgen-allow=write:", "not one of network, subprocess, write:PATH"),
        ("--llmgen-retrieval-tokens=all", "'all' is not a number"),
        ("--llmgen-model=", "empty"),
        ("--llmgen-api-base=http://127.0.0.1:1", "also name the server's model"),
        ("--override-ini=llmgen_rounds=many", "llmgen_rounds: "),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_value_is_named(settings_for, option, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        settings_for(option)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_conventions_come_from_a_file_as_editors_save_it(project, settings_for, encoding):
    (project.root / "rules.md").write_bytes("Say café.\r\nUse factories.\r\n".encode(encoding))

    assert settings_for("-o", "llmgen_conventions=rules.md").conventions == "Say café.\nUse factories."


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_conventions_in_another_encoding_are_refused_by_name(project, settings_for, encoding):
    (project.root / "rules.md").write_bytes("Say café.".encode(encoding))

    with pytest.raises(SettingsError, match=r"rules\.md is not UTF-8"):
        settings_for("-o", "llmgen_conventions=rules.md")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--llmgen-rounds=0"], "--llmgen-rounds"),
        (["--llmgen-prompt=poem"], "poem"),
        (["--llmgen-log=pytest.ini/llmgen.log"], "--llmgen-log: cannot write pytest.ini/llmgen.log"),
        (["--llmgen-review"], "needs a terminal"),
        (["--llmgen-diff=main"], "not a git repository"),
        (["--llmgen-target=post.rates:zome", "-n2"], "did you mean post.rates:zone"),
        (["--llmgen-target=post.rates:zome"], "did you mean post.rates:zone"),
        (["--cov=tests", "--llmgen-source=src"], "pytest-cov (--cov) does not measure src"),
        (
            [
                "--llmgen-model=openai/scripted",
                "--llmgen-api-base=http://127.0.0.1:1/v1",
                "--llmgen-max-cost=1",
            ],
            "price",
        ),
    ],
)
def test_wrong_settings_are_a_usage_error_before_any_test(project, options, message):
    project.write_post_office()

    run = project.llmgen(*options)

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert message in run.output
    assert "passed" not in run.output
    assert "Traceback" not in run.output


def test_trials_get_the_options_without_test_paths(project, pytester):
    project.write_post_office()
    config = pytester.parseconfig("tests", "--ignore", "tests", "--llmgen-source", "src", "-q", "src")

    assert arguments.pytest_options(config, config._parser)[:3] == ("--ignore", "tests", "-q")
    assert "src" not in arguments.pytest_options(config, config._parser)


def test_a_key_in_the_environment_is_used_only_at_a_terminal_and_with_consent(monkeypatch):
    keys = {"OPENAI_API_KEY": "made-up"}
    monkeypatch.setattr(models, "local_is_installed", lambda: True)

    assert models.choose("", keys, at_terminal=True).needs_consent
    assert models.choose("", keys, at_terminal=False) == models.Choice("local")
    assert models.choose("openai/x", keys, at_terminal=True) == models.Choice("openai/x")
    monkeypatch.setattr(models, "local_is_installed", lambda: False)
    assert models.choose("", {}, at_terminal=True) == models.Choice("none")


@pytest.mark.parametrize(
    ("price", "given", "expected"),
    [
        (0.1, {}, (2, None)),
        (0.1, {"max_cost": 0}, (0, None)),
        (None, {}, (None, 2_000_000)),
        (None, {"max_tokens": 5}, (None, 5)),
    ],
)
def test_default_budgets(tmp_path, price, given, expected):
    settings = replace(Settings(tmp_path, (), tmp_path, tmp_path), **given)

    resolved = models.with_default_budget(settings, SimpleNamespace(price=lambda *_: price))

    assert (resolved.max_cost, resolved.max_tokens) == expected


def test_the_help_shows_ten_flags_first_and_each_other_once_in_a_group(pytester):
    sections = pytester.runpytest_inprocess("--help", "-pno:asyncio").stdout.str().split("\n\n")

    ours = [section for section in sections if section.startswith("llmgen, ")]
    daily, *others = [re.findall(r"^  (--llmgen[\w-]*)", section, re.MULTILINE) for section in ours]
    assert (len(daily), daily[:2]) == (10, ["--llmgen", "--llmgen-model"])
    assert len(others) > 1 and all(others)
    shown = [flag for flags in (daily[1:], *others) for flag in flags]
    assert sorted(shown) == sorted(option.flag for option in OPTIONS)


def test_the_reference_lists_exactly_the_options():
    rows = re.findall(r"^\| `(--llmgen-[^`]+)` \| `(\w+)` \|", REFERENCE.read_text(), re.MULTILINE)

    assert rows == [(f"{o.flag}={o.metavar}".rstrip("="), o.key) for o in OPTIONS]


def test_the_defaults_in_the_reference_are_the_real_ones(settings_for):
    rows = re.findall(
        r"^\| `(--llmgen-[\w-]+)=\w+` \| `\w+` \| `([^`]+)` \|", REFERENCE.read_text(), re.MULTILINE
    )

    assert len(rows) > 10
    assert settings_for(*(f"{flag}={default}" for flag, default in rows)) == settings_for()


def test_a_path_after_a_space_does_not_lead_pytest_to_another_root(project, tmp_path_factory):
    project.write_post_office()
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "pytest.ini").touch()
    (elsewhere / "report.json").touch()

    run = project.pytest("--llmgen", "--llmgen-dry-run", "--llmgen-report", str(elsewhere / "report.json"))

    assert (run.code, run.outcomes) == (0, {"passed": 1})
    assert "post.rates:zone" in (elsewhere / "report.json").read_text()
