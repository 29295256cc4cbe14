"""The inputs from which the release made the files in `stored/`. After a change, see `record.py`."""

import re
import zlib
from pathlib import Path

import numpy as np

STORED = Path(__file__).with_name("stored")

# A template of its own and no context, so that better prompts don't change the requests.
TEMPLATE = "Test $targets.\n$context\n"
OPTIONS = ("--llmgen-prompt=prompt.tmpl", "--llmgen-context=none", "--llmgen-rounds=1")
OPTIONS += ("--llmgen-model=baker", "--llmgen-skip=seeds,explore", "--llmgen-trial-seconds=2")

# It has a finding of each kind, and a function of each shape.
BAKERY = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "prompt.tmpl": TEMPLATE,
    "bakery.py": '''
import functools


def dozen(count: int) -> int:
    """
    >>> dozen(2)
    26
    """
    return 12 * count


def change(paid: int, price: int) -> int:
    """The result is never negative."""
    return paid - price


def first(loaves: list[str]) -> str:
    return loaves[0]


def trays(rolls: int) -> int:
    count = 0
    while rolls != 0:
        rolls -= 2
        count += 1
    return count


class Oven:
    @property
    def heat(self):
        return 220  # degrees

    @staticmethod
    @functools.cache
    def minutes(grams, *, crisp=False):
        def rounded(value):
            return 5 * round(value / 5)

        return rounded(grams / 20) + (5 if crisp else 0)


async def _sign(name="Café"):
    return f"{name!r:>8} is open"
''',
    "conftest.py": """
from pytest_llmgen import Model, Reply

TESTS = {
    "change": 'def test_short():\\n    # docs: "The result is never negative."\\n'
    '    assert change(1, 5) >= 0',
    "first": "def test_empty():\\n    assert first([]) == ''",
    "trays": "def test_odd():\\n    assert trays(3) == 2",
    "Oven.heat": "def test_heat():\\n    assert Oven().heat == 220",
    "Oven.minutes": "def test_minutes():\\n    assert Oven.minutes(500) == 1",
    "_sign": "def test_sign():\\n    assert Oven().heat > 0",
}


class Baker(Model):
    name = "baker"

    def complete(self, request):
        tests = [TESTS.get(name.removeprefix("bakery:"), "") for name in request.targets]
        return Reply("```python\\nfrom bakery import *\\n\\n" + "\\n\\n".join(tests) + "\\n```")


def pytest_llmgen_model():
    return Baker()
""",
}

JAVA = """
package bakery;

public class Till<T> {
    public Till(int start) { }

    /** The price, in cents. */
    public static int price(String loaf, int... extras) {
        return loaf.length() * 10; // by its name
    }

    private class Drawer {
        boolean isOpen(java.util.List<T> coins) { return coins.isEmpty(); }
    }
}
"""

MANUAL = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "flour.py": 'def sift_flour(grams):\n    """Removes the lumps."""\n\n\n'
    'def weigh_flour(cups):\n    """Turns cups into grams."""\n',
    "issues.json": '[{"number": 7, "title": "Lumps remain", "body": "flour.sift_flour leaves lumps."}]',
}
SEARCHES = [("search", "cups into grams"), ("search", "lumps", "--api=flour.sift_flour"), ("index", "list")]

STUDY = {
    "prompt.tmpl": TEMPLATE,
    "rolls/rolls.py": "def price(count):\n    if count > 5:\n        return 4 * count\n"
    "    return 5 * count\n",
    "rolls/test_rolls.py": "from rolls import price\n\n\ndef test_one():\n    assert price(1) == 5\n",
}
STUDY_FILE = """
prompts = ["prompt.tmpl"]
contexts = ["none"]
rounds = 1
skip = ["seeds", "explore"]
embedding_model = "none"
models = [{{ name = "openai/scripted", api_base = "{url}" }}]
subjects = [{{ path = "rolls", source = "rolls.py", tests = "test_rolls.py", label = "rolls" }}]
"""
STUDY_REPLY = "```python\nfrom rolls import price\n\ndef test_many():\n    assert price(6) == 24\n```"


class Embedder:
    """Stands in for the embedding model, with vectors that are short enough to commit."""

    window = 254

    def __init__(self, *_):
        pass

    def count(self, text):
        return len(text.split())

    def passages(self, texts):
        return np.concatenate([self.query(text) for text in texts])

    def query(self, text):
        vector = np.zeros((1, 16), np.float32)
        for word in re.findall(r"\w+", text.lower()):
            vector[0, zlib.crc32(word.encode()) % 16] += 1
        return vector / np.linalg.norm(vector)


def key_paths(value, path=""):
    """Of a JSON document, as in `.targets[].name`."""
    paths = {path} - {""}
    if isinstance(value, dict):
        for key, inner in value.items():
            paths |= key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            paths |= key_paths(inner, f"{path}[]")
    return paths


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def stored(folder):
    """By their real names. The ending `.txt` keeps pytest and the linters away from them."""
    return {
        path.relative_to(STORED / folder).with_suffix("").as_posix(): path.read_text(encoding="utf-8")
        for path in sorted((STORED / folder).rglob("*.txt"))
    }
