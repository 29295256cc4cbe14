"""Functions that typeguard has recompiled get the gaps that they have without it."""

import ast
import itertools
import random
import sys
from types import ModuleType, SimpleNamespace

import pytest
from coverage import Coverage
from coverage.python import PythonFileReporter
from typeguard import typechecked
from typeguard._importhook import TypeguardLoader

from pytest_llmgen._python.source.fit import misfit
from pytest_llmgen._python.source.rewritten import Flow
from pytest_llmgen._python.worker.tracer import Tracer

INPUTS = list(itertools.product([0, 1], repeat=3))
RETURNS = ["return 1", "return a + b", "return int(c)"]
CHECKED = ["x: int = a", "x = b", "y: int = 2", "c = 1 - c", "x: int = 1 // a"]


class Paths(dict):
    def __missing__(self, _name):
        return None


def reached(file, text, how, calls):
    """The statements and branches that the calls reach, with typeguard applied as `how` says."""
    file.write_text(text)
    module = ModuleType("fees")
    module.__file__ = str(file)
    module.checked = typechecked if how == "decorator" else lambda function: function
    code = TypeguardLoader.source_to_code(text, str(file)) if how == "hook" else compile(text, file, "exec")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "fees", module)
        exec(code, vars(module))
    paths = Paths({str(file): "fees.py"})
    tracer = Tracer(SimpleNamespace(paths=paths, decorator_at={}, wrapper_names=(), bystanders=()))
    with tracer:
        for name, arguments in calls:
            try:
                result = getattr(module, name)(*arguments)
                list(result) if hasattr(result, "send") else None
            except (ZeroDivisionError, KeyError):
                pass
    reporter = PythonFileReporter(str(file), Coverage(data_file=None, config_file=False))
    flow = Flow(reporter, ast.parse(text))
    lines, arcs = flow.ran(tracer.arcs["fees.py"])
    branching = {line for line, count in reporter.exit_counts().items() if count > 1}
    branches = {arc for arc in arcs & reporter.arcs() if arc[0] in branching}
    return (lines & reporter.lines()) - set(flow.first_lines) | branches


def test_a_borrowed_line_that_python_reports_too_high(tmp_path):
    """As the sysmon core records `second(0)` on Python 3.14, under typeguard's import hook."""
    text = (
        "def first() -> int:\n    return 0\ndef second(a) -> int:\n    if a:\n        a = 2\n    return a\n"
    )
    (file := tmp_path / "fees.py").write_text(text)
    reporter = PythonFileReporter(str(file), Coverage(data_file=None, config_file=False))
    traced = {(3, 257), (257, 3), (3, 4), (4, 2), (258, 3), (3, 6), (6, 3), (6, -3)}

    lines, arcs = Flow(reporter, ast.parse(text)).ran(traced)

    assert (lines & {2, 4, 5, 6}, arcs & {(4, 5), (4, 6)}) == ({4, 6}, {(4, 6)})
    assert misfit(reporter, ast.parse(text), {line for arc in traced for line in arc}, traced) is None


def block(rng, simple, depth):
    lines = []
    for _ in range(rng.randint(1, 2)):
        kind = rng.choice(["simple", "if", "if", "else", "for", "try", "with"] if depth else ["simple"])
        name = rng.choice("abc")
        heads = {
            "simple": [],
            "if": [f"if {name}:"],
            "else": [f"if {name}:", "else:"],
            "for": [f"for _ in range({name}):"],
            "try": ["try:", rng.choice(["except ZeroDivisionError:", "finally:"])],
            "with": ["with suppress(ZeroDivisionError):"],
        }[kind]
        for head in heads:
            allowed = [each for each in simple if head != "finally:" or "return" not in each]
            lines += [head, *(f"    {line}" for line in block(rng, allowed, depth - 1))]
        if not heads:
            lines.append(rng.choice(simple))
            if lines[-1].startswith(("return", "raise")):
                break
    return lines


def function(rng, name):
    result, simple, last = rng.choice(
        [
            ("int", [*RETURNS, "z = 1", "raise KeyError"], ["return 0"]),
            ("int", [*RETURNS, *CHECKED], ["return 0"]),
            ("None", ["return", "z = 1", "str(1 // b)", *CHECKED], []),
            ("Iterator[int]", ["yield a", "yield 2", "z = 1", "return", *CHECKED], ["yield 0"]),
        ]
    )
    body = "".join(f"    {line}\n" for line in [*block(rng, simple, 2), *last])
    return f"\n@checked\ndef {name}(a: int, b: int, c: int) -> {result}:\n{body}"


def compare(file, seed, how):
    rng = random.Random(seed)
    imports = "from collections.abc import Iterator\nfrom contextlib import suppress\n"
    text = imports + function(rng, "first") + function(rng, "second")
    calls = rng.sample(list(itertools.product(["first", "second"], INPUTS)), rng.randint(1, 4))
    return text, reached(file, text, "plain", calls), reached(file, text, how, calls)


@pytest.mark.parametrize("how", ["decorator", "hook"])
def test_code_that_ran_is_never_a_gap(tmp_path, how):
    for seed in range(60):
        text, truth, found = compare(tmp_path / f"fees{seed}.py", seed, how)
        assert truth <= found, text


@pytest.mark.parametrize("how", ["decorator", "hook"])
@pytest.mark.parametrize("name", ["size", "band"])
@pytest.mark.parametrize("grams", [[1], [60], [600], [1, 600], [1, 60, 600]], ids=str)
def test_a_borrowed_line_does_not_count(tmp_path, how, name, grams):
    text = "".join(
        f"@checked\ndef {each}(\n    grams: int,\n) -> str:\n    if grams > 500:\n        return 'parcel'\n"
        "    if grams > 50:\n        return 'packet'\n    return 'letter'\n"
        for each in ("size", "band")
    )
    calls = [(name, [each]) for each in grams]
    file = tmp_path / "fees.py"

    assert reached(file, text, how, calls) == reached(file, text, "plain", calls)
