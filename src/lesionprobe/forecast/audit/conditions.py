"""What a forecaster is given under each condition of the audit, and the contrasts between those.

A *row* is one course of three visits. The target and the context always stay the audited row's own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

# In place of a row's history: all of the training patients', whose forecasts are averaged, or a still one.
POPULATION, STILL = "population", "still"


class Case(NamedTuple):
    """The rows whose `history` and `support` are given, and the one whose core gates a correction."""

    history: int | str
    support: int
    gate: int


# Each contrast as a sum of conditions, each less the matched condition M.
CONTRASTS: dict[str, dict[str, int]] = {
    "patient": {"H": 1},
    "place": {"L": 1},
    "place_own_gate": {"L_own_gate": 1},
    "joint": {"B": 1},
    "interaction": {"L": 1, "H": 1, "B": -1},
    "prior": {"prior": 1},
    "change": {"still": 1},
    "anchor": {"anchor": 1},
    "response": {"other_course": 1},
}
WITH_DONORS = ("H", "L", "L_own_gate", "B")


def conditions_of(own: int, donors: Sequence[int], others: Sequence[int] = ()) -> dict[str, list[Case]]:
    """`others` are the patient's other planted courses. Real ones would hold the target's day, or later ones.

    >>> conditions_of(0, [2])["L"]
    [Case(history=0, support=2, gate=2)]
    """
    return {
        "M": [Case(own, own, own)],
        "H": [Case(donor, own, own) for donor in donors],
        "L": [Case(own, donor, donor) for donor in donors],
        "L_own_gate": [Case(own, donor, own) for donor in donors],
        "B": [Case(donor, donor, donor) for donor in donors],
        "prior": [Case(POPULATION, own, own)],
        "still": [Case(STILL, own, own)],
        "other_course": [Case(other, own, own) for other in others],
    }


def condition_losses(
    conditions: Mapping[str, Sequence[Case]], found: Mapping[Case, np.ndarray]
) -> dict[str, np.ndarray]:
    """By condition (regions,), or with donors (donors, regions). One without a case is left out."""
    losses = {name: np.array([found[case] for case in cases]) for name, cases in conditions.items() if cases}
    return {name: own if name in WITH_DONORS else own.mean(axis=0) for name, own in losses.items()}


def stacked(rows: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """By condition (rows, …), with NaN where a row lacks it."""
    blanks = {name: own * np.nan for row in rows for name, own in row.items()}
    return {name: np.array([row.get(name, blank) for row in rows]) for name, blank in blanks.items()}
