"""--llmgen-review: a person keeps or drops each proven test."""

import textwrap

from pytest_llmgen._core.records import KeptTest, Rejected, Rejection
from pytest_llmgen._pytest.console import Console
from pytest_llmgen._python.prove.mutants import is_mutant
from pytest_llmgen._report.text import counted

_KEEP, _DROP, _KEEP_ALL = ("", "y", "yes", "k", "keep"), ("n", "no", "d", "drop"), ("a", "all")


class Review:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._keeps_all = False

    def __call__(self, test: KeptTest) -> Rejected | None:
        if self._keeps_all:
            return None
        code = textwrap.indent(test.code.strip(), "    ")
        self._console.say(f"\n{test.nodeid}\n{_what_it_adds(test)}\n\n{code}\n")
        while True:
            answer = self._console.ask("Keep it? [Y]es, [n]o, [a]ll the rest:")
            if answer is None:
                raise KeyboardInterrupt
            if answer in _DROP:
                return Rejected(Rejection.DROPPED, code=test.code)
            if answer in _KEEP + _KEEP_ALL:
                self._keeps_all = answer in _KEEP_ALL
                return None


def _what_it_adds(test: KeptTest) -> str:
    mutants = sum(map(is_mutant, test.goals))
    places = len(test.goals) - mutants
    parts = [
        f"tests {test.target}",
        *([f"adds {places} {'line or branch' if places == 1 else 'lines and branches'}"] if places else []),
        *([f"kills {counted(mutants, 'mutant')}"] if mutants else []),
        *(counted(count, f"{kind.value} assertion") for kind, count in sorted(test.oracles.items()) if count),
    ]
    return "; ".join(parts)
