"""Input past a limit is refused by name, under a cap on memory and processor time, and costs nothing else."""

import sys

import pytest
from support.project import BARE_PYTEST
from support.runs import reply
from support.scripted_server import Endless, ScriptedServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")
# For each process: 1 GB of data, and 60 s of processor time.
CAPPED = ("sh", "-c", 'ulimit -d 1000000 && ulimit -t 60 && exec "$@"', "sh", *BARE_PYTEST)
# Small gaps would share a request.
FEE = """
def fee_{n}(amount):
    if amount < 0:
        return 0
    if amount > 9:
        return 9
    return amount + {n}
"""
FEES = "".join(FEE.format(n=n) for n in range(5))


def test_source_past_the_limits(project):
    nested = "".join(f"{' ' * depth}if flag:\n" for depth in range(1, 90))
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "shop/__init__.py": "",
            "shop/fine.py": "def double(number: int) -> int:\n    return 2 * number",
            "shop/blocks.py": f"def deep(flag):\n{nested}{' ' * 90}return 1",
            "shop/brackets.py": "VALUE = " + "[" * 100_000,
            "shop/chain.py": "def total(n):\n    return n" + " + n" * 200_000,
        }
    )
    with (project.root / "shop/huge.py").open("wb") as sparse:
        sparse.truncate(4 * 2**30)

    run = project.llmgen(command=CAPPED)

    problems = {problem["path"]: problem["message"] for problem in run.report["problems"]}
    assert "the limit is 2,000,000" in problems.pop("shop/huge.py")
    assert sorted(problems) == ["shop/blocks.py", "shop/brackets.py", "shop/chain.py"]
    assert all("nested" in message for message in problems.values())
    assert (run.code, [test["target"] for test in run.report["tests"]]) == (0, ["shop.fine:double"])


def test_replies_past_the_limits(project):
    project.write({"pytest.ini": "[pytest]\npythonpath = .", "fees.py": FEES})
    script = {
        "fees:fee_0": Endless(),
        "fees:fee_1": reply("def test_fee():\n    assert fee_1(1) == 2\n" + "    # padding\n" * 20_000),
        "fees:fee_2": reply(f"def test_fee():\n    assert fee_2({'[' * 80}{']' * 80})"),
        "fees:fee_3": reply(f"def test_fee():\n    assert fee_3({'(' * 100_000}"),
        "fees:fee_4": reply("def test_fee():\n    assert fee_4(1) == 5"),
    }
    with ScriptedServer(lambda request: script[request.targets[0]]) as server:
        run = project.llmgen("--llmgen-rounds=1", server=server, command=CAPPED)

    details = "\n".join(detail for each in run.report["rejections"] for detail in each["details"])
    for refusal in ("limit of 1,000,000", "longer than 200,000", "more than 60 levels", "too many nested"):
        assert refusal in details
    assert (run.code, [test["target"] for test in run.report["tests"]]) == (0, ["fees:fee_4"])
