"""A subspace takes tokens however they were stored."""

import numpy as np
import pytest

from lesionprobe.scoring.subspace import Subspace, fit_subspace


@pytest.mark.parametrize("dtype", ["float16", "float64", ">f2", ">f4", "longdouble", "int16"])
def test_any_type_of_number_gives_the_residual_of_an_svd(dtype):
    values = np.random.default_rng(0).normal(scale=[90, 60, 30, 5, 5], size=(200, 5)).round()
    axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False).Vh
    tokens = values.astype(dtype)[::-1]
    tokens.flags.writeable = False
    subspace = fit_subspace(tokens, 3)
    assert subspace.residual(tokens)[::-1] == pytest.approx(np.hypot(*(axes[3:] @ values.T)), abs=1e-3)
    assert subspace.energy(tokens)[::-1] == pytest.approx(np.linalg.norm(values @ axes[:3].T, axis=1), 1e-5)


def test_one_row_of_a_reversed_array_is_read():
    """NumPy calls it contiguous, but torch refuses its negative stride."""
    tokens = np.array([[0, 5], [3, 4]], np.float16)[::-1][:1]
    subspace = Subspace(np.zeros(2, np.float32), np.eye(2, 1, dtype=np.float32))
    assert (subspace.energy(tokens).tolist(), subspace.residual(tokens).tolist()) == ([3], [4])
