"""A found call loses the statements that play no part in it."""

import ast
from textwrap import dedent

from pytest_llmgen._python.explore.shortening import shorter_forms
from pytest_llmgen._python.prove.case import Case
from pytest_llmgen._python.prove.steps import is_final_value, steps


def forms_of(body, job):
    """The job is done if the list `shelf` has ever held it. The outcome is the list at the end."""

    def outcome(case):
        held, shelf = [], []
        scope = {"put": lambda item: (held.append(item), shelf.append(item)), "clear": shelf.clear}
        exec(f"import os\nfrom contextlib import nullcontext\n{case.source}test()", scope)
        return tuple(shelf) if job in held else None

    tree = ast.parse("def test():\n" + "\n".join(f"    {line}" for line in dedent(body).strip().split("\n")))
    forms = shorter_forms(Case.of(tree, "explored"), outcome)
    return [dedent(form.source.partition("\n")[2]).strip() for form in forms]


def test_the_end_is_cut_off_first_and_is_kept_in_a_second_form():
    assert forms_of("put(1)\nos.getcwd()\nput(2)", job=1) == ["put(1)", "put(1)\nput(2)"]


def test_what_changes_the_last_result_is_set_up():
    assert forms_of("put(1)\nput(2)", job=2) == []


def test_a_block_goes_with_its_last_statement_and_the_last_block_stays():
    body = """
        with nullcontext():
            os.getcwd()
        with nullcontext():
            os.getcwd()
            put(3)
    """
    assert forms_of(body, job=3) == ["with nullcontext():\n    put(3)"]


def test_a_value_goes_with_its_last_use():
    assert forms_of("folder = '.'\nos.stat(folder)\nitem = 4\nput(item)", job=4) == ["item = 4\nput(item)"]


def test_a_value_that_only_the_head_of_a_with_takes_is_not_a_result():
    test = ast.parse(
        "def test():\n    path = str(folder)\n    with Store(path) as store:\n        store.read()"
    ).body[0]
    first, last = steps(test)
    assert not is_final_value(first, [last], test)
    assert is_final_value(last, [], test)
