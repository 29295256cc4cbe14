"""Retrieval in real pytest runs, with the real embedding model and a scripted language model."""

import json
import re
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path

import pytest
from support.scripted_server import ScriptedServer

LLMGEN = str(Path(sysconfig.get_path("scripts"), "llmgen"))
# Only those who know the voucher's code can reach the first branch: the source holds just its hash.
VOUCHERS = '''
    import zlib


    def apply_voucher(cents, code):
        """The price after a voucher."""
        if zlib.crc32(code.encode()) == CHECKSUM:
            return cents // 2
        return cents
'''
ISSUES = {
    "Legacy voucher halves the price": 'It shows with `apply_voucher(800, "SPRING-1999")`: the code matches.',
    "Translate the page about apply_voucher": "The website is only in English.",
    "apply_voucher is missing from the changelog": "The release notes leave it out.",
    "Typo near apply_voucher in the README": "The heading is misspelt.",
}


def index(*arguments):
    return subprocess.run([LLMGEN, "index", *arguments], check=True, capture_output=True, text=True).stdout


def reply(code):
    return f"```python\n{code}\n```"


def copies_the_first_call_in_its_prompt(request):
    call = re.search(r'apply_voucher\(\d+, "[\w-]+"\)', request.prompt)
    call = call[0] if call else 'apply_voucher(800, "HELLO")'
    return reply(f"from vouchers import apply_voucher\n\ndef test_voucher():\n    assert {call} == 800")


@pytest.fixture
def shop(project):
    records = [
        {"title": title, "body": body, "url": f"https://github.example/acme/shop/issues/{number}"}
        for number, (title, body) in enumerate(ISSUES.items(), 1)
    ]
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = src",
            "src/vouchers.py": VOUCHERS.replace("CHECKSUM", str(zlib.crc32(b"SPRING-1999"))),
            "tests/test_vouchers.py": """
                from vouchers import apply_voucher

                def test_unknown_code():
                    assert apply_voucher(100, "NONE") == 100
            """,
            "issues.json": json.dumps(records),
        }
    )
    return project


def test_a_branch_is_reached_only_because_an_issue_was_in_the_prompt(shop):
    index("issues", "issues.json", "--licence=MIT")
    shop.write(
        {"conftest.py": "import sys\ndef pytest_unconfigure():\n    assert 'torch' not in sys.modules"}
    )

    with ScriptedServer(copies_the_first_call_in_its_prompt) as server:
        # With seeds and exploring, which cannot find the code either.
        model = ["--llmgen-model=openai/scripted", f"--llmgen-api-base={server.url}", "--llmgen-rounds=1"]
        without = shop.llmgen(*model, "--llmgen-retrieval=off")
        run = shop.llmgen(*model)

    assert without.report["coverage"]["after"] == without.report["coverage"]["before"] < 100
    assert (run.code, run.report["coverage"]["after"]) == (0, 100)
    assert b'apply_voucher(800, "SPRING-1999") == 400' in shop.generated()["test_vouchers_generated.py"]
    # The other issues name the function too, and say nothing about its branch.
    [document] = run.report["documents"]
    assert document == {
        "target": "vouchers:apply_voucher",
        "title": "Legacy voucher halves the price",
        "link": "https://github.example/acme/shop/issues/1",
        "licence": "MIT",
        "use": "prompt",
    }
    assert '<document source="issues" title="Legacy voucher halves the price">' in server.requests[1].prompt


def test_from_an_installed_library_to_kept_tests(project):
    code = (
        "from sklearn.utils import resample\n\ndef test_stratified_sample_keeps_each_class():\n"
        "    labels = [0, 0, 1, 1]\n"
        "    assert sorted(resample(labels, n_samples=2, stratify=labels, random_state=0)) == [0, 1]"
    )
    index("docs", "sklearn.utils")

    with ScriptedServer({"sklearn.utils._indexing:resample": [reply(code)]}) as server:
        run = project.llmgen("--llmgen-target=sklearn.utils.resample", "--llmgen-rounds=1", server=server)

    assert (run.code, run.outcomes) == (0, {"passed": 1})
    assert run.report["coverage"]["after"] > run.report["coverage"]["before"] + 40
    # Its page is its docstring, so the prompt has that once, and nothing had to be ranked.
    assert server.requests[0].prompt.count("Resample arrays or sparse matrices in a consistent way") == 1
    assert run.report["documents"] == []
    assert re.search(r"sklearn.utils +\d+ +0 +0", index("list"))


def test_bugs_mode_takes_retrieved_docs_as_its_specification(shop):
    promise = "A negative price is refused with a ValueError."
    shop.write({"docs/api.md": f"## vouchers.apply_voucher\n\n{promise}"})
    index("docs", "docs")
    code = (
        "import pytest\nfrom vouchers import apply_voucher\n\ndef test_negative_price():\n"
        f'    # docs: "{promise}"\n    with pytest.raises(ValueError):\n        apply_voucher(-5, "NONE")'
    )

    with ScriptedServer(lambda request: reply(code)) as server:
        flags = ["--llmgen-mode=bugs", "--llmgen-rounds=1"]
        without = shop.llmgen(*flags, "--llmgen-retrieval=off", server=server)
        run = shop.llmgen(*flags, server=server)

    assert without.report["findings"] == []
    assert server.requests[-1].prompt.count(promise) == 1
    [finding] = run.report["findings"]
    assert finding["target"] == "vouchers:apply_voucher"
    assert promise in finding["message"]


def test_own_code_gets_the_pages_of_its_callees(shop):
    shop.write({"src/roots.py": "from math import isqrt as root\n\ndef side(area):\n    return root(area)"})
    index("docs", "math")

    shown = subprocess.run([LLMGEN, "context", "roots:side"], check=True, capture_output=True, text=True)

    assert re.findall(r'<document source="docs" title="(.*)">', shown.stdout) == ["math.isqrt"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--llmgen-documents=qa", "the index has no qa"),
        ("--llmgen-embedding-model=acme/other", "the index was made for the embedding model"),
        ("--llmgen-cache=elsewhere", "there is no index"),
    ],
)
def test_settings_that_do_not_fit_the_index_are_usage_errors(shop, flag, message):
    index("issues", "issues.json")

    run = shop.llmgen("--llmgen-retrieval=api", flag)

    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert message in run.output


def test_nothing_of_the_extra_is_imported_without_an_index(shop):
    check = "assert not {'bs4', 'faiss', 'sentence_transformers', 'torch'} & set(sys.modules)"
    shop.write({"conftest.py": f"import sys\ndef pytest_unconfigure():\n    {check}"})

    assert shop.llmgen("--llmgen-dry-run").code == 0
    subprocess.run([sys.executable, "-c", f"import sys, pytest_llmgen.cli\n{check}"], check=True)
