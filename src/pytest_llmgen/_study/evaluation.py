"""`llmgen eval`, from the estimate to the files of results."""

import signal
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_llmgen._core.errors import LlmgenError
from pytest_llmgen._report.text import counted, dollars, printable, spending
from pytest_llmgen._study.plan import Plan
from pytest_llmgen._study.records import Budget
from pytest_llmgen._study.running import Runner
from pytest_llmgen._study.sessions import BudgetSpent
from pytest_llmgen._study.store import Purse

Say = Callable[[str], None]

_NO_SPENDING = Budget(0.0, 0)


def evaluate(file: Path, out: Path, *, jobs: int, dry_run: bool, say: Say) -> int:
    plan = Plan(file, out)
    runner = Runner(plan, say)
    budget = _announce(plan, runner, say)
    if dry_run:
        return 0
    plan.results.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with FileLock(plan.results / "study.lock", timeout=0):
            code = _run(runner, budget, jobs, say)
            if runner.cells:
                # Its libraries take seconds to import, which a refusal should not wait for.
                from pytest_llmgen._study.output import write_results

                print(printable(write_results(plan, runner, out)))
    except Timeout:
        raise LlmgenError(f"another study is running in {out}") from None
    except KeyboardInterrupt:
        say(f"Interrupted after {len(runner.cells)} of {len(plan.cells)} cells. The same command resumes.")
        raise
    return code


def _announce(plan: Plan, runner: Runner, say: Say) -> Budget:
    study, waiting = plan.study, runner.waiting
    say(
        f"{counted(len(plan.subjects), 'subject')} x {counted(len(study.settings), 'setting')} x "
        f"{counted(study.repeats, 'repeat')} = {counted(len(plan.cells), 'cell')}, {len(waiting):,} to run."
    )
    if not waiting:
        return _NO_SPENDING
    quote = plan.quote(waiting)
    budget = quote.budget
    more = f"; up to {counted(study.rounds - 1, 'more round')} where gaps remain" if study.rounds > 1 else ""
    say(f"Estimate for the first round: {spending(quote.estimate)}{more}.")
    spent = Purse(plan.results).spent()
    limits = [f"{dollars(budget.max_cost)} ({dollars(spent.cost)} spent)"] if quote.costs_money else []
    if budget.max_tokens:
        limits.append(f"{budget.max_tokens:,} tokens ({spent.tokens:,} spent)")
    if limits:
        say(f"The study stops at {' or '.join(limits)}.")
    if quote.destinations:
        say(f"Code is sent to: {', '.join(quote.destinations)}.")
    if study.repeats > 1 and not study.temperature:
        say("At temperature 0 the repeats may all get the same reply; set temperature.")
    return budget


def _run(runner: Runner, budget: Budget, jobs: int, say: Say) -> int:
    try:
        runner.run(budget, jobs)
    except BudgetSpent as spent:
        say(f"The budget is spent. Raise {spent} in the study file, and the same command goes on.")
    except LlmgenError as error:
        say(f"llmgen: {error}")
        return 1
    if runner.faults:
        failed = counted(len(runner.faults), "request")
        say(f"llmgen: {failed} failed, which the same command tries again: {runner.faults[0]}")
    return 1 if runner.faults else 0
