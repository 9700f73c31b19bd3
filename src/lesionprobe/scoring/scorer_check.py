"""A check that users can run on a scorer of their own, in seconds and without a model."""

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.scoring.block_scores import makers_of
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.scorer import fitted, scored

_WIDTH, _BANK, _QUERIES = 96, 2048, 64


def check_scorer(scorer: object) -> list[str]:
    """Try a scorer on synthetic tokens. It is a class, an instance or a `my_module:name`.

    Raises InputError with every fault that was found. Returns remarks on what is allowed but may be a slip.

    >>> check_scorer("knn")
    []
    """
    ((name, make),) = makers_of([scorer], k=10, rank=8, search=Search()).items()
    bank, usual, odd = _tokens()
    patients, tokens = (np.arange(_BANK) % 4).astype(str), np.vstack([usual, odd])
    first = fitted(name, make, bank, patients)
    values = scored(name, first, tokens)

    def differs(other: np.ndarray) -> bool:
        return not np.allclose(other, values, rtol=1e-3, atol=1e-3 * np.ptp(values))

    faults = []
    if np.ptp(values) == 0:
        faults.append("It gives every token the same score.")
    if differs(scored(name, first, tokens)):
        faults.append("Scoring the same tokens again gives other scores. Seed its random numbers.")
    else:
        if differs(np.concatenate([scored(name, first, part) for part in (usual, odd)])):
            faults.append(
                "A token's score depends on the tokens that come with it. Take means and scales from the "
                "bank, in fit."
            )
        if differs(scored(name, fitted(name, make, bank, patients), tokens)):
            faults.append("Two fits on one bank give different scores. Seed its random numbers.")
        else:
            fitted(name, make, -bank, patients)
            if differs(scored(name, first, tokens)):
                faults.append(
                    "Fitting a second scorer changes the first. Keep what fit learns on self, or a patient's "
                    "own tokens may reach the scorer that judges them."
                )
    if faults:
        raise InputError("\n".join([f"The scorer {name} does not keep the protocol:", *faults]))
    if np.median(values[_QUERIES:]) < np.median(values[:_QUERIES]):
        return [f"{name} scores unusual tokens lower than usual ones. Higher must mean more likely a lesion."]
    return []


def _tokens() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit tokens: a bank and usual queries near one plane of four dimensions, and odd queries anywhere."""
    rng = np.random.default_rng(0)
    centre, axes = 3 * rng.normal(size=_WIDTH), rng.normal(size=(4, _WIDTH))
    count = _BANK + _QUERIES
    usual = centre + rng.normal(size=(count, 4)) @ axes + 0.3 * rng.normal(size=(count, _WIDTH))
    rows = np.vstack([usual, rng.normal(size=(_QUERIES, _WIDTH))])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[:_BANK], rows[_BANK:count], rows[count:]
