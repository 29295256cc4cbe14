import ast
import base64
import configparser
import io
import json
import re
import string
import tomllib

import dotenv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_llmgen._core.secrets import PrivateFiles
from pytest_llmgen._core.secrets.decoys import Decoys

CODE = 'STAGES = ("staging", "admin")\nconfig["mail"]["sender"]\nport = since = 0\n'


@pytest.fixture(scope="module")
def decoys(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    (root / "code.py").write_text(CODE)
    (root / "test_old.py").write_text('assert token() == "quokka"')
    (root / ".env.example").write_text("QUEUE=emails\n")
    private = PrivateFiles(root)
    return lambda variation=0, kept=(): Decoys(root, private, variation, kept)


def dotenv_values(text):
    return dotenv.dotenv_values(stream=io.StringIO(text))


def test_what_the_project_needs_to_start_stays(decoys):
    needed = {
        "DEBUG": "True",
        "LOG_LEVEL": "INFO",
        "STAGE": "staging",
        "QUEUE": "emails",
        "BACKEND": "email.mime.text",
        "TEST_DB": "shop_test_7",
    }
    text = "".join(f"{name}={value}\r\n" for name, value in needed.items())

    assert dotenv_values(decoys(kept=["TEST_DB"]).text(text)) == needed


def test_a_weak_password_goes_although_the_code_has_the_word(decoys):
    assert "admin" not in decoys().text("DB_PASSWORD=admin\n")


def test_a_value_goes_although_a_test_has_recorded_it(decoys):
    assert "quokka" not in decoys().text("quokka")


@pytest.mark.parametrize("variation", [0, 1])
def test_values_keep_their_form(decoys, variation):
    key = base64.urlsafe_b64encode(bytes(range(200, 232))).decode()
    made = dotenv_values(decoys(variation).text(f"URL=postgres://ann:pw9@db:5432/shop\nFERNET={key}\n"))
    table = tomllib.loads(
        decoys(variation).text('[mail]\nport = 65000\nsince = 2024-02-29\nsender = "a\\nb"')
    )

    assert re.fullmatch(r"postgres://\w+:\w+@\w+:\d{4}\S*", made["URL"])
    assert len(base64.urlsafe_b64decode(made["FERNET"])) == 32
    assert set(table["mail"]) == {"port", "since", "sender"}
    assert table["mail"]["port"] < 65000


def read_ini(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return parser["mail"]["sender"]


FORMATS = [
    (lambda value: f"SENDER='{value}'\n", lambda text: dotenv_values(text)["SENDER"]),
    (lambda value: json.dumps({"sender": value}), lambda text: json.loads(text)["sender"]),
    (lambda value: f'sender = "{value}"', lambda text: tomllib.loads(text)["sender"]),
    (lambda value: f"[mail]\nsender: {value}\n", read_ini),
    (str, str),
]
WORDS = st.text(string.ascii_letters[6:26] + string.digits[3:] + "é", min_size=9, max_size=40)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(WORDS, min_size=1, max_size=3), st.sampled_from(" @:-"), st.sampled_from(FORMATS))
def test_a_decoy_parses_and_differs_from_the_value_and_from_the_next_decoy(decoys, words, joint, how):
    write, read = how
    first, second = (read(decoys(variation).text(write(joint.join(words)))) for variation in (0, 1))

    assert first != second
    assert not any(word in first or word in second for word in words)


def test_only_the_literals_of_a_module_change(decoys):
    source = b"__all__ = ['street']\nPIN = 90817\nRETRIES = 3\ndef street():\n    return f'Elm {PIN}', b'xyz'"
    names = {}
    exec(ast.unparse(decoys().module(source)), names)

    assert (names["__all__"], names["RETRIES"]) == (["street"], 3)
    assert not re.search("Elm|90817|xyz", repr(names["street"]()))
