import pytest

from pytest_llmgen._llm.prefill import whole_reply

HEAD = "```python\nfrom shop import total\n\n\n"
CALL = HEAD + "def test_total():\n    assert total("


@pytest.mark.parametrize(
    ("start", "returned"),
    [
        (CALL, "[]) == 0\n```\nThis checks the total.\n```python\nmore()\n```"),
        (CALL, '"Hello big world.") == 0\n'),
        (CALL, "Cart(1, 2)) == 3\n\ndef test_other():\n"),
        (CALL, "None if x else 1):\n"),
        (CALL, "\n        [1],\n    ) == 1"),
        (HEAD + "def test_", "import_works():\n    pass"),
        (HEAD, "def test_total():\n    pass\n```"),
    ],
)
def test_continuation_is_joined(start, returned):
    assert whole_reply(start, returned) == start + returned


@pytest.mark.parametrize(
    "returned",
    [
        CALL + "[]) == 0",
        "\n" + CALL + "[]) == 0",
        "```python\nimport shop\n```",
        "```\nimport shop\n```",
        "Sure!\n```python\nimport shop\n```",
        "Here are the tests:\n```\nimport shop\n```",
        "I have nothing to add.",
        "<think>Hm</think>",
        "import shop\n",
        "def test_total():\n    pass\n",
        "",
    ],
)
def test_whole_or_fresh_reply_is_left_alone(returned):
    assert whole_reply(CALL, returned) == returned
