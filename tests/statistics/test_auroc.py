import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from lesionprobe.statistics.auroc import Ranking


def sample(seed, count=400):
    """Two related scorers, rounded so that ties abound."""
    rng = np.random.default_rng(seed)
    labels, patients = rng.random(count) < 0.2, rng.integers(6, size=count)
    first = (rng.normal(size=count) + labels).round(seed % 2)
    return first, (first + rng.normal(size=count)).round(), labels, patients


def pair_matrix(scores, labels):
    return (np.sign(scores[labels][:, None] - scores[~labels]) + 1) / 2


@pytest.mark.parametrize("seed", range(4))
def test_auroc_precision_and_curve_match_scikit_learn(seed):
    scores, _, labels, patients = sample(seed)
    ranking, expected = Ranking(scores, labels, patients, 6), metrics.roc_auc_score(labels, scores)
    assert [ranking.over_patients().value, ranking.delong().value] == pytest.approx([expected] * 2)
    assert metrics.auc(*ranking.curve()) == pytest.approx(expected)
    assert ranking.average_precision() == pytest.approx(metrics.average_precision_score(labels, scores))
    weights = np.array([2.0, 0, 1, 3, 1, 0])
    weighted = metrics.roc_auc_score(labels, scores, sample_weight=weights[patients])
    assert ranking.weighted(weights[None]) == pytest.approx([weighted])
    own = [metrics.roc_auc_score(labels[patients == code], scores[patients == code]) for code in range(6)]
    assert ranking.within_patients() == pytest.approx(own)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("paired", [False, True])
def test_delong_matches_its_quadratic_definition(seed, paired):
    first, second, labels, patients = sample(seed)
    pairs = np.stack([pair_matrix(first, labels), pair_matrix(second, labels)])
    covariance = np.cov(pairs.mean(axis=2)) / labels.sum() + np.cov(pairs.mean(axis=1)) / (~labels).sum()
    contrast = np.array([1, -1 if paired else 0])
    value = contrast @ pairs.mean(axis=(1, 2))
    reach = stats.norm.ppf(0.975) * np.sqrt(contrast @ covariance @ contrast)
    other = Ranking(second, labels, patients, 6) if paired else None
    assert Ranking(first, labels, patients, 6).delong(other) == pytest.approx(
        (value, value - reach, value + reach)
    )


def test_too_few_positives_give_no_number_rather_than_a_wrong_one():
    scores, patients = np.arange(6.0), np.array([0, 0, 1, 1, 2, 2])
    none = Ranking(scores, np.zeros(6, bool), patients, 3)
    assert np.isnan([*none.over_patients(), *none.delong(), none.average_precision()]).all()
    one_patient = Ranking(scores, np.arange(6) == 3, patients, 3).over_patients()
    assert one_patient.value == pytest.approx(0.6)
    assert np.isnan(one_patient[1:]).all()
