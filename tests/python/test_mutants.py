"""Which mistakes are made in a function, and that each takes effect in code that is already loaded."""

import ast
import asyncio
import gc
import importlib
import sqlite3
import sys
import textwrap

import pytest

from pytest_llmgen._python.prove.mutants import describe, mutants_of
from pytest_llmgen._python.prove.sql import changed_queries
from pytest_llmgen._python.worker.project import Project, Subject


def mistakes_in(statement, parameters="a, b"):
    function = ast.parse(f"def f({parameters}):\n    {statement}").body[0]
    return [ast.unparse(each.replacement) for each in mutants_of(function, "m.py") if each.matters]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("save((a, make_password_hash(b)))", ["b"]),
        ("a.secret = scramble(b)", ["b"]),
        ("a = tidy(a)", ["a"]),
        ("return html.escape(a)", ["a"]),
        ("return min(100, a)", ["a"]),
        ("return a.strip()", ["a"]),
        ("return sorted(a, key=len)", ["a"]),
        ("return min(a, key=len)", ["min(a)"]),
        ("return a.get('size', b)", ["a.get('size')"]),
        ("return Field(b, max_length=80)", ["Field(b)"]),
        ("return between(a.start, a.end)", ["between(a.end, a.start)"]),
        (
            "return a.filter(owner=b, day__lt=3)",
            ["a.filter(day__lt=3)", "a.filter(owner=b)", "a.filter(owner=b, day__lte=3)"],
        ),
        ("return a.where(Note.owner == b)", ["a.where()"]),
        (
            "return get_object_or_404(a, pk=1, owner=b)",
            ["get_object_or_404(a, owner=b)", "get_object_or_404(a, pk=1)"],
        ),
        ("return a.order_by('-day')", ["a.order_by('day')"]),
        (
            "a.execute('INSERT INTO t VALUES (?, ?)', (a, b))",
            ["a.execute('INSERT INTO t VALUES (?, ?)', (b, a))"],
        ),
    ],
)
def test_mistakes(statement, expected):
    assert mistakes_in(statement) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "return len(a)",
        "return hash(a)",
        "return max(a)",
        "return re.split(a, b)",
        "return a.format(default=b)",
        "a.owner = get_user(b)",
        "a.owner = User(b)",
        "return not check_password_hash(a, b)",
        "return send(a, b)",
        "return send(to=a, text=b)",
        "return Reply(status=a)",
        "return a.objects.get(pk=b)",
        "return np.where(a > 0, a, b)",
        "return super().clean(a)",
        "return 'Select a row from the list where size = large'",
        "'SELECT a FROM t WHERE b = 1'",
    ],
)
def test_no_mistake_is_made_that_would_only_crash_or_change_nothing(statement):
    assert mistakes_in(statement) == []


def test_hints_and_defaults_show_what_can_be_swapped_or_dropped():
    assert mistakes_in("return send(a, b)", "a: Account, b: Account") == ["send(b, a)"]
    assert mistakes_in("return send(a, b)", "a: str, b: int") == []
    assert mistakes_in("return send(a=a, b=b)", "a, b=2") == ["send(a=a)"]


def test_mistakes_come_first_and_slips_keep_their_numbers():
    function = ast.parse("@guard\ndef f(a):\n    'Docs.'\n    return escape(a) + 1").body[0]

    mutants = mutants_of(function, "m.py")

    assert [(each.id, each.body_line, describe(each)) for each in mutants] == [
        ("m.py:1#1", 4, "`@guard` is removed"),
        ("m.py:4#4", 4, "`escape(a)` becomes `a`"),
        ("m.py:4#1", 4, "`return escape(a) + 1` returns None"),
        ("m.py:4#2", 4, "`escape(a) + 1` becomes `escape(a) - 1`"),
        ("m.py:4#3", 4, "`1` becomes `2`"),
    ]


@pytest.mark.parametrize(
    "decorator", ["property", "size.setter", "app.route('/')", "functools.lru_cache(9)", "click.pass_context"]
)
def test_a_decorator_that_is_no_guard_stays(decorator):
    assert mutants_of(ast.parse(f"@{decorator}\ndef f(): pass").body[0], "m.py") == []


@pytest.mark.parametrize(
    ("query", "values", "rows", "changed"),
    [
        ("SELECT id FROM t WHERE owner = ? AND id < ?", ("ann", 3), [1], [[1, 2], [1, 3], [1, 3]]),
        ("select id from t where owner=:who order by id desc", {"who": "ann"}, [3, 1], [[3, 2, 1], [1, 3]]),
        ("SELECT id FROM t WHERE id + 1 = 2 OR id BETWEEN 7 AND 9", (), [1], []),
    ],
)
def test_a_changed_query_runs_with_the_same_values(query, values, rows, changed):
    database = sqlite3.connect(":memory:")
    database.executescript(
        "CREATE TABLE t (id, owner); INSERT INTO t VALUES (1, 'ann'), (2, 'bo'), (3, 'ann')"
    )

    found = [[row[0] for row in database.execute(each, values)] for each in (query, *changed_queries(query))]
    database.close()

    assert found == [rows, *changed]


def test_a_table_loses_each_constraint():
    assert list(changed_queries("CREATE TABLE t (name TEXT UNIQUE NOT NULL, UNIQUE (a, b))")) == [
        "CREATE TABLE t (name TEXT NOT NULL, UNIQUE (a, b))",
        "CREATE TABLE t (name TEXT UNIQUE, UNIQUE (a, b))",
    ]


GUARDED = """
    import functools

    VIEWS = {}

    def listed(view):
        VIEWS[view.__name__] = view
        return view

    def members_only(view):
        @functools.wraps(view)
        def wrapper(user="guest"):
            return "sign in" if user == "guest" else view(user)
        return wrapper

    def not_for(name):
        def decorate(view):
            def check(user):
                return "barred" if user == name else view(user)
            check.__name__ = view.__name__
            return check
        return decorate

    def awaited_guard(view):
        @functools.wraps(view)
        async def wrapper(user):
            return "sign in" if user == "guest" else await view(user)
        return wrapper

    @listed
    @not_for("eve")
    @members_only
    def edit(user):
        return "edited"

    @members_only
    def erase(user):
        return "erased"

    @awaited_guard
    async def fetch(user):
        return "fetched"

    def make_view():
        @members_only
        def late(user):
            return "late"
        return late
"""


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The module, and a function that takes a decorator off one of its functions."""
    path = tmp_path_factory.mktemp("guarded").resolve() / "guarded_views.py"
    path.write_text(textwrap.dedent(GUARDED))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(path.parent)
        project = Project(Subject(((str(path), path.name),), (path.stem,), frozenset({path.stem}), "test"))
        gc.unfreeze()
    functions = {getattr(node, "name", ""): node for node in ast.walk(ast.parse(path.read_text()))}

    def without(decorator, name):
        mutants = {describe(each): each.id for each in mutants_of(functions[name], path.name)}
        return project.patched(project.mutant_patch(mutants[f"`@{decorator}` is removed"]))

    yield importlib.import_module(path.stem), without
    del sys.modules[path.stem]


def test_each_decorator_comes_off_a_registered_function_alone(guarded):
    module, without = guarded

    def answers():
        return module.VIEWS["edit"]("guest"), module.VIEWS["edit"]("eve"), module.erase("guest")

    with without("members_only", "edit"):
        assert answers() == ("edited", "barred", "sign in")
    with without("not_for('eve')", "edit"):
        assert answers() == ("sign in", "edited", "sign in")
    with without("listed", "edit"):
        assert answers() == ("sign in", "barred", "sign in")


def test_a_decorator_comes_off_a_coroutine_and_a_nested_function(guarded):
    module, without = guarded

    with without("awaited_guard", "fetch"):
        assert asyncio.run(module.fetch("guest")) == "fetched"
    with without("members_only", "late"):
        assert module.make_view()("guest") == "late"
    assert (asyncio.run(module.fetch("guest")), module.make_view()("guest")) == ("sign in", "sign in")
