"""Red to green, a bug hunt, a refresh, pruning, and unittest's style."""

import subprocess
import sys

from support.runs import reply
from support.scripted_server import ScriptedServer

STUB = '''
    def initials(name: str) -> str:
        """The first letter of each word, in upper case. Raises ValueError for an empty name.

        >>> initials("ada lovelace")
        'AL'
        """
        secret_plan = 1
        raise NotImplementedError
'''
BODY = """if not name:
            raise ValueError("no name")
        return "".join(word[0] for word in name.split()).upper()"""
FIRST_THOUGHT = reply(
    "@pytest.mark.parametrize('text', ['', ' '])\n"
    "def test_blank_names(text):\n    assert initials(text) == ''",
    "def test_any_case():\n    assert initials('al') == 'A'\n    assert initials('BO') == 'B'",
)
SPEC_REPLY = reply(
    "def test_one_word():\n    result = initials('grace')\n    assert result == 'G'",
    'def test_empty_name():\n    # docs: "Raises ValueError for an empty name."\n'
    "    with pytest.raises(ValueError):\n        initials('')",
    "def test_same_as_the_docs():\n    assert initials('ada lovelace') == 'AL'",
    "def test_asserts_nothing():\n    initials('x')",
    "def test_writes():\n    open(__file__ + '.txt', 'w')\n    assert initials('y') == 'Y'",
)

BUGGY = '''
    def clamp(value: int, limit: int) -> int:
        """The result is never above the limit."""
        return limit + 1 if value > limit else value


    def average(numbers: list[int]) -> float:
        return sum(numbers) / len(numbers)
'''

RATES = '''
    def postage(grams):
        if grams > 100:
            return 5
        return 2


    def zone(country):
        return "zone " + country


    def tax(amount):
        """
        >>> tax(100)
        21
        """
        if amount < 0:
            return 0
        return amount * 21 // 100
'''
RATES_REPLIES = {
    "rates:postage": [reply("def test_a():\n    postage(500)", "def test_b():\n    postage(5)")],
    "rates:zone": [reply("def test_zone_by_country():\n    assert zone('NL') == 'zone NL'")],
    "rates:tax": [reply("def test_a():\n    tax(-5)", "def test_b():\n    tax(200)")],
}


def start(project, name, source):
    project.write({f"{name}.py": source, "pytest.ini": "[pytest]\npythonpath = .\n", "tests/conftest.py": ""})
    return project.root / f"tests/generated/test_{name}_generated.py"


def flags(server):
    return "--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"


def test_spec_tests_are_red_until_the_code_is_right(project):
    file = start(project, "names", STUB)
    with ScriptedServer({"names:initials": [FIRST_THOUGHT, SPEC_REPLY]}) as server:
        spec = ("--llmgen-mode=spec", "--llmgen-target=names:initials", *flags(server))
        project.write({"names.py": STUB.replace("Raises ValueError for", "Gives nothing for")})
        assert project.llmgen(*spec).outcomes == {"failed": 4}
        assert "def test_blank_names(" in file.read_text()
        assert "def test_any_case():  # guessed" in file.read_text()

        project.write({"names.py": STUB})
        run = project.llmgen(*spec)
    assert len(server.requests) == 2
    assert "secret_plan" not in server.requests[0].prompt
    assert "Retired 2 tests" in run.output
    assert (run.report["coverage"]["before"], run.report["coverage"]["after"]) == (None, None)
    assert "observed" not in file.read_text()
    assert 'def test_one_word():\n    assert initials("grace") == "G"  # guessed' in file.read_text()
    assert file.read_text().count("# guessed") == 1
    assert not (project.root / "note.txt").exists()

    project.write({"names.py": STUB.replace("raise NotImplementedError", BODY)})
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 3}


def test_a_bug_hunt_writes_strict_xfails_that_speak_up_once_the_bug_is_fixed(project):
    file = start(project, "sums", BUGGY)
    quoted = 'def test_{0}():\n    # docs: "never above the limit"\n    assert clamp({0}, 5) == 5'
    replies = [
        reply("def test_unbacked():\n    assert clamp(9, 5) == 5"),
        reply(quoted.format(9000), quoted.format(9)),
    ]
    with ScriptedServer({"sums:clamp": replies}) as server:
        run = project.llmgen("--llmgen-mode=bugs", *flags(server))
        asked = [request.prompt for request in server.requests if request.targets == ("sums:clamp",)]
        assert "`clamp(9, 5)`: expected 5, got 6" in asked[1]
        assert (run.code, run.outcomes) == (0, {"xfailed": 2})
        code = file.read_text()
        assert "assert clamp(9, 5) == 5" in code
        assert "raises=ZeroDivisionError" in code

        assert project.llmgen("--llmgen-mode=bugs", "--llmgen-fail-on-findings", *flags(server)).code == 1
        assert file.read_text() == code

    project.write({"sums.py": BUGGY.replace("limit + 1", "limit")})
    fixed = project.pytest("-p", "no:llmgen")
    assert fixed.outcomes == {"failed": 1, "xfailed": 1}
    assert "XPASS(strict)" in fixed.output


def test_refresh_rerecords_only_observed_values_that_hide_no_bug(project):
    file = start(project, "rates", RATES)
    with ScriptedServer(RATES_REPLIES) as server:
        project.llmgen("--llmgen-rounds=1", server=server)
    before = file.read_text()
    changed = RATES.replace("return 5", "return 6").replace('"zone "', '"area "').replace("* 21", "* 22")
    project.write({"rates.py": changed})

    assert project.llmgen("--llmgen-target=rates:zone").code == 1
    assert file.read_text() == before

    run = project.llmgen("--llmgen-refresh")
    assert "(500, 5)" in before
    assert file.read_text() == before.replace("(500, 5)", "(500, 6)")
    assert [finding["target"] for finding in run.report["findings"]] == ["rates:tax"]
    assert "(500, 6)" in run.output

    file.write_text(file.read_text().replace("(5, 2)", "(7, 2)"))
    edited = file.read_text()
    project.write({"rates.py": RATES})
    project.llmgen("--llmgen-refresh")
    assert file.read_text() == edited


def test_refresh_splits_a_table_whose_rows_no_longer_behave_alike(project):
    file = start(project, "rates", RATES)
    with ScriptedServer(RATES_REPLIES) as server:
        project.llmgen("--llmgen-target=rates:postage", server=server)
    project.write({"rates.py": RATES.replace("return 5", "raise ValueError('too heavy for a letter')")})
    project.llmgen("--llmgen-refresh")
    assert 'pytest.raises(ValueError, match="too heavy for a letter")' in file.read_text()
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 2}


def test_tests_of_a_function_that_is_gone_are_reported_and_then_pruned(project):
    file = start(project, "rates", RATES)
    with ScriptedServer(RATES_REPLIES) as server:
        project.llmgen("--llmgen-rounds=1", server=server)
    project.write({"rates.py": RATES.replace("def zone(", "def _unused(")})

    run = project.llmgen("--llmgen-source=rates.py", "--continue-on-collection-errors", "--llmgen-dry-run")
    assert "--llmgen-prune" in run.output
    assert "zone" in file.read_text()

    assert project.llmgen("--llmgen-prune").code == 0
    assert "zone" not in file.read_text()
    assert project.pytest("-p", "no:llmgen").outcomes == {"passed": 4}


def test_unittest_files_run_by_themselves_and_can_be_extended(project, monkeypatch):
    source = RATES + "\n\n    def half(n):\n        if n < 0:\n            raise ValueError('negative')\n"
    file = start(project, "rates", source + "        print('halving')\n        return n / 3\n")
    replies = {"rates:half": [reply("def test_a():\n    half(1)", "def test_b():\n    half(-1)")]}
    with ScriptedServer(RATES_REPLIES | replies) as server:
        project.llmgen("--llmgen-style=unittest", "--llmgen-target=rates:postage", server=server)
        run = project.llmgen("--llmgen-style=unittest", "--llmgen-target=rates:half", server=server)
    code = file.read_text()
    assert run.code == 0
    assert "import pytest" not in code
    assert code.endswith('\n\n\nif __name__ == "__main__":\n    unittest.main()\n')
    for idiom in (
        "self.subTest(grams=grams)",
        "assertRaisesRegex(",
        "assertAlmostEqual(",
        "stdout.getvalue()",
    ):
        assert idiom in code
    monkeypatch.setenv("PYTHONPATH", str(project.root))
    alone = subprocess.run([sys.executable, file], capture_output=True, text=True, check=True)
    assert "Ran 3 tests" in alone.stderr
