import numpy as np
import pytest
from scipy import stats

from lesionprobe.statistics.auroc import Ranking
from lesionprobe.statistics.correlation import partial_spearman, spearman
from lesionprobe.statistics.intervals import bootstrap, mean_over_patients


@pytest.mark.parametrize("sizes", [[60, 50, 40, 5, 5, 4, 4, 3, 2, 2], [30, 30, 30, *[6] * 7]])
@pytest.mark.parametrize(("contrast", "between"), [(2, 0.7), (0.7, 0.4)])
def test_the_interval_covers_with_ten_patients_of_whom_three_hold_most_lesions(sizes, contrast, between):
    """Scores are normal, with an offset and a lesion contrast for each patient, so the AUROC is known."""
    rng = np.random.default_rng(0)
    truth = stats.norm.cdf(contrast / np.sqrt(2 + between**2 + 2 * 0.3**2))
    patients = np.r_[np.repeat(np.arange(10), sizes), np.repeat(np.arange(10), 100)]
    labels = np.arange(len(patients)) < sum(sizes)
    covered = []
    for _ in range(1000):
        offsets, contrasts = rng.normal(0, 0.3, 10), rng.normal(contrast, between, 10)
        scores = rng.normal(size=len(patients)) + offsets[patients] + labels * contrasts[patients]
        ranking = Ranking(scores, labels, patients, 10)
        covered.append([low <= truth <= high for _, low, high in (ranking.over_patients(), ranking.delong())])
    over_patients, delong = np.mean(covered, axis=0)
    assert 0.93 <= over_patients <= 0.985
    assert delong < 0.8


def test_with_equal_patients_the_jackknife_is_students_interval():
    values = np.random.default_rng(0).normal(size=9)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_over_patients(values, np.arange(9)) == pytest.approx((values.mean(), *expected))


def test_the_widened_bootstrap_covers_a_mean_of_ten():
    def covers(values):
        _, low, high = bootstrap(lambda weights: weights @ values / 10, np.ones(10), resamples=500)
        return low <= 0 <= high

    assert 0.92 <= np.mean([covers(row) for row in np.random.default_rng(0).normal(size=(600, 10))]) <= 0.98


def test_rank_correlations_match_scipy_and_the_regression_definition():
    first, second, given = np.random.default_rng(0).integers(8, size=(3, 12)) + np.arange(12) / 2
    assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)
    ranks = stats.rankdata([first, second, given], axis=1)
    residuals = [own - np.polyval(np.polyfit(ranks[2], own, 1), ranks[2]) for own in ranks[:2]]
    assert partial_spearman(first, second, given) == pytest.approx(np.corrcoef(residuals)[0, 1])
    assert np.isnan(partial_spearman(first, given**2, given))
