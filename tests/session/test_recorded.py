"""A data file for --llmgen-coverage must fit the source."""

import subprocess
import sys
from contextlib import closing
from textwrap import dedent

import pytest
from coverage import CoverageData
from support.sources import index_of

from pytest_llmgen._core.errors import SettingsError
from pytest_llmgen._pytest.coverage.recorded import read_recorded

RATES = dedent(
    """\
    def rate(grams):
        price = 2
        if grams > 100:
            price += 3
        return price


    def zone(country):
        return country.upper()
    """
)
EDITS = {
    "a comment on top": "# Rates.\n" + RATES,
    "a line less": RATES.replace("    price = 2\n", ""),
    "a line more": RATES.replace("    price = 2\n", "    price = 2\n    grams += 1\n"),
    "functions swapped": "\n\n\n".join(reversed(RATES.strip().split("\n\n\n"))) + "\n",
    "as long, with another flow": RATES.replace("    if grams > 100:\n    ", "    grams += 1\n"),
    "cut short": RATES.partition("\n\n")[0] + "\n",
}
UNUSUAL = '''
    """A module."""
    import asyncio
    import contextlib

    TOTAL = 0
    SQUARES = {
        n: (lambda: n * n)()
        for n in range(3)
        if n
    }


    @contextlib.contextmanager
    def counting():
        global TOTAL
        try:
            yield
        except* KeyError:
            pass
        finally:
            TOTAL += 1


    class Box(
        dict,
    ):
        size: int
        label: str = "box"

        @property
        def kind(self): return self.label

        async def fill(self, items):
            async def each():
                for item in items:
                    yield item

            async for item in each():
                match item:
                    case [first, *_] if first:
                        continue
                    case None:
                        break
                    case _:
                        with counting(), \\
                                contextlib.suppress(OSError):
                            self[item]
            else:
                pass
            while True:
                if not __debug__:
                    "never"
                return sum(
                    1 for _ in items
                )


    asyncio.run(Box().fill([[1], 2, None])), Box().kind
'''
RECOMPILED = """
    from typeguard import typechecked


    @typechecked
    def rate(grams: int) -> int:
        price = 2
        if grams > 100:
            price = 5
            return price
        return price


    rate(1)
"""


def record(root, text, *options):
    index_of(root, {"shop/rates.py": text, "use.py": "import shop.rates"})
    command = [sys.executable, "-m", "coverage", "run", "--source=shop", *options, "use.py"]
    subprocess.run(command, cwd=root, check=True)
    return root / ".coverage"


@pytest.fixture(scope="module", params=[["--branch"], []], ids=["arcs", "lines"])
def data_file(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("recorded"), RATES + "rate(1), zone('nl')\n", *request.param)


def read(file, root, text):
    return read_recorded(file, index_of(root, {"shop/rates.py": text}), str)


@pytest.mark.parametrize("edit", EDITS)
def test_a_record_of_other_code_is_refused(data_file, tmp_path, edit):
    with pytest.raises(SettingsError, match=r"does not fit shop/rates\.py: .*line \d+.*Record it again"):
        read(data_file, tmp_path, EDITS[edit] + "rate(1), zone('nl')\n")


def test_line_endings_and_comments_change_nothing(data_file, tmp_path):
    text = RATES.replace("= 2", "= 2  # cheap") + "rate(1), zone('nl')"
    expected = read(data_file, tmp_path, text)
    (tmp_path / "shop/rates.py").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())

    assert read_recorded(data_file, index_of(tmp_path, {}), str) == expected != {}


@pytest.mark.parametrize("text", [UNUSUAL, RECOMPILED], ids=["unusual", "recompiled"])
@pytest.mark.parametrize("options", [["--branch"], ["--branch", "--timid"], []], ids=" ".join)
def test_a_true_record_is_taken(tmp_path, text, options):
    assert read(record(tmp_path, text, *options), tmp_path, text)["shop/rates.py"]


def test_a_namesake_in_another_package_is_no_misfit(tmp_path):
    with closing(CoverageData(tmp_path / "data")) as data:
        data.add_lines({"/ci/shop/rates.py": [1, 8], "/ci/rates.py": [1], "/usr/lib/bank/rates.py": [70]})
    index = index_of(tmp_path, {"shop/rates.py": RATES})
    index.import_roots = (tmp_path / "shop",)

    assert set(read_recorded(tmp_path / "data", index, str)["shop/rates.py"]) == {1, 8}
