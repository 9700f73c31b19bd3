"""What a block's tokens know, measured without any mask. Tokens are (slices, patches, width).

`inside`, bool (slices, patches), is False for padding, which no measure then counts.
"""

from math import isqrt

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from lesionprobe.base.jobs import progress
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.statistics.discriminant import ClassSums
from lesionprobe.statistics.intervals import mean_over_patients

_SHRINKAGE = 0.01  # Tokens are normalised, so their covariance is singular without it.


def mirror_patches(tokens: np.ndarray) -> np.ndarray:
    """Each patch's token at the place of the patch opposite it, left to right."""
    count, patches, width = tokens.shape
    return tokens.reshape(count, isqrt(patches), -1, width)[:, :, ::-1].reshape(tokens.shape)


def flip_invariance(
    tokens: np.ndarray, mirrored: np.ndarray, centred: bool = False, inside: np.ndarray | None = None
) -> np.ndarray:
    """(slices,): the mean cosine between a token and that of the same tissue in the `mirrored` slice.

    What all tokens share raises every cosine, so `centred` takes the mean token off first.
    """
    inside = _or_all(inside, tokens)
    pair = np.stack([tokens[inside], mirror_patches(mirrored)[inside]], dtype=np.float32)
    if centred:
        pair -= pair.mean(axis=(0, 1), dtype=np.float64)
    return _by_slice((normalize(pair[0]) * normalize(pair[1])).sum(axis=1), inside)


def slice_similarity(tokens: np.ndarray, inside: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The mean cosine of a slice's unit tokens with each other, and with those of other slices: (slices,)."""
    inside = _or_all(inside, tokens)
    means = np.array([own[kept].mean(axis=0, dtype=float) for own, kept in zip(tokens, inside, strict=True)])
    own, patches = np.square(means).sum(axis=1), inside.sum(axis=1)
    return (patches * own - 1) / (patches - 1), (means @ means.sum(axis=0) - own) / (len(tokens) - 1)


def position_accuracy(
    tokens: np.ndarray, patients: pd.Series, inside: np.ndarray | None = None
) -> np.ndarray:
    """(slices,): how often a linear classifier names a token's row, and its column, averaged over the two.

    It is fitted on the other half of the patients. For square images, chance is 1 / grid.
    """
    inside, grid = _or_all(inside, tokens), isqrt(tokens.shape[1])
    slices, patches = inside.nonzero()
    folds = patients.map(assign_folds(patients)).to_numpy()[slices]
    rows, right = tokens[inside].astype(np.float32), np.zeros(len(slices))
    rows -= rows.mean(axis=0)
    for tested in (folds == 0, folds == 1):
        for place in np.divmod(patches, grid):
            sums = ClassSums.of(rows[~tested], place[~tested], grid)
            right[tested] += (sums.classify(rows[tested], _SHRINKAGE) == place[tested]) / 2
    return _by_slice(right, inside)


def _or_all(inside: np.ndarray | None, tokens: np.ndarray) -> np.ndarray:
    return np.ones(tokens.shape[:2], bool) if inside is None else inside


def _by_slice(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return np.bincount(inside.nonzero()[0], values, len(inside)) / inside.sum(axis=1)


def probe_slices(
    tokens: Shards, mirrored: Shards | None, slices: pd.DataFrame, inside: np.ndarray | None = None
) -> pd.DataFrame:
    """A row per block and slice. Without `mirrored`, the tokens are raw patches: block 0, position alone."""
    parts = []
    for layer in progress(range(tokens.shape("tokens")[0]), "probing blocks"):
        own = tokens.read("tokens", slices, layer)
        accuracy = position_accuracy(own, slices.patient, inside)
        part = slices[["patient"]].assign(block=0, position_accuracy=accuracy)
        if mirrored is not None:
            other = mirrored.read("tokens", slices, layer)
            within, between = slice_similarity(own, inside)
            part = part.assign(
                block=layer + 1,
                flip_invariance=flip_invariance(own, other, False, inside),
                flip_invariance_centred=flip_invariance(own, other, True, inside),
                similarity_within=within,
                similarity_between=between,
                globalization=within - between,
            )
        parts.append(part)
    return pd.concat(parts)


def mechanism_table(by_slice: pd.DataFrame, grid: int) -> pd.DataFrame:
    """A row per block of `probe_slices`, each measure with its interval over patients."""
    rows = []
    for block, own in by_slice.groupby("block"):
        row = {"block": block, "position_chance": 1 / grid}
        for name in own.columns.drop(["patient", "block"]):
            share = name == "position_accuracy"
            row |= mean_over_patients(own[name].to_numpy(), own.patient.to_numpy(), share).named(name)
        rows.append(row)
    return pd.DataFrame(rows)
