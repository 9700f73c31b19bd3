"""A subspace takes tokens however they were stored."""

import numpy as np
import pytest

from lesionprobe.scoring.subspace import fit_subspace


@pytest.mark.parametrize("dtype", ["float16", "float64", ">f2", ">f4", "longdouble", "int16"])
def test_any_type_of_number_gives_the_residual_of_an_svd(dtype):
    values = np.random.default_rng(0).normal(scale=[90, 60, 30, 5, 5], size=(200, 5)).round()
    axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False).Vh
    tokens = values.astype(dtype)[::-1]
    tokens.flags.writeable = False
    subspace = fit_subspace(tokens, 3)
    assert subspace.residual(tokens)[::-1] == pytest.approx(np.hypot(*(axes[3:] @ values.T)), abs=1e-3)
    assert subspace.energy(tokens)[::-1] == pytest.approx(np.linalg.norm(values @ axes[:3].T, axis=1), 1e-5)
