"""What a context holds beside the function: the suite's ways, the project's documents, other names."""

import subprocess

import pytest
from support.sources import index_of

from pytest_llmgen._core.tokens import count_tokens
from pytest_llmgen._python.context import ContextBuilder
from pytest_llmgen._python.source.records import Fixture, Suite

PROJECT = {
    "hire/__init__.py": "",
    "hire/schema.sql": "CREATE TABLE van (\n  plate TEXT\n);\nCREATE TABLE depot (town TEXT);",
    "hire/access.py": """
        def staff_only(view):
            def checked(user):
                if not user.is_staff:
                    raise PermissionError
                return view(user)
            return checked
    """,
    "hire/vans.py": """
        import abc
        from hire.access import staff_only

        class Vehicle(abc.ABC):
            @abc.abstractmethod
            def wheels(self): ...

            def day_rate(self):
                return 10 * self.wheels()

        class Van(Vehicle):
            def __init__(self, plate):
                self.plate = plate

            def wheels(self):
                return 4

        @staff_only
        def list_vans(db):
            return db.execute("SELECT * FROM van")

        def book(van):
            return van
    """,
    "README.md": """
        Book early, as vans are few.

        Call `book` with a van:

        ```python
        van = Van("AB-12")

        book(van)
        ```

        Nothing else matters.
    """,
    "CHANGELOG.md": "- `book` refuses a broken van.\n- Faster start.\n- `list_vans` is for staff.\n",
    "tests/__init__.py": "",
    "tests/seed.sql": "INSERT INTO van\nVALUES ('XY-99');",
    "tests/conftest.py": """
        SEED = (Path(__file__).parent / "seed.sql").read_text()

        @pytest.fixture
        def db(clerk):
            "A fresh one."
            connection = connect(":memory:")
            connection.executescript(SEED)
            return connection

        class Clerk:
            def clock_in(self, badge="B-7"):
                return badge

        @pytest.fixture
        def clerk():
            return Clerk()
    """,
    "tests/factories.py": """
        def make_van(plate="CD-34"):
            return Van(plate)

        def make_depot():
            return None
    """,
    "tests/test_vans.py": """
        import os
        from hire.vans import book
        from .factories import make_van

        pytestmark = pytest.mark.slow

        class TestBooking:
            def setup_method(self):
                self.van = make_van()

            def test_it_books(self):
                assert book(self.van)

        def test_cleaning_up():
            os.list_vans()
    """,
}


def context_in(root, name, files=None, budget=1300, **options):
    index = index_of(root, PROJECT | (files or {}))
    conftest = root / "tests/conftest.py"
    suite = Suite(
        test_files=(root / "tests/test_vans.py",),
        fixtures=(Fixture("db", conftest, 3), Fixture("clerk", conftest, 14)),
        plugin_fixtures=frozenset({"tmp_path", "mocker", "client"}),
        markers={"django_db": ""},
    )
    builder = ContextBuilder(index, suite, "analysis")
    return builder.build(index.functions[f"hire.vans:{name}"], (), budget, **options).text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("list_vans", "if not user.is_staff:\n            raise PermissionError"),
        ("list_vans", "CREATE TABLE van ( plate TEXT );\n```"),
        ("list_vans", "def db(clerk):\n    connection = connect(':memory:')"),
        ("list_vans", "def clerk():\n    return Clerk()"),
        ("list_vans", "def clock_in(self, badge='B-7'):"),
        ("list_vans", "# seed.sql: INSERT INTO van VALUES ('XY-99');"),
        ("list_vans", "[CHANGELOG.md]\n- `list_vans` is for staff.\n```"),
        ("list_vans", "# from plugins: mocker\n"),
        ("Vehicle.day_rate", "class Van(Vehicle):\n    def __init__(self, plate): ..."),
        ("Vehicle.day_rate", "# Vehicle has wheels, day_rate"),
        ("book", "from tests.factories import make_van, make_depot"),
        ("book", "def make_van(plate='CD-34'):\n    return Van(plate)"),
        ("book", "pytestmark = pytest.mark.slow\nclass TestBooking:\n    def setup_method(self):"),
        (
            "book",
            '[README.md]\nCall `book` with a van:\n\n```python\nvan = Van("AB-12")\n\nbook(van)\n```\n[CH',
        ),
    ],
)
def test_it_shows(tmp_path, name, expected):
    assert expected in context_in(tmp_path, name)


def test_the_manual_is_a_promise_and_the_changelog_is_not(tmp_path):
    index = index_of(tmp_path, PROJECT)
    text = ContextBuilder(index, Suite(), "analysis").documentation(index.functions["hire.vans:book"])
    assert text.startswith("Call `book` with a van:")
    assert "broken" not in text


def test_a_word_in_prose_is_no_mention(tmp_path):
    files = {"README.md": "We book vans.\n\nSee `other.library.book`.", "CHANGELOG.md": ""}
    assert "documents" not in context_in(tmp_path, "book", files)


def test_documents_as_users_save_them(tmp_path):
    saved = b"\xef\xbb\xbf" + b"Call `book`:\r\n\r\n    book(van)"
    clean = context_in(tmp_path / "a", "book", {"README.md": "Call `book`:\n\n    book(van)\n"})
    assert "Call `book`:\n\n    book(van)" in clean
    assert context_in(tmp_path / "b", "book", {"README.md": saved}) == clean


def test_nothing_comes_from_a_private_file(tmp_path):
    root = tmp_path / "project"
    (root / "docs").mkdir(parents=True)
    (tmp_path / "diary.md").write_text("`list_vans` outside")
    (root / "docs/linked.md").symlink_to(tmp_path / "diary.md")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    files = {".gitignore": "*.sql\nnotes.md\n", "docs/notes.md": "`list_vans` ignored", "CHANGELOG.md": ""}
    text = context_in(root, "list_vans", files | {"docs/open.md": "`list_vans` shared"})
    assert "shared" in text
    for private in ("ignored", "outside", "XY-99", "CREATE TABLE"):
        assert private not in text


def test_a_hidden_body_hides_its_tables(tmp_path):
    assert "CREATE TABLE" not in context_in(tmp_path, "list_vans", hide_body=True)


def test_the_database_mark_is_named_for_django_code(tmp_path):
    text = context_in(tmp_path, "book", {"hire/vans.py": "import django\ndef book(van):\n    return van"})
    assert (
        "# from plugins: client, mocker\n# a test that uses the database needs @pytest.mark.django_db" in text
    )


@pytest.mark.parametrize("budget", range(100, 500, 57))
def test_every_budget_is_kept(tmp_path, budget):
    text = context_in(tmp_path, "list_vans", budget=budget)
    assert count_tokens(text) <= budget
    assert "SELECT * FROM van" in text


def test_a_definition_that_is_asked_for_comes_from_the_source_or_the_tests(tmp_path):
    index = index_of(tmp_path, PROJECT)
    builder = ContextBuilder(index, Suite(test_files=(tmp_path / "tests/test_vans.py",)), "analysis")
    names = ["staff_only", "wheels", "hire.vans.Van", "make_van", "Bicycle", "class"]

    text = builder.definitions(index.functions["hire.access:staff_only"], names, 600)

    assert "raise PermissionError" in text
    assert "# in hire.vans, class Van\ndef wheels(self):\n    return 4" in text
    assert "class Van(Vehicle):\n    def __init__(self, plate):" in text
    assert "def make_van(plate='CD-34')" in text
    assert text.count("no definition was found") == 2
