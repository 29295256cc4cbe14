"""Docstring examples that show what a call prints."""

import doctest
import runpy

import pytest

SOURCE = '''
    def both(n: int) -> int:
        """
        >>> both(2)
        doubling 2
        4
        """
        print("doubling", n)
        return n * 2


    def show(n):
        """
        >>> show(2)
        4
        """
        print(n * 2)


    def greet(name: str) -> None:
        """
        >>> greet("Ada")
        Welcome, Ada!
        """
        print(f"Welcome, {name}!")


    def loud(n: int) -> str:
        """
        >>> print(loud(2))
        shouting
        AAAA
        """
        print("shouting")
        return "A" * n * 2


    def table(n: int) -> None:
        """
        >>> table(2)
        0   0
        1   2
        """
        for i in range(n):
            print(i, i + i, sep="\\t")


    def tally(till: list[int]) -> None:
        print("so far", till)


    def ring_up(till: list[int], n: int) -> None:
        """
        >>> till = [1]
        >>> tally(till)
        so far [1]
        >>> ring_up(till, 3)
        total 7
        """
        till.append(n * 2)
        print("total", sum(till))
'''
GREETING = 'print(f"Welcome, {name}!")'


def start(project, source):
    project.write({"till.py": source, "pytest.ini": "[pytest]\npythonpath = .\n", "tests/conftest.py": ""})


def test_examples_that_doctest_accepts_are_no_findings(project):
    start(project, SOURCE)
    names = runpy.run_path(str(project.root / "till.py"))
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    runner.run(doctest.DocTestParser().get_doctest(SOURCE.replace('"""', "\n"), names, "till", None, 0))
    assert (runner.failures, runner.tries) == (0, 8)

    run = project.llmgen()
    assert run.report["findings"] == []
    assert run.report["coverage"]["after"] == 100


@pytest.mark.parametrize("wrong_greeting", ["name.strip()", "raise ValueError(name)"])
def test_each_reproduction_passes_once_its_bug_is_fixed(project, wrong_greeting):
    start(project, SOURCE.replace("n * 2", "n * 3").replace(GREETING, wrong_greeting))
    run = project.llmgen("--llmgen-mode=bugs")
    messages = {finding["target"]: finding["message"] for finding in run.report["findings"]}
    assert messages.keys() == {"till:both", "till:show", "till:greet", "till:loud", "till:ring_up"}
    assert messages["till:show"].endswith(r"gives 4, but it gives '6\n'")

    project.write({"till.py": SOURCE})
    assert project.pytest("-p", "no:llmgen", "--runxfail").outcomes == {"passed": 5}


def test_a_spec_checks_what_a_function_without_a_result_prints(project):
    start(project, SOURCE.replace(GREETING, "raise NotImplementedError"))
    project.llmgen("--llmgen-mode=spec", "--llmgen-target=till:greet")
    assert project.pytest("-p", "no:llmgen", "--runxfail").outcomes == {"failed": 1}

    project.write({"till.py": SOURCE})
    assert project.pytest("-p", "no:llmgen", "--runxfail").outcomes == {"passed": 1}
