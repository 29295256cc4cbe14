"""The JSON report. Its keys are public, so they are spelled out here and not taken from the records."""

import json
from collections.abc import Mapping
from typing import Any

from pytest_llmgen._core.changes import Comparison
from pytest_llmgen._core.records import FileCoverage, Oracle, Usage
from pytest_llmgen._report.record import Measured, Report, percent

FORMAT = 1


def render_json(report: Report) -> str:
    outcome = report.outcome
    gaps = {gap.name: gap for gap in report.gaps}
    document = {
        "format": FORMAT,
        "model": report.model,
        "mode": report.mode,
        "dry_run": report.dry_run,
        "stopped": outcome.stopped.name.lower() if outcome.stopped else None,
        "error": outcome.error,
        "refused": report.refusal,
        "coverage": _coverage(report.coverage),
        "usage": _usage(outcome.usage) | {"cached_replies": outcome.cached_replies},
        "estimate": report.estimate and {"targets": report.estimate.targets} | _usage(report.estimate.usage),
        "targets": [
            {
                "name": target.name,
                "path": gaps[target.name].path if target.name in gaps else None,
                "line": gaps[target.name].first_line if target.name in gaps else None,
                "status": target.status.value,
                "reason": target.reason,
                "missing_before": target.goals_before,
                "missing_after": target.goals_after,
                "usage": _usage(target.usage),
            }
            for target in outcome.targets
        ],
        "tests": [
            {"nodeid": test.nodeid, "target": test.target, "oracles": _oracles(test.oracles)}
            for test in outcome.tests
        ],
        "files": [report.relative(path) for path in outcome.files],
        "oracles": _oracles(report.oracles),
        "mutants_killed": outcome.mutants_killed,
        "survivors": [
            {
                "id": each.id,
                "target": each.target,
                "path": each.path,
                "line": each.line,
                "before": each.before,
                "after": each.after,
            }
            for each in outcome.survivors
        ],
        **comparison_as_json(report.comparison or Comparison()),
        "findings": [
            {
                "id": finding.id,
                "target": finding.target,
                "kind": finding.kind,
                "message": finding.message,
                "reproduction": finding.reproduction,
            }
            for finding in report.findings
        ],
        "disputes": [
            {
                "target": dispute.target,
                "subject": dispute.subject,
                "expected": dispute.expected,
                "got": dispute.got,
                "verdict": dispute.verdict,
                "reason": dispute.reason or None,
                "reproduction": dispute.reproduction,
            }
            for dispute in outcome.disputes
        ],
        "overruled": [
            {
                "target": overruled.target,
                "subject": overruled.subject,
                "expected": overruled.expected,
                "got": overruled.got,
                "reversed": overruled.reversed,
            }
            for overruled in outcome.overruled
        ],
        "rejections": [
            {
                "reason": reason.name.lower(),
                "count": count,
                "details": sorted({r.detail for r in outcome.rejected if r.reason is reason and r.detail}),
            }
            for reason, count in report.rejections
        ],
        "withdrawn": [{"nodeid": test.nodeid, "reason": test.reason} for test in report.withdrawn],
        "regressions": list(report.regressions),
        "red": list(report.red),
        "untested": None if report.untested is None else list(report.untested),
        "refreshed": [
            {"nodeid": test.nodeid, "before": test.before, "after": test.after} for test in outcome.refreshed
        ],
        "orphans": list(outcome.orphans),
        "pruned": list(outcome.pruned),
        "retired": [{"nodeid": test.nodeid, "code": test.code} for test in outcome.retired],
        "documents": [
            {
                "target": used.target,
                "title": used.title,
                "link": used.link,
                "licence": used.licence,
                "use": used.use,
            }
            for used in report.documents
        ],
        "problems": [{"path": problem.path, "message": problem.message} for problem in report.problems],
        "notes": list(report.notes),
        "effort": {
            "candidates": outcome.effort.candidates,
            "explored_inputs": outcome.effort.explored_inputs,
            "mutant_runs": outcome.effort.mutant_runs,
            "mutant_seconds": round(outcome.effort.mutant_seconds, 2),
        },
        "seconds": round(report.seconds, 2),
    }
    return json.dumps(document, indent=2) + "\n"


def comparison_as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "changes": [
            {
                "id": change.id,
                "target": change.target,
                "call": change.call,
                "before": change.before,
                "after": change.after,
                "verdict": change.verdict,
                "reason": change.reason or None,
                "reproduction": change.reproduction,
            }
            for change in comparison.changes
        ],
        "compared": [
            {
                "target": each.target,
                "inputs": each.inputs,
                "unreached": list(each.unreached),
                "problem": each.problem,
            }
            for each in comparison.functions
        ],
        "interface_changes": list(comparison.notes),
    }


def _coverage(measured: Measured) -> dict[str, Any]:
    before, after = measured.before, measured.after
    return {
        "before": _rounded(before),
        "after": _rounded(after),
        "branch": measured.branch,
        "files": [
            {
                "path": path,
                "total": file.total,
                "before": _rounded({path: file}),
                "after": _rounded({path: after[path]} if after and path in after else None),
            }
            for path, file in sorted((before or {}).items())
        ],
    }


def _rounded(files: Mapping[str, FileCoverage] | None) -> float | None:
    share = percent(files)
    return None if share is None else round(share, 2)


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "requests": usage.requests,
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "cost": usage.cost,
    }


def _oracles(counts: Mapping[Oracle, int]) -> dict[str, int]:
    return {kind.value: counts.get(kind, 0) for kind in Oracle}
