import numpy as np
import pytest
from scipy import stats

from lesionprobe.scoring.selectors import bimodality, effective_rank, tail_gap

QUANTILES = np.linspace(0, 1, 100_001)[1:-1]


def test_tail_gap_of_known_distributions():
    assert tail_gap(stats.norm.ppf(QUANTILES)) == pytest.approx(1)
    assert tail_gap(stats.expon.ppf(QUANTILES)) == pytest.approx(np.log(50) / np.log(1.98), rel=1e-3)


def test_bimodality_of_known_distributions():
    found = [bimodality(values) for values in (stats.norm.ppf(QUANTILES), QUANTILES, QUANTILES.round())]
    assert found == pytest.approx([1 / 3, 5 / 9, 1], abs=2e-3)


def test_effective_rank_counts_equal_directions():
    assert effective_rank(np.tile(np.eye(5, 12), (3, 1))) == pytest.approx(5)
