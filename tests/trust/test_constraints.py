"""A test of a declared constraint runs no new line of the project, and is worth keeping all the same."""

import json
from pathlib import Path

from support.project import BARE_PYTEST
from support.runs import reply, written_tests
from support.scripted_server import ScriptedServer

LIBRARY = """
    import pydantic

    class Ticket(pydantic.BaseModel):
        title: str = pydantic.Field("", max_length=5)
        seats: int = pydantic.Field(1, ge=1)

    def heading(ticket):
        return ticket.title.upper()
"""
IMPORTS = "import pytest\nfrom desk import Ticket, heading\n"
LONG_TITLE = """
def test_a_long_title_is_refused():
    with pytest.raises(ValueError):
        Ticket(title="far too long")
"""
NO_SEATS = """
def test_{}():
    with pytest.raises(ValueError):
        Ticket(seats={})
"""


def start(project):
    theirs = IMPORTS + NO_SEATS.format("no_seats", 0)
    project.write(
        {"pytest.ini": "[pytest]\npythonpath = .", "desk.py": LIBRARY, "tests/test_desk.py": theirs}
    )


def test_it_is_kept_unless_the_suite_checks_that_constraint_already(project):
    start(project)

    with ScriptedServer(
        {"desk:heading": [reply(IMPORTS, LONG_TITLE, NO_SEATS.format("debt", -1))]}
    ) as server:
        project.llmgen("--llmgen-rounds=1", server=server)

    assert LONG_TITLE in written_tests(project)
    assert "test_debt" not in written_tests(project)


def test_prove_says_what_it_adds(project):
    start(project)
    project.write({"tests/test_new.py": IMPORTS + LONG_TITLE + NO_SEATS.format("debt", -1)})

    run = project.pytest(
        "prove", "tests/test_new.py", "--json", command=[Path(BARE_PYTEST[0]).with_name("llmgen")]
    )

    tests = json.loads(str(run.result.stdout))["tests"]
    assert [(test["verdict"], test["kills"]) for test in tests] == [
        ("proved", ["desk.py:4#max_length"]),
        ("redundant", []),
    ]
