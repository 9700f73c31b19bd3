import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from lesionprobe.statistics.auroc import Ranking
from lesionprobe.statistics.froc import Froc, Matches, match


def test_a_case_worked_out_by_hand():
    nodules = np.array([[0, 0, 0, 10], [50, 0, 0, 6], [100, 0, 0, 8]], float)
    first = match(
        np.array(
            [
                [3, 4, 0, 0.9],  # on the edge of the first nodule: a hit
                [1, 0, 0, 0.85],  # a second hit on it: neither
                [54, 0, 0, 0.8],  # 4 mm from a nodule of radius 3: false
                [100, 0, 0, 0.7],  # on a nodule that does not count: neither
                [50, 2, 0, 0.5],  # a hit
            ]
        ),
        nodules,
        np.array([True, True, False]),
    )
    alarms = [[0, 70, 0, score] for score in (0.6, 0.4, 0.3, 0.2)]
    second = match(np.array([[0, 0, 0, 0.2], *alarms]), nodules[:2], np.array([True, True]))
    healthy = match(np.empty((0, 4)), np.empty((0, 4)), np.empty(0, bool))
    assert (first.hits.tolist(), first.alarms.tolist()) == ([0.9, 0.5], [0.8])

    # Four scans. The nodules come with 0, 2 and 5 false positives, a tie included, and one is never found.
    froc = Froc([first, second, healthy, healthy], ["A", "B", "C", "C"])
    assert froc.rates().tolist() == [0, 0.5, 1.25, np.inf]
    by_rate = [1 / 4, 1 / 4, 2 / 4, 2 / 4, 3 / 4, 3 / 4, 3 / 4]
    cpm = froc.sensitivity()
    assert cpm.value == pytest.approx(np.mean(by_rate))
    assert cpm.low < cpm.value < cpm.high
    assert froc.sensitivity((1,), np.array([False, True, True, False])).value == 0.5


def test_average_precision_leaves_out_patients_as_scikit_learn_would():
    rng = np.random.default_rng(0)
    patients, labels = np.repeat(range(5), 100), np.tile(np.arange(100) < 10, 5)
    scores = (rng.normal(size=500) + 2 * labels).round(1)
    value = average_precision_score(labels, scores)
    left_out = [average_precision_score(labels[patients != own], scores[patients != own]) for own in range(5)]
    reach = 2.776445 * np.sqrt(4 * np.var(left_out)) / (value * (1 - value))
    limits = 1 / (1 + (1 - value) / value * np.exp([reach, -reach]))
    assert Ranking(scores, labels, patients, 5).precision_over_patients() == pytest.approx((value, *limits))


@pytest.mark.parametrize(("score", "found"), [(1.0, 4), (-np.inf, 0)])
def test_all_or_none_of_a_few_nodules_is_not_certain(score, found):
    scans = [Matches(np.array([score]), np.empty(0))] * 4
    expected = stats.binomtest(found, 4).proportion_ci()
    assert Froc(scans, list("abcd")).sensitivity() == pytest.approx((found / 4, *expected))
