"""A large model's tests, in a real session: kept as they came, or rescued under another name."""

import ast
from textwrap import dedent

from support.scripted_server import ScriptedServer

LIBRARY = """
    import os

    SHELVES = {}


    class Settings:
        def __getattr__(self, name):
            value = {"loan_days": 21}[name] if name == "loan_days" else object.__getattribute__(self, name)
            setattr(self, name, value)
            return value


    settings = Settings()


    def members_only(action):
        return lambda member: action(member) if member else "join first"


    @members_only
    def borrow(member):
        return "lent"


    @members_only
    def reserve(member):
        return "reserved"


    def shelve(title):
        SHELVES[title] = True
        return len(SHELVES)


    def due(day):
        return day + settings.loan_days


    def read_card(path):
        with open(path) as card:
            return card.read()


    def open_branch(name):
        os.environ["BRANCH"] = name
        return os.environ.get("LIBRARY_LOUD", "") + name


    def fine(days):
        return min(days, 10) * 2


    def average(ratings: list[int]):
        return sum(ratings) / len(ratings)


    def pages(left):
        return 0 if left == 0 else 1 + pages(left - 2)
"""
SOUND = '''
    def test_a_stranger_cannot_borrow():
        assert borrow(None) == "join first"


    def test_a_stranger_cannot_reserve():
        assert reserve(None) == "join first"


    def test_shelving_counts_titles():
        """It cleans up by hand."""
        assert shelve("Emma") == 1
        library.SHELVES.clear()


    class LoanTest(unittest.TestCase):
        def setUp(self):
            self.today = 4

        def test_a_loan_lasts_three_weeks(self):
            # The setting is loaded on first use.
            self.assertEqual(due(self.today), 25, "three weeks")


    @pytest.mark.parametrize(
        "name",
        ["lost", pytest.param("C:", marks=pytest.mark.skipif(True, reason="elsewhere"))],
    )
    def test_a_lost_card_is_an_error(tmp_path, name):
        with pytest.raises(FileNotFoundError):
            read_card(tmp_path / name)


    def test_opening_a_branch_names_it():
        assert open_branch("north") == "north"
'''
OTHERS = """
    def test_fines_stop_at_fifteen():
        assert fine(30) == 15


    def test_no_ratings():
        with pytest.raises(ZeroDivisionError):
            average([])


    def test_an_odd_page_is_a_sheet():
        assert pages(3) == 2
"""
IMPORTS = "import unittest\nimport pytest\nimport library\nfrom library import *\n"
REPLY = f"```python\n{IMPORTS}{dedent(SOUND)}{dedent(OTHERS)}```"


def run_on_library(project, **verdict):
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "library/__init__.py": LIBRARY})
    replies = [REPLY]
    with ScriptedServer(lambda _: replies.pop() if replies else "No more.", **verdict) as server:
        run = project.llmgen("--llmgen-rounds=1", "--llmgen-concurrency=1", server=server)
    return run, server, project.generated()["test_library_generated.py"].decode()


def test_sound_tests_are_written_as_they_came_and_a_corrected_one_is_ours(project):
    run, _, text = run_on_library(project)

    assert (run.code, run.outcomes) == (0, {"passed": 7, "skipped": 1})
    for node in ast.parse(dedent(SOUND)).body:
        assert ast.get_source_segment(dedent(SOUND), node) in text
    assert "fifteen" not in text
    assert "assert fine(30) == 20  # observed" in text
    assert 'monkeypatch.delenv("LIBRARY_LOUD", raising=False)' in text
    assert [(each["target"], each["kind"]) for each in run.report["findings"]] == [
        ("library:average", "crash"),
        ("library:pages", "crash"),
    ]


def test_a_model_that_blames_the_code_makes_a_finding_and_is_not_shown_the_body(project):
    run, server, text = run_on_library(project, verdict="code: the leaflet says 15")

    (question,) = server.disputes
    assert "fine(30)" in question.prompt
    assert "min(days" not in question.prompt
    assert "fine(" not in text
    assert [(each["target"], each["verdict"]) for each in run.report["disputes"]] == [
        ("library:fine", "code")
    ]
    assert "the leaflet says 15" in run.output


def test_a_test_whose_module_differs_gets_a_file_of_its_own_and_can_be_pruned(project):
    project.write_post_office("markers = slow")
    head = "import pytest\nfrom post.rates import postage, zone\n"
    marked = "pytestmark = pytest.mark.slow\nclass TestZone:\n    home = 'NL'\n"
    marked += "    def test_home(self):\n        assert zone(self.home) == 'home'"
    plain = "def test_parcel():\n    assert postage(500) == 5"
    reply = "\n".join(f"```python\n{head}{body}\n```" for body in (marked, plain))
    with ScriptedServer(lambda _: reply) as server:
        run = project.llmgen("--llmgen-rounds=1", server=server)

    assert sorted(test["nodeid"] for test in run.report["tests"]) == [
        "tests/generated/test_post_rates.py::test_parcel",
        "tests/generated/test_post_rates_2.py::TestZone::test_home",
    ]

    source = project.root / "src/post/rates.py"
    source.write_text(source.read_text().partition("def zone")[0])
    project.llmgen("--llmgen-prune")
    assert [name for name in project.generated() if name.endswith(".py")] == ["test_post_rates.py"]


def test_a_request_is_filed_under_its_view_and_not_under_what_sets_it_up(project):
    views = """
        from portal.store import rows

        ROUTES = {}

        def route(view):
            ROUTES[f"/{view.__name__}"] = view
            return view

        @route
        def count():
            return len(rows())
    """
    test = """
        from portal.store import rows
        from portal.views import ROUTES

        def test_it_starts_empty():
            assert not rows()
            assert ROUTES["/count"]() == 0
    """
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "portal/__init__.py": "",
            "portal/store.py": "def rows():\n    return []",
            "portal/views.py": views,
        }
    )
    with ScriptedServer({"portal.store:rows": [f"```python\n{dedent(test)}```"]}) as server:
        run = project.llmgen("--llmgen-rounds=1", server=server)

    assert [test["target"] for test in run.report["tests"]] == ["portal.views:count"]


def test_a_test_that_reloads_a_module_is_kept_and_the_module_is_put_back(project):
    prices = """
        import os

        RATE = int(os.environ.get("TAX_RATE", "10"))

        def taxed(price):
            return price + RATE
    """
    test = """
        def test_the_rate_comes_from_the_environment(monkeypatch):
            monkeypatch.setenv("TAX_RATE", "25")
            reload(prices)
            assert taxed(100) == 125
    """
    later = "import prices\n\ndef test_rate():\n    assert prices.RATE == 10"
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "prices.py": prices, "tests/test_z.py": later})
    imports = "from importlib import reload\nimport prices\nfrom prices import taxed\n"
    with ScriptedServer({"prices:taxed": [f"```python\n{imports}{dedent(test)}```"]}) as server:
        project.llmgen("--llmgen-rounds=1", server=server)

    assert dedent(test) in project.generated()["test_prices_generated.py"].decode()
    assert project.pytest("tests/generated", "tests/test_z.py").outcomes == {"passed": 2}
