import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from lesionprobe.statistics import auroc, pair_sums
from lesionprobe.statistics.discriminant import ClassSums
from lesionprobe.statistics.matched import MatchedRanking


def test_pairs_are_counted_as_one_by_one_also_in_pieces(monkeypatch):
    monkeypatch.setattr(pair_sums, "_CELLS_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    scores, labels, patients = rng.integers(9, size=300), rng.random(300) < 0.2, rng.integers(7, size=300)
    weights = rng.integers(3, size=(4, 8)).astype(float)
    expected = [roc_auc_score(labels, scores, sample_weight=row[patients]) for row in weights]
    assert auroc.Ranking(scores, labels, patients, 8).weighted(weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_leaving_one_patient_out_is_counted_as_one_by_one(seed):
    rng = np.random.default_rng(seed)
    scores, labels, patients = rng.integers(9, size=300), rng.random(300) < 0.2, rng.integers(7, size=300)
    labels[patients == 0], weights, control = False, 1 - np.eye(9, 8), rng.integers(3, size=300)
    expected = [roc_auc_score(labels, scores, sample_weight=row[patients]) for row in weights]
    assert auroc.Ranking(scores, labels, patients, 8).weighted(weights) == pytest.approx(expected)
    alike = control[labels, None] == control[~labels]
    pairs, won = alike / alike.sum(axis=1, keepdims=True), np.sign(scores[labels, None] - scores[~labels])
    expected = [
        np.average((won + 1) / 2, weights=pairs * np.outer(row[patients[labels]], row[patients[~labels]]))
        for row in weights
    ]
    assert MatchedRanking(scores, labels, patients, 8, control).weighted(weights) == pytest.approx(expected)


def test_with_a_control_of_three_values_it_is_the_mean_of_three_aurocs():
    rng = np.random.default_rng(0)
    control, patients = rng.integers(3, size=900), rng.integers(6, size=900)
    labels = rng.random(900) < 0.1 + 0.2 * control
    scores = (rng.normal(size=900) + labels + 2 * control).round(1)
    parts = [control == value for value in range(3)]
    aurocs = [roc_auc_score(labels[part], scores[part]) for part in parts]
    expected = np.average(aurocs, weights=[labels[part].sum() for part in parts])
    value, low, high = MatchedRanking(scores, labels, patients, 6, control).over_patients()
    assert value == pytest.approx(expected) and low < value < high


def test_what_the_control_explains_is_taken_out_and_the_rest_stays():
    rng = np.random.default_rng(0)
    labels, patients = rng.random(60_000) < 0.05, rng.integers(10, size=60_000)
    control, noise = rng.normal(size=(2, 60_000))
    control += 2 * labels

    def matched(scores):
        return MatchedRanking(scores, labels, patients, 10, control).over_patients().value

    assert roc_auc_score(labels, control) > 0.9
    assert matched(control) == pytest.approx(0.5, abs=0.035)
    assert matched(control + noise) == pytest.approx(0.5, abs=0.02)
    assert matched(noise + labels) == pytest.approx(0.760, abs=0.02)  # Φ(1 / √2)


def test_a_control_that_parts_them_leaves_nothing_to_compare():
    labels = np.arange(100) < 30
    assert np.isnan(MatchedRanking(np.arange(100), labels, labels * 1, 2, 1.0 * labels).over_patients()).all()


def test_the_discriminant_is_scikit_learns_also_from_sums_of_parts():
    rng = np.random.default_rng(0)
    classes = rng.choice(4, 600, p=[0.5, 0.3, 0.1, 0.1])
    rows = (rng.normal(size=(600, 12)) @ rng.normal(size=(12, 12)) + np.eye(4, 12)[classes]).astype(
        np.float32
    )
    sums = ClassSums.of(rows[:250], classes[:250], 5) + ClassSums.of(rows[250:], classes[250:], 5)
    theirs = LinearDiscriminantAnalysis("lsqr", 0.1).fit(rows, classes)
    np.testing.assert_allclose(sums.weights(0.1)[:, :4].T, theirs.coef_, atol=1e-4)
    np.testing.assert_array_equal(sums.classify(rows, 0.1), theirs.predict(rows))
