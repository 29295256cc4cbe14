"""What becomes of a bug that a model's test has met? Twenty functions without docs, each with one bug.

The model is scripted. Its tests are right, and it either blames the code or never answers a dispute. The bugs
are then fixed, and the kept tests run again: one that fails has recorded a bug.

usage: python benchmarks/disputes.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import environment, generate, print_header, print_row


class Bug(NamedTuple):
    signature: str
    body: str
    wrong: str
    """In place of `right`, which is a part of the body."""
    right: str
    checks: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    def source(self, *, fixed: bool) -> str:
        body = self.body if fixed else self.body.replace(self.right, self.wrong, 1)
        return f"def {self.signature}:\n    " + body.replace("\n", "\n    ")


def bug(signature: str, body: str, right: str, wrong: str, *checks: str) -> Bug:
    assert right in body
    return Bug(signature, body, wrong, right, checks)


BUGS = [
    bug(
        "median(values)",
        "s = sorted(values)\nm = len(s) // 2\nreturn s[m] if len(s) % 2 else (s[m - 1] + s[m]) / 2",
        "sorted(values)",
        "list(values)",
        "median([1, 2, 3]) == 2",
        "median([3, 1, 2]) == 2",
    ),
    bug(
        "clamp(value, low, high)",
        "return max(low, min(value, high))",
        "min(value, high)",
        "value",
        "clamp(-1, 0, 5) == 0",
        "clamp(9, 0, 5) == 5",
    ),
    bug(
        "chunks(items, size)",
        "return [items[i : i + size] for i in range(0, len(items), size)]",
        "len(items)",
        "len(items) - 1",
        "chunks([1, 2, 3], 2) == [[1, 2], [3]]",
    ),
    bug(
        "is_prime(n)",
        "return n > 1 and all(n % d for d in range(2, int(n**0.5) + 1))",
        " + 1",
        "",
        "is_prime(7)",
        "not is_prime(9)",
    ),
    bug(
        "initials(name)",
        "return ''.join(word[0].upper() for word in name.split())",
        "word[0]",
        "word[-1]",
        "initials('ada byron') == 'AB'",
    ),
    bug(
        "celsius(fahrenheit)",
        "return (fahrenheit - 32) * 5 / 9",
        "(fahrenheit - 32)",
        "fahrenheit - 32",
        "celsius(212) == 100",
    ),
    bug(
        "running_total(values)",
        "out, total = [], 0\nfor v in values:\n    total += v\n    out.append(total)\nreturn out",
        "total += v",
        "total = v",
        "running_total([1, 2, 3]) == [1, 3, 6]",
    ),
    bug(
        "digit_sum(n)",
        "return n if n < 10 else n % 10 + digit_sum(n // 10)",
        "digit_sum(n // 10)",
        "digit_sum(n)",
        "digit_sum(7) == 7",
        "digit_sum(25) == 7",
    ),
    bug(
        "halvings(n)",
        "count = 0\nwhile n > 1:\n    n //= 2\n    count += 1\nreturn count",
        "n > 1",
        "n >= 0",
        "halvings(8) == 3",
    ),
    bug(
        "last_word(text)",
        "words = text.split()\nreturn words[len(words) - 1]",
        " - 1",
        "",
        "last_word('to be') == 'be'",
    ),
    bug(
        "without_duplicates(items)",
        "return list(dict.fromkeys(items))",
        "list(dict.fromkeys(items))",
        "[x for x in items if items.count(x) == 1]",
        "without_duplicates([1, 2, 1]) == [1, 2]",
    ),
    bug(
        "overlaps(a, b)",
        "return a[0] < b[1] and b[0] < a[1]",
        " and ",
        " or ",
        "overlaps((0, 5), (3, 8))",
        "not overlaps((0, 2), (5, 8))",
    ),
    bug(
        "percent(part, whole)",
        "return 100 * part / whole",
        "100 * part / whole",
        "100 * (part // whole)",
        "percent(1, 4) == 25",
    ),
    bug(
        "month_name(number)",
        "if not 1 <= number <= 12:\n    raise ValueError('no such month')\n"
        "return 'JanFebMarAprMayJunJulAugSepOctNovDec'[3 * number - 3 : 3 * number]",
        "<= 12",
        "< 12",
        "month_name(1) == 'Jan'",
        "month_name(12) == 'Dec'",
    ),
    bug(
        "merge_counts(a, b)",
        "return {k: a.get(k, 0) + b.get(k, 0) for k in sorted({*a, *b})}",
        "{*a, *b}",
        "a",
        "merge_counts({'x': 1}, {'y': 2}) == {'x': 1, 'y': 2}",
    ),
    bug(
        "as_clock(seconds)",
        "return f'{seconds // 60}:{seconds % 60:02}'",
        ":02",
        "",
        "as_clock(75) == '1:15'",
        "as_clock(65) == '1:05'",
    ),
    bug(
        "rotate_left(items, steps)",
        "return items[steps:] + items[:steps]",
        "items[:steps]",
        "items[: steps - 1]",
        "rotate_left([1, 2, 3], 1) == [2, 3, 1]",
    ),
    bug(
        "is_anagram(a, b)",
        "return sorted(a) == sorted(b)",
        "sorted(a) == sorted(b)",
        "set(a) == set(b)",
        "is_anagram('tea', 'eat')",
        "not is_anagram('aab', 'abb')",
    ),
    bug(
        "largest(values)",
        "best = values[0]\nfor v in values:\n    best = max(best, v)\nreturn best",
        "values[0]",
        "0",
        "largest([1, 4]) == 4",
        "largest([-3, -2]) == -2",
    ),
    bug(
        "page_count(items, per_page)",
        "return (items + per_page - 1) // per_page",
        "(items + per_page - 1)",
        "items",
        "page_count(20, 10) == 2",
        "page_count(21, 10) == 3",
    ),
]

SCRIPTED_MODEL = """
import json, os
from pytest_llmgen import Model, Reply

class Scripted(Model):
    name = "scripted"

    def complete(self, request):
        if request.disputes:
            verdicts = (f"{n}: code: a scripted verdict" for n in range(1, request.disputes + 1))
            return Reply("\\n".join(verdicts) if os.environ["ANSWERS"] == "True" else "")
        return Reply("\\n".join(REPLIES[name.partition(":")[2]] for name in request.targets))

def pytest_llmgen_model():
    return Scripted()
"""


def reply(each: Bug) -> str:
    tests = [f"def test_{each.name}_{n}():\n    assert {check}" for n, check in enumerate(each.checks, 1)]
    return "\n".join(["```python", f"from odds import {each.name}", *tests, "```"])


def measure(root: Path, *, answers: bool) -> list[object]:
    def write_source(*, fixed: bool) -> None:
        (root / "odds.py").write_text("\n\n\n".join(each.source(fixed=fixed) for each in BUGS) + "\n")

    replies = {each.name: reply(each) for each in BUGS}
    (root / "scripted.py").write_text(f"REPLIES = {replies!r}\n{SCRIPTED_MODEL}")
    write_source(fixed=False)
    variables = environment([root]) | {"ANSWERS": str(answers)}
    report = generate(root, ["-pscripted", "--llmgen-source=odds.py"], variables).report
    write_source(fixed=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "-p", "no:llmgen"]
    output = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True).stdout
    return [
        "blames the code" if answers else "never answers",
        len({finding["target"] for finding in report["findings"]}),
        len({each["target"] for each in report["disputes"] if each["verdict"] == "open"}),
        len(report["tests"]),
        output.count("\nFAILED "),
    ]


if __name__ == "__main__":
    print_header(
        "the model", "functions with a finding", "with an open dispute", "tests kept", "fail once fixed"
    )
    for answers in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            print_row(measure(Path(folder), answers=answers))
