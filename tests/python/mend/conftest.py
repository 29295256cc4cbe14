from textwrap import dedent

import pytest

from pytest_llmgen._python.rescue.mender import Mender
from pytest_llmgen._python.source.index import SourceIndex
from pytest_llmgen._python.source.records import Suite

FILES = {
    "pyproject.toml": '[project]\nname = "depot"\nrequires-python = ">=3.9"\ndependencies = ["packaging"]\n',
    "depot/__init__.py": "from depot._units import grams\n",
    "depot/_units.py": "def grams(kg):\n    return kg * 1000\n",
    "depot/errors.py": "class TooHeavy(Exception):\n    pass\n",
    "depot/rates.py": """
        from decimal import Decimal

        from depot.errors import TooHeavy

        LIMIT = 30
        _seen = []

        def _base():
            return 5

        def cost(kg):
            if kg > LIMIT:
                raise TooHeavy("too heavy")
            return _base() * kg

        def ticket():
            _seen.append(1)
            return len(_seen)

        async def fetch(kg):
            return cost(kg)

        class Crate:
            def __init__(self):
                self._items = []

            def _check(self): ...

            def put(self, item):
                self._items.append(item)
                return len(self._items)
    """,
    "tests/test_old.py": """
        import pytest
        from depot.rates import cost
        from .helpers import weigh

        def test_light():
            assert cost(1) == 5

        def test_weighed():
            assert cost(weigh()) == 5

        class TestHeavy:
            @pytest.mark.parametrize("kg", [2, 3])
            def test_light(self, kg):
                assert cost(kg) > 5
    """,
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(dedent(text))
    return SourceIndex(root, [root / "depot"])


@pytest.fixture(scope="module")
def mend(index):
    def mend(text, *, target="cost", cut_off=False, allow_private=True, **suite):
        mender = Mender(index, Suite(**suite), allow_private=allow_private)
        return mender.mend(text, index.functions[f"depot.rates:{target}"], cut_off=cut_off)

    return mend
