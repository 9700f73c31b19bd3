"""Make a block's tokens more flip-invariant, or spoil them as much in another way, and score again.

Directions are found on one half of the patients and used on the other, with no mask. Three controls remove as
much variance from other directions. To show what harm the test could see, `shuffled` makes half of each
slice's tokens trade places.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.preprocessing import normalize

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.base.workers import workers
from lesionprobe.files.shards import Shards
from lesionprobe.mechanism.probes import flip_invariance, mirror_patches
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.comparison import Comparison, fit_side_by_side, nearest_wanted
from lesionprobe.scoring.described import unpadded
from lesionprobe.scoring.implant_set import ImplantSet
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.streamed import mapped

COMPONENTS = (2, 8, 32)
CONTROLS = ("leading", "random")
IMPLANT, SHUFFLED, NOTHING = "implant", "shuffled", "none@0"


@dataclass(frozen=True)
class Removal:
    """Takes `amounts` (count,), from 0 to 1, of orthonormal `directions` (width, count) out of tokens.

    `variance_share` is how much of the tokens' variance goes with them.
    """

    mean: np.ndarray
    directions: np.ndarray
    amounts: np.ndarray
    variance_share: float

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """(..., width) at unit length again."""
        flat = tokens.reshape(-1, len(self.mean)).astype(np.float32)
        directions = self.directions.astype(np.float32)
        flat -= (flat - self.mean) @ directions @ (directions * self.amounts.astype(np.float32)).T
        return normalize(flat, copy=False).reshape(tokens.shape)


def find_removals(
    tokens: np.ndarray,
    mirrored: np.ndarray,
    inside: np.ndarray | None = None,
    changes: np.ndarray | None = None,
) -> dict[str, Removal]:
    """By `{kind}@{components}`, from tokens (slices, patches, width) of slices and of their mirror images.

    `flip` takes the leading components of the flip differences. The controls take the same variance from
    directions orthogonal to those: the `leading` ones, or `random` ones. They are missing if less is left.
    `implant` takes it too, from the leading components of `changes` (rows, width), which implants made, if
    those span as much. `inside` (slices, patches) is False for padding.
    """
    width = tokens.shape[2]
    inside = np.ones(tokens.shape[:2], bool) if inside is None else inside
    flat = tokens[inside].astype(np.float64)
    differences = flat - mirror_patches(mirrored)[inside]
    mean, covariance = flat.mean(axis=0).astype(np.float32), np.cov(flat, rowvar=False)
    covariance /= covariance.trace()
    axes = by_variance(differences.T @ differences)
    removals = {NOTHING: Removal(mean, axes[:, :0], np.ones(0), 0.0)}
    of_implants = {}
    if changes is not None and len(changes):
        of_implants[IMPLANT] = by_variance(changes.T @ changes)[:, : len(changes)]
    for count in (count for count in COMPONENTS if count < width - 1):
        flip, rest = axes[:, :count], axes[:, count:]
        share = float((flip.T @ covariance @ flip).trace())
        removals[f"flip@{count}"] = Removal(mean, flip, np.ones(count), share)
        # Drawn in the tokens' own axes, since the signs of `rest` turn on rounding.
        noise = np.random.default_rng(0).normal(size=(width - count, width))
        turns = by_variance(rest.T @ covariance @ rest), np.linalg.qr((noise @ rest).T)[0]
        controls = {kind: rest @ turn for kind, turn in zip(CONTROLS, turns, strict=True)}
        for kind, others in (controls | of_implants).items():
            variances = (covariance @ others * others).sum(axis=0)
            if variances.sum() > share:
                whole = int(np.searchsorted(variances.cumsum(), share))
                # The last direction is only shrunk, so that the variances match exactly.
                part = 1 - np.sqrt(max(1 - (share - variances[:whole].sum()) / variances[whole], 0))
                removals[f"{kind}@{count}"] = Removal(
                    mean, others[:, : whole + 1], np.r_[np.ones(whole), part], share
                )
    return removals


def edited_block(setting: int | None, curves: pd.DataFrame, depth: int) -> int:
    """`depth.cause_block`, or else the first scorer's peak over all patches in a backbone's `curves`.

    Without a lesion there is no peak, and it is the middle block.
    """
    if setting and setting > depth:
        raise InputError(f"depth.cause_block is {setting}, but this backbone has {depth} blocks.")
    return setting or int(np.nan_to_num(curves.peak_block.iloc[0], nan=(depth + 1) // 2))


def half_shuffled(inside: np.ndarray) -> np.ndarray:
    """For each patch of `inside` (slices, patches), in row order, the patch whose token it takes.

    In each slice, a random half of the patches that are no padding pass their tokens round.
    """
    rng, sources = np.random.default_rng(0), np.arange(inside.size).reshape(inside.shape)
    for row, kept in zip(sources, inside, strict=True):
        moved = rng.permutation(np.flatnonzero(kept))[: kept.sum() // 2]
        row[moved] = np.roll(row[moved], 1)
    return sources.ravel()


def intervene(
    tokens: Shards,
    mirror_images: Shards,
    probe_slices: pd.DataFrame,
    bank: Bank,
    slices: pd.DataFrame,
    block: int,
    k: int,
    search: Search,
    plain: Shards | None = None,
    implants: ImplantSet | None = None,
) -> tuple[Scores, pd.DataFrame]:
    """`knn` of `slices` at `block` after each removal, and a table of what each did to the tokens.

    The directions come from `probe_slices`, which `mirror_images` holds flipped, and from `implants`. `plain`
    says which patches are padding.
    """
    probe, mirrored = (shards.read("tokens", probe_slices, block - 1) for shards in (tokens, mirror_images))
    inside, queried = (
        np.ones((len(own), probe.shape[1]), bool) if plain is None else unpadded(plain, own)
        for own in (probe_slices, slices)
    )
    comparison = Comparison.read(tokens, bank, slices, block, search, queried)
    changed, changes = implant_changes(tokens, implants, block)
    patients = probe_slices.patient
    fold_of = assign_folds({*slices.patient, *changed} - {*patients}) | assign_folds(patients)
    change_folds = pd.Series(changed).map(fold_of).to_numpy()
    folds = patients.map(fold_of).to_numpy()
    query_folds = pd.Series(comparison.query_patients).map(fold_of).to_numpy()
    removals = []
    for fold in (0, 1):
        rows = folds != fold
        removals.append(
            find_removals(probe[rows], mirrored[rows], inside[rows], changes[change_folds != fold])
        )
    names = [name for name in removals[0] if name in removals[1]]
    log.info("Removals that both halves of the patients allow: %s", ", ".join(names))
    scores = Scores(slices, probe.shape[1], search.checks)
    sources = nearest_wanted(queried).ravel()
    searches = {name: replace(comparison.search, checks=[]) for name in names}  # Workers end in any order.

    def scored(name: str) -> tuple[np.ndarray, dict[str, Any]]:
        values = np.empty(len(query_folds), np.float32)
        effects = defaultdict(list)
        for fold, removal in enumerate(own[name] for own in removals):
            part = replace(comparison.subset(slice(None), query_folds == fold), search=searches[name])
            values[query_folds == fold] = replace(
                part, bank=mapped(part.bank, removal), queries=mapped(part.queries, removal)
            ).knn(k)
            pair = removal(probe[folds == fold]), removal(mirrored[folds == fold])
            effects["directions"].append(removal.amounts.sum())
            effects["variance_share"].append(removal.variance_share)
            effects["flip_invariance"] += flip_invariance(*pair, False, inside[folds == fold]).tolist()
            effects["flip_invariance_centred"] += flip_invariance(*pair, True, inside[folds == fold]).tolist()
        kind, _, count = name.partition("@")
        means = {effect: np.mean(found) for effect, found in effects.items()}
        return values[sources], {"block": block, "removed": kind, "components": int(count), **means}

    held = 2 * (len(comparison.bank) + len(query_folds)) * probe.shape[2]  # These are float32.
    with workers(fit_side_by_side(held, search)) as pool:
        maps, rows = zip(*progress(pool.map(scored, names), "removing directions", len(names)), strict=True)
    for name, values in zip(names, maps, strict=True):
        scores.add(name, block, values)
        search.checks.extend(searches[name].checks)
    # A token scores the same wherever in its slice it lies.
    scores.add(f"{SHUFFLED}@0", block, maps[names.index(NOTHING)][half_shuffled(queried)])
    return scores, pd.DataFrame([*rows, {"block": block, "removed": SHUFFLED, "components": 0}])


def implant_changes(tokens: Shards, implants: ImplantSet | None, block: int) -> tuple[np.ndarray, np.ndarray]:
    """For each patch with an implant, its patient (rows,) and its token less the clean one (rows, width)."""
    if implants is None or implants.slices.empty:
        return np.empty(0, str), np.empty((0, tokens.width(block - 1)))
    lesions = implants.lesions
    after = implants.shards.read("tokens", implants.slices, block - 1)[lesions].astype(np.float64)
    before = tokens.read("tokens", implants.sources, block - 1)[lesions]
    return np.repeat(implants.slices.patient.to_numpy(str), lesions.sum(axis=1)), after - before


def by_variance(moments: np.ndarray) -> np.ndarray:
    """The principal axes of `moments` (width, width) as columns, the leading one first."""
    return linalg.eigh(moments)[1][:, ::-1]
