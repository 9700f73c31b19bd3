"""What a block's tokens know, measured without any mask. Tokens are (slices, patches, width)."""

from math import isqrt

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

from lesionprobe.base.jobs import progress
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.statistics.intervals import mean_over_patients

_SHRINKAGE = 0.01  # Tokens are normalised, so their covariance is singular without it.


def mirror_patches(tokens: np.ndarray) -> np.ndarray:
    """Each patch's token at the place of the patch opposite it, left to right."""
    count, patches, width = tokens.shape
    return tokens.reshape(count, isqrt(patches), -1, width)[:, :, ::-1].reshape(tokens.shape)


def flip_invariance(tokens: np.ndarray, mirrored: np.ndarray, centred: bool = False) -> np.ndarray:
    """(slices,): the mean cosine between a token and that of the same tissue in the `mirrored` slice.

    What all tokens share raises every cosine, so `centred` takes the mean token off first.
    """
    pair = np.stack([tokens, mirror_patches(mirrored)], dtype=np.float32).reshape(2, -1, tokens.shape[2])
    if centred:
        pair -= pair.mean(axis=(0, 1), dtype=np.float64)
    return (normalize(pair[0]) * normalize(pair[1])).sum(axis=1).reshape(len(tokens), -1).mean(axis=1)


def slice_similarity(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean cosine of a slice's unit tokens with each other, and with those of other slices: (slices,)."""
    count, patches, _ = tokens.shape
    means = tokens.mean(axis=1, dtype=np.float64)
    own = np.square(means).sum(axis=1)
    return (patches * own - 1) / (patches - 1), (means @ means.sum(axis=0) - own) / (count - 1)


def position_accuracy(tokens: np.ndarray, patients: pd.Series) -> np.ndarray:
    """(slices,): how often a linear classifier names a token's row, and its column, averaged over the two.

    It is fitted on the other half of the patients. Chance is 1 / grid.
    """
    _, patches, width = tokens.shape
    folds = patients.map(assign_folds(patients)).to_numpy()
    accuracy = np.zeros(len(tokens))
    for tested in (folds == 0, folds == 1):
        train, test = (tokens[rows].reshape(-1, width).astype(np.float32) for rows in (~tested, tested))
        for place in np.divmod(np.arange(patches), isqrt(patches)):
            probe = LinearDiscriminantAnalysis("lsqr", _SHRINKAGE).fit(train, np.tile(place, (~tested).sum()))
            accuracy[tested] += (probe.predict(test).reshape(-1, patches) == place).mean(axis=1) / 2
    return accuracy


def probe_slices(tokens: Shards, mirrored: Shards | None, slices: pd.DataFrame) -> pd.DataFrame:
    """A row per block and slice. Without `mirrored`, the tokens are raw patches: block 0, position alone."""
    parts = []
    for layer in progress(range(tokens.shape("tokens")[0]), "probing blocks"):
        own = tokens.read("tokens", slices, layer)
        part = slices[["patient"]].assign(block=0, position_accuracy=position_accuracy(own, slices.patient))
        if mirrored is not None:
            other = mirrored.read("tokens", slices, layer)
            within, between = slice_similarity(own)
            part = part.assign(
                block=layer + 1,
                flip_invariance=flip_invariance(own, other),
                flip_invariance_centred=flip_invariance(own, other, centred=True),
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
