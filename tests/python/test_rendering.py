"""Whatever is written into a test reads back as what was seen."""

import ast
import collections
import datetime
import decimal
import fractions
import http
import math
import pathlib
import random
import re
import uuid

import pytest
from support.sources import index_of

from pytest_llmgen._python.prove.observation import VALUE, Raised
from pytest_llmgen._python.rescue.assertions import expecting
from pytest_llmgen._python.worker.facts import Describer
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.write.namespace import Namespace
from pytest_llmgen._python.write.printing import print_code

LETTERS = "ab \n\t\r\\'\"{}%#.()[*é中\U0001f600\x00\x7f\u2028"


def text(chance):
    return "".join(chance.choices(LETTERS, k=chance.choice([0, 1, 4, 70])))


def scalar(chance):
    number = chance.randint(-(10**12), 10**12)
    return chance.choice(
        [
            None,
            True,
            number,
            number / 7,
            chance.choice([0.5, -0.0, 1e-300, 1e300, math.inf, -math.inf, math.nan]),
            complex(number, 0.5),
            text(chance),
            text(chance).encode(),
            decimal.Decimal(number) / 100,
            fractions.Fraction(number, 9),
            uuid.UUID(int=abs(number)),
            datetime.date(2024, 2, 29),
            datetime.datetime(
                2024, 1, 31, 0, 0, 0, abs(number) % 2, tzinfo=chance.choice([None, datetime.UTC])
            ),
            datetime.timedelta(seconds=number % 10**6 - 10**5),
            http.HTTPStatus.OK,
            pathlib.Path("a b", "c.txt"),
            range(1, 9, chance.choice([1, -2])),
        ]
    )


def value(chance, depth=0):
    if depth == 3 or chance.random() < 0.4:
        return scalar(chance)
    size = chance.randint(0, 3)
    kind = chance.choice([list, tuple, collections.deque, set, frozenset, dict, collections.OrderedDict])
    if kind in (dict, collections.OrderedDict):
        return kind((scalar(chance), value(chance, depth + 1)) for _ in range(size))
    return kind(scalar(chance) if kind in (set, frozenset) else value(chance, depth + 1) for _ in range(size))


def read_back(source, imports, **names):
    exec("\n".join(imports), names)
    return eval(print_code(ast.parse(source, mode="eval").body), names)


@pytest.mark.parametrize("seed", range(10))
def test_any_value_that_is_written_reads_back_equal(seed):
    chance, written = random.Random(seed), 0
    for original in (value(chance) for _ in range(150)):
        writer = Writer({}, lambda _: True)
        try:
            source = writer.write(original)
        except Unwritable:
            continue
        assert read_back(source, writer.imports) == original
        written += 1
    assert written > 120


@pytest.mark.parametrize("seed", range(10))
def test_every_fact_about_a_value_is_true_of_it(seed):
    chance = random.Random(seed)
    for original in (value(chance) for _ in range(60)):
        for fact in Describer({}, lambda _: True, lambda _: False).facts(original):
            assert read_back(fact.test, fact.imports, **{VALUE: original}), fact.test


@pytest.mark.parametrize("seed", range(10))
def test_a_recorded_pattern_matches_the_message_that_it_came_from(seed):
    chance = random.Random(seed)
    for _ in range(100):
        message = ("no such " + text(chance)).partition("\n")[0]
        raised = Raised("ValueError", frozenset(), "", "ValueError", message=message)
        block = ast.parse(print_code(expecting(raised, raised, [ast.Pass()])[0])).body[0]
        assert re.search(block.items[0].context_expr.keywords[0].value.value, message)


@pytest.mark.parametrize(
    ("message", "pattern"),
    [
        ('Invalid card type "GOLD". Valid types: VISA', 'Invalid card type "GOLD"'),
        ("Can't infer indent from 'a.b'", "Can't infer indent from"),
        ("size must be >= 1", "size must be >= 1"),
    ],
)
def test_a_pattern_ends_where_a_person_would_end_it(message, pattern):
    raised = Raised("ValueError", frozenset(), "", "ValueError", message=message)
    assert expecting(raised, raised, [ast.Pass()])[0].items[0].context_expr.keywords[0].value.value == pattern


@pytest.fixture
def namespace(tmp_path):
    files = {"shop/__init__.py": "from shop.cart import Cart", "shop/cart.py": "class Cart: ..."}
    return Namespace(ast.parse(""), index_of(tmp_path, files | {"shop/old.py": "class Cart: ..."}))


def test_a_helper_that_had_to_be_renamed_is_written_once(namespace):
    for size in (1, 2, 2, 2):
        namespace.admit(ast.parse(f"@fixture\ndef cart(): return {size}\ndef test_it(cart): assert cart"))
    assert [helper.name for helper in namespace.helpers] == ["cart", "cart_2"]


def test_the_cells_of_a_table_follow_a_renamed_import(namespace):
    namespace.admit(ast.parse("import datetime\ndef test_it(): assert datetime.UTC"))
    cell = ast.parse("datetime(2024, 1, 31)", mode="eval").body
    namespace.admit(ast.parse("from datetime import datetime\ndef test_it(day): assert day"), [cell])
    assert read_back(ast.unparse(cell), namespace.imports) == datetime.datetime(2024, 1, 31)


def test_one_class_is_imported_once_and_its_namesake_gets_a_telling_name(namespace):
    for module in ("shop.cart", "shop", "shop.old"):
        namespace.admit(ast.parse(f"from {module} import Cart\ndef test_it(): assert Cart"))
    assert namespace.imports == ["from shop.cart import Cart", "from shop.old import Cart as OldCart"]
