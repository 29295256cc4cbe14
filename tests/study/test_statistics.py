import random

import pytest

from pytest_llmgen._study.statistics import compare, kruskal_wallis, summarize


def test_summary_uses_the_sample_deviation():
    summary = summarize([1, 2, 6])
    assert (summary.mean, summary.median, summary.deviation) == (3, 2, pytest.approx(7**0.5))
    assert summarize([4]).deviation is None


def test_ties_share_wins_and_ranks():
    treatments = compare("", {"a": [3, 5], "b": [3, 4], "c": [1, 0]}).treatments
    assert [(t.wins, t.shared_wins, t.rank) for t in treatments] == [(1, 1, 1.25), (0, 1, 1.75), (0, 0, 3)]


def test_rounding_errors_are_no_wins():
    assert compare("", {"a": [0.1 + 0.2], "b": [0.3]}).treatments[0].wins == 0


@pytest.mark.parametrize(("samples", "verdict"), [(5, "too few samples"), (6, "differ")])
def test_six_samples_are_the_least_for_a_verdict(samples, verdict):
    [pair] = compare("", {"a": [n + 1 for n in range(samples)], "b": [0] * samples}).pairs
    assert pair.wilcoxon.verdict == verdict


def test_correction_can_withdraw_a_verdict():
    comparison = compare("", {"a": [1, 2, 3, 4, 5, 6], "b": [0] * 6, "c": [0] * 6})
    first, _, equal = comparison.pairs
    # Two of three pairs have p = 2 / 2**6.
    assert (first.wilcoxon.p, first.corrected_p) == pytest.approx((1 / 32, 1 / 32 * 3 / 2))
    assert equal.wilcoxon.verdict == "all equal"
    diluted = compare("", {"a": [1, 2, 3, 4, 5, 6], **{name: [0] * 6 for name in "bcd"}})
    assert diluted.pairs[0].wilcoxon.verdict == "no difference shown"


def test_equal_columns_get_no_p():
    comparison = compare("", dict.fromkeys("abc", [100] * 8))
    assert (comparison.friedman.verdict, comparison.kruskal_wallis.verdict) == ("all equal", "all equal")
    assert comparison.friedman.p is None


def test_kruskal_wallis_of_groups_that_do_not_overlap():
    assert kruskal_wallis([range(5), range(5, 10)]).statistic == pytest.approx(75 / 11)
    assert kruskal_wallis([range(4), range(5, 10)]).verdict == "too few samples"


@pytest.mark.parametrize("seed", range(8))
def test_reversing_the_direction_mirrors_ranks_and_keeps_p(seed):
    chance = random.Random(seed)
    columns = {name: [chance.randint(0, 9) for _ in range(20)] for name in "abcd"}
    up, down = compare("", columns), compare("", columns, lower_wins=True)
    assert [5 - t.rank for t in up.treatments] == pytest.approx([t.rank for t in down.treatments])
    assert [p.corrected_p for p in up.pairs] == pytest.approx([p.corrected_p for p in down.pairs])
    assert 0 <= up.kendall_w <= 1
