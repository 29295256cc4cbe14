"""The skill, and `llmgen skill`."""

import re

import pytest
import yaml

from pytest_llmgen._engine.verdicts import Verdict
from pytest_llmgen.cli import main


@pytest.fixture
def skill(tmp_path):
    assert main(["skill", str(tmp_path / "skills")]) == 0
    (file,) = tmp_path.glob("skills/*/SKILL.md")
    return file


def test_it_has_the_format_and_teaches_every_verdict(skill):
    _, head, body = skill.read_text().split("---\n", 2)
    front = yaml.safe_load(head)

    assert front["name"] == skill.parent.name
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", front["name"]) and len(front["name"]) <= 64
    assert 0 < len(front["description"]) <= 1024
    assert body.count("\n") < 500
    assert [verdict for verdict in Verdict if f"| `{verdict}` |" not in body] == []


def test_writing_it_again_loses_no_edit(skill, capsys):
    original = skill.read_bytes()
    skill.write_bytes(original.replace(b"\n", b"\r\n"))
    assert main(["skill", str(skill.parent)]) == 0

    skill.write_text("ours")
    assert main(["skill", str(skill.parent.parent)]) == 1
    assert (skill.read_text(), "--force" in capsys.readouterr().err) == ("ours", True)
    assert main(["skill", str(skill.parent.parent), "--force"]) == 0
    assert skill.read_bytes() == original


def test_a_file_in_place_of_the_folder_is_a_clear_error(skill, capsys):
    assert main(["skill", str(skill)]) == 1
    assert "cannot write" in capsys.readouterr().err
