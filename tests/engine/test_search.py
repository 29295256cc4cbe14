"""What seeds, exploring and mutants find without a model."""

import shutil

from support.runs import reply
from support.scripted_server import ScriptedServer

PARCELS = """
    def price(kilos: int, zone: str = "home") -> int:
        if kilos <= 0:
            raise ValueError("a parcel must weigh something")
        if zone == "overseas":
            return 40 + kilos
        if kilos >= 731:
            return 900
        return 5 + kilos


    def carrier(code: str) -> str:
        if code.startswith("RX-"):
            return "rail"
        return "road"
"""


def start(project, tests=""):
    project.write(
        {"parcels.py": PARCELS, "pytest.ini": "[pytest]\npythonpath = .\n", "tests/test_own.py": tests}
    )


def test_exploring_reaches_guarded_branches_and_gives_the_same_files_twice(project):
    start(project)
    run = project.llmgen()
    first = project.generated()
    code = first["test_parcels_generated.py"].decode()
    assert run.report["coverage"]["after"] == 100
    assert "(731, 900)" in code
    assert 'zone="overseas"' in code
    assert "def test_price_raises_when_kilos_is_at_most_0" in code

    shutil.rmtree(project.root / "tests/generated")
    project.llmgen()
    assert project.generated() == first


def test_an_underscored_module_gets_tests_unless_private_names_are_forbidden(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "depot/__init__.py": "",
            "depot/_parcels.py": PARCELS,
            "depot/_desk.py": "from depot._parcels import carrier, price\n",
        }
    )
    assert project.llmgen("--llmgen-no-private").report["tests"] == []
    assert [target["status"] for target in project.llmgen().report["targets"]] == ["done", "done"]


def test_exploring_builds_the_lines_that_a_pattern_looks_for(project):
    source = """
        import re

        def tags(text: str) -> list[str]:
            found = re.search("^(Tags|Labels):$", text, re.MULTILINE)
            if not found:
                return []
            if found[1] == "Labels" and text[found.end() :].strip():
                return text[found.end() :].split()
            return ["untitled"]
    """
    project.write({"notes.py": source, "pytest.ini": "[pytest]\npythonpath = .\n"})
    assert project.llmgen().report["coverage"]["after"] == 100


def test_a_small_model_is_asked_only_where_exploring_is_stuck_and_is_given_the_set_up(project):
    source = """
        import zlib

        def price(kilos: int):
            return _surcharge(kilos) if kilos > 20 else 5

        def _surcharge(kilos):
            return kilos * 2

        class Locker:
            def __init__(self, size: int):
                self.size = size

            def unlock(self, word: str):
                if zlib.crc32(word.encode()) == zlib.crc32(b"ses" + b"ame"):
                    return self.size
                return 0
    """
    project.write({"parcels.py": source, "pytest.ini": "[pytest]\npythonpath = .\n"})
    with ScriptedServer({"parcels:Locker.unlock": [" locker.unlock('sesame')\n```"]}) as server:
        model = ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}"]
        run = project.llmgen(*model, "--llmgen-model-size=small")
    assert run.report["coverage"]["after"] == 100
    assert [request.targets for request in server.requests] == [("parcels:Locker.unlock",)]


def test_without_exploring_those_branches_stay_unreached(project):
    start(project)
    assert project.llmgen("--llmgen-skip=explore").report["coverage"]["after"] < 80


def test_mutants_mode_shows_survivors_and_keeps_the_test_that_kills_them(project):
    weak = "from parcels import carrier\n\ndef test_runs():\n    carrier('RX-1')\n    carrier('A')\n"
    start(project, weak)
    strong = reply("def test_rail():\n    assert carrier('RX-7') == 'rail'")
    with ScriptedServer({"parcels:carrier": [strong]}) as server:
        run = project.llmgen("--llmgen-mode=mutants", "--llmgen-target=parcels:carrier", server=server)
    assert "`return 'rail'` returns None" in server.requests[0].prompt
    assert [test["nodeid"].rpartition(":")[2] for test in run.report["tests"]] == ["test_rail"]
    assert [(each["before"], each["after"]) for each in run.report["survivors"]] == [
        ("return 'road'", "return None")
    ]
    assert "return 'road' -> return None" in run.output


def test_mutants_mode_finds_nothing_to_do_where_the_suite_kills_them_all(project):
    strong = "from parcels import carrier\n\ndef test_both():\n    assert carrier('RX-1') == 'rail'\n"
    start(project, strong + "    assert carrier('A') == 'road'\n")
    with ScriptedServer({}) as server:
        run = project.llmgen("--llmgen-mode=mutants", "--llmgen-target=parcels:carrier", server=server)
    assert (server.requests, run.report["tests"]) == ([], [])


def test_no_test_is_named_after_a_branch_that_only_the_recursion_took(project):
    source = '''
        def title(word, upper=True):
            """
            >>> title("ab", False)
            'aB'
            """
            if upper:
                return word.upper()
            return word[0] + title(word)[1:]
    '''
    project.write({"words.py": source, "pytest.ini": "[pytest]\npythonpath = .\n"})
    names = [test["nodeid"] for test in project.llmgen().report["tests"]]
    assert names
    assert "upper_is_set" not in str(names)
