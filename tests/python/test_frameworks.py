"""The adapters, and the calls that are made from what they find."""

import ast
import enum
from pathlib import Path
from typing import Annotated

import click
import flask
import pytest
from click.testing import CliRunner
from flask.views import MethodView

from pytest_llmgen._python.frameworks.adapters import BUILT_IN
from pytest_llmgen._python.frameworks.calls import Call
from pytest_llmgen._python.frameworks.commands import command_lines, usage
from pytest_llmgen._python.frameworks.outcomes import worth_checking
from pytest_llmgen._python.frameworks.protocol import Client, Input, Route, Table
from pytest_llmgen._python.frameworks.recording import outcome_of
from pytest_llmgen._python.frameworks.requests import Requests, Scene
from pytest_llmgen._python.frameworks.rows import tables_for, with_rows
from pytest_llmgen._python.prove.observation import Observation, Seen
from pytest_llmgen._python.worker.facts import Describer


def parts_of(value, name):
    return [part for framework in BUILT_IN for part in framework.parts_of(value, name)]


def test_flask_gives_full_paths_and_the_method_that_serves_each():
    class Note(MethodView):
        def get(self, id): ...

        def delete(self, id): ...

    app, inner, outer = (
        flask.Flask("a", static_folder=None),
        flask.Blueprint("i", "i"),
        flask.Blueprint("o", "o"),
    )
    inner.add_url_rule("/<int:id>", view_func=Note.as_view("note"))
    outer.register_blueprint(inner, url_prefix="/notes")
    app.register_blueprint(outer, url_prefix="/v2")
    found = [(each.method, each.path, each.handlers[0]) for each in parts_of(app.test_client(), "client")]
    assert found == [("DELETE", "/v2/notes/{id}", Note.delete), ("GET", "/v2/notes/{id}", Note.get)]


def test_fastapi_accepts_the_request_that_is_made_from_its_schema():
    fastapi, pydantic = pytest.importorskip("fastapi"), pytest.importorskip("pydantic")
    from fastapi.testclient import TestClient

    class Line(pydantic.BaseModel):
        count: int = pydantic.Field(ge=10)

    class Order(pydantic.BaseModel):
        code: str = pydantic.Field(min_length=12)
        lines: list[Line]
        note: str | None = None

    app, router = fastapi.FastAPI(), fastapi.APIRouter(prefix="/orders")

    @router.put("/{order_id}")
    def replace(order_id: int, order: Order, rush: bool):
        return [order_id, rush]

    app.include_router(router, prefix="/v1")
    client = TestClient(app)
    [route] = parts_of(client, "client")
    response = eval(Requests(route, [], {}).statement(Scene(route.client)), {"client": client})
    assert worth_checking(response) == {".status_code": 200, ".json()": [1, True]}


def test_a_click_subcommand_is_run_through_its_group(tmp_path):
    @click.group()
    def bank(): ...

    @bank.command()
    @click.argument("amount", type=int)
    @click.option("--to", type=click.Choice(["savings", "shares"]))
    @click.option("--check/--no-check", default=True)
    def pay(amount, to, check):
        click.echo(f"{amount} {to} {check}")

    [command] = parts_of(bank, "bank")
    assert usage(command) == "bank pay AMOUNT [--to savings|shares] [--no-check]"
    code = ast.parse("def pay(amount):\n    if amount > 100: ...").body
    names = {"bank": bank, "CliRunner": CliRunner}
    outputs = {eval(call.code, names).output.strip() for call in command_lines(command, code)}
    assert {"3 None True", "101 None True", "3 shares True", "3 None False"} <= outputs


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


def test_typer_takes_its_inputs_from_the_hints():
    typer = pytest.importorskip("typer")
    app = typer.Typer()

    @app.command()
    def paint(plan: Path, coats: Annotated[int, typer.Option()] = 1, colour: Colour = Colour.RED): ...

    [command] = parts_of(app, "app")
    assert [(each.name, each.kind, each.values) for each in command.inputs] == [
        ("plan", "file", ()),
        ("--coats", "integer", ()),
        ("--colour", "string", ("red", "blue")),
    ]


def test_a_fresh_time_is_left_out_of_the_checks():
    app = flask.Flask("a")
    app.get("/")(lambda: {"id": 7, "made": "2031-05-06T07:08:09"})
    facts = Describer({}, lambda text: True, lambda kind: False).facts(app.test_client().get("/"))
    outcome = outcome_of(Call((), "response", "client.get('/')", ()), Observation({0: Seen(facts)}))
    assert outcome.checks == (
        "response.status_code == 200",
        "set(response.json) == {'id', 'made'}",
        "response.json['id'] == 7",
    )


def test_a_crashed_command_has_nothing_to_check():
    assert worth_checking(CliRunner().invoke(click.Command("c", callback=lambda: 1 / 0))) == {}


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("request.form['title']", "data={'title': "),
        ("data = request.get_json(); data.get('title')", "json={'title': "),
        ("data = json.loads(request.body); int(data['size'])", "json={'size': 3}"),
    ],
)
def test_inputs_are_found_where_the_view_reads_them(body, sent):
    route = Route((), "POST", "/a/{id}", Client("client"), (Input("id", "path", "integer"),))
    requests = Requests(route, ast.parse(f"def view():\n    {body}").body, {})
    assert requests.statement(Scene(route.client)).startswith(f"client.post('/a/1', {sent}")


@pytest.mark.parametrize(
    ("qualname", "definition", "guess", "expected"),
    [
        ("size_of", "def size_of(team): ...", "size_of(3)", "size_of(Team.objects.create())"),
        ("Named.shout", "def shout(self): ...", "it = Named(); it.shout()", "it = Team.objects.create()"),
        ("Teams.big", "def big(self): ...", "it = Teams(); it.big()", "create()\n    Team.objects.big()"),
    ],
)
def test_a_guess_gets_stored_rows(qualname, definition, guess, expected):
    team = Table(
        "Team", "Team.objects.create()", (), ("django_db",), ("Named",), (("Teams", "Team.objects"),)
    )
    [node] = ast.parse(definition).body
    code = with_rows(f"def test_0():\n    {guess}", node, tables_for([team], qualname, node))
    assert "@pytest.mark.django_db\n" in code
    assert expected in code
