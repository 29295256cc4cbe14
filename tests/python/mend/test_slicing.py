"""Cutting a reply into its tests as they stand, and letting those share a file."""

import ast
import random
from textwrap import dedent

import pytest

from pytest_llmgen._python.prove.authored import GO_BACK
from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.records import Suite
from pytest_llmgen._python.write.shared_file import SharedFile

REPLY = '''\
import json
import pytest
from depot.rates import cost

LIGHT = 1
UNUSED = json.dumps({})

def check(kg, price):
    assert cost(kg) == price, "per kilogram"

@pytest.fixture(name="heavy")
def heavy_parcel():
    return 30

# Found in production.
@pytest.mark.parametrize("kg", [pytest.param(LIGHT, id="light")])
def test_light(kg):
    """One kilogram."""
    check(kg, 5)  # the base price
    # nothing more

class TestHeavy:
    """At the limit."""

    factor = 5

    def test_at_the_limit(self, heavy):
        assert cost(heavy) == heavy * self.factor

    def test_over_it(self):
        with pytest.raises(TooHeavy):
            cost(31)
'''


@pytest.fixture(scope="module")
def sliced(index):
    def sliced(*blocks, cut_off=False):
        text = "\n".join(f"```python\n{dedent(block)}\n```" for block in blocks)
        text = text.removesuffix("\n```") if cut_off else text
        mender = Mender(index, Suite(markers={"slow": ""}), allow_private=True)
        return list(mender.as_written(text, index.functions["depot.rates:cost"], cut_off=cut_off).values())

    return sliced


def one_test(name="test_it", body="assert cost(1) == 5", before=""):
    return f"from depot.rates import cost\n{before}\ndef {name}():\n    {body}\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_test_keeps_every_character_and_gets_only_what_it_needs(sliced, newline):
    light, at_the_limit, over_it = sliced(REPLY.replace("\n", newline))

    assert light.text == REPLY[REPLY.index("# Found") : REPLY.index("\n\nclass")]
    assert [helper.split("(")[0] for helper in light.helpers] == ["LIGHT = 1", "def check"]
    assert sorted(light.imports) == ["from depot.rates import cost", "import pytest"]
    assert "heavy_parcel" in at_the_limit.source
    assert "test_over_it" not in at_the_limit.source
    assert over_it.owner == at_the_limit.owner
    assert "from depot.errors import TooHeavy" in over_it.imports


def test_a_later_block_uses_the_helpers_and_automatic_fixtures_of_a_preamble(sliced):
    preamble = "import pytest\npytestmark = pytest.mark.slow\ndef weight():\n    return 2"

    (test,) = sliced(preamble, one_test(body="assert cost(weight()) == 10"))

    assert test.helpers == ("pytestmark = pytest.mark.slow", "def weight():\n    return 2")


def test_the_marks_of_one_module_do_not_spread_to_the_next(sliced):
    marked = one_test(before="import pytest\npytestmark = pytest.mark.slow")

    assert [test.helpers for test in sliced(marked, one_test())] == [("pytestmark = pytest.mark.slow",), ()]


@pytest.mark.parametrize("end", ["    assert cost(3) =", "    assert cost(3) == 1", "    assert cost(3\n\n"])
def test_a_test_that_may_be_cut_short_is_not_its_authors(sliced, end):
    text = one_test("test_whole") + one_test("test_two_and_three", "assert cost(2) == 10") + end

    assert [test.name for test in sliced(text, cut_off=True)] == ["test_whole"]


@pytest.mark.parametrize(
    "reply",
    [
        one_test(body="assert cost(made_up) == 5"),
        one_test(before="def cost(kg):\n    return 5").partition("\n")[2],
        one_test(before="import pytest\n@pytest.mark.unregistered"),
        one_test(body="import no_such_package"),
        "from depot.rates import fetch\nasync def test_it():\n    assert await fetch(1) == 5",
    ],
)
def test_what_cannot_stand_is_left_to_the_mender(sliced, reply):
    assert sliced(reply) == []


def test_pins_leave_the_body_alone(sliced):
    (test,) = sliced(one_test())

    harmless = test.pinned(["monkeypatch.delenv('DEPOT', raising=False)", GO_BACK])
    moved = test.pinned(["monkeypatch.chdir(tmp_path)"])

    assert harmless.pinned_text == test.text
    assert moved.pinned_text == f'@pytest.mark.usefixtures("fixed_folder")\n{test.text}'


def shared(index, tests, existing=""):
    file = SharedFile(ast.parse(existing), index)
    names = [file.add(test)[0] if file.fits(test) else None for test in tests]
    return names, "\n".join([*file.namespace.imports, *file.blocks()])


def test_methods_of_one_class_come_together_again(sliced, index):
    names, text = shared(index, sliced(REPLY))

    assert names == ["test_light", "TestHeavy::test_at_the_limit", "TestHeavy::test_over_it"]
    assert REPLY[REPLY.index("class TestHeavy") :].strip() in text


def test_a_name_that_is_taken_gets_a_suffix(sliced, index):
    existing = "def test_light(): pass\nclass TestHeavy: pass"

    assert shared(index, sliced(REPLY), existing)[0][:2] == ["test_light_2", "TestHeavy2::test_at_the_limit"]


@pytest.mark.parametrize(
    "existing",
    [
        "LIGHT = 2",
        "from elsewhere import cost",
        "import pytest\npytestmark = pytest.mark.slow",
        "import pytest\n@pytest.fixture(autouse=True)\ndef frozen(): yield",
        "def test_old(): assert LIGHT",
    ],
)
def test_it_does_not_join_a_file_in_which_it_would_mean_something_else(sliced, index, existing):
    assert shared(index, sliced(REPLY)[:1], existing)[0] == [None]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_shares_a_file_still_sees_its_own_helpers(sliced, index, seed):
    chance = random.Random(seed)
    replies = []
    for _ in range(6):
        name, value = chance.choice("AB"), chance.randint(1, 3)
        before = f"{name} = {value}\ndef weight():\n    return {name}" if chance.random() < 0.5 else ""
        body = f"assert weight() == {value}" if before else f"assert {name} == {value}"
        replies.append(one_test(chance.choice(["test_a", "test_b"]), body, before or f"{name} = {value}"))
    tests = [test for reply in replies for test in sliced(reply)]

    names, text = shared(index, tests)

    module = {}
    exec(text, module)
    placed = [name for name in names if name]
    assert len(set(placed)) == len(placed) > 0
    for name in placed:
        module[name]()
