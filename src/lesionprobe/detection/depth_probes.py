"""The depth study's `implant` scorer: a logistic regression on each block's tokens, fitted on implants.

It sees the very pictures and tokens that `knn` does, so that the two curves can be compared.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.detection.crossfit import fit_by_block
from lesionprobe.detection.implanting import implant_slices
from lesionprobe.detection.lessons import Examples
from lesionprobe.encoders.batches import encode_all
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.files.shards import Shards
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.scoring.implant import ImplantProbes
from lesionprobe.scoring.implant_set import OF_ANATOMY, ImplantSet
from lesionprobe.statistics.auroc import Ranking


def fit_depth_probes(
    encoder: FrozenEncoder,
    slices: pd.DataFrame,
    images: Mapping[str, Path],
    scaling: Scaling,
    seed: int,
    anatomy: str | Anatomy = "chest",
) -> ImplantProbes:
    """From unlabelled `slices`. There are no probes unless two patients take an implant."""
    lists = {OF_ANATOMY: slices}
    made = implant_slices(load_anatomy(anatomy), lists, images, scaling, encoder.grid, encoder.size, seed)
    arrays = {"tokens": encode_all(encoder, made.pictures, len(made.pictures)).tokens, **made.maps}
    return probes_on(ImplantSet(Shards.held(made.slices, arrays), made.slices), seed)


def probes_on(implants: ImplantSet, seed: int) -> ImplantProbes:
    """From the tokens of implanted slices, without their padding."""
    if implants.slices.empty:
        return ImplantProbes.none()
    inside, (depth, _, width) = implants.inside, implants.shards.shape("tokens")
    tokens = np.zeros((inside.sum(), depth, width), np.float16)
    for layer in range(depth):
        own = implants.shards.read("tokens", implants.slices, layer)[inside]
        tokens[:, layer, : own.shape[1]] = own
    truth, judged = implants.lesions[inside], implants.organ[inside]
    patients = np.repeat(implants.slices.patient.to_numpy(str), inside.sum(axis=1))
    fitted = fit_by_block(
        Examples(torch.from_numpy(tokens), torch.from_numpy(truth[:, None]), patients), seed
    )
    weights = np.array([[probe.as_linear() for probe in folds] for folds in fitted.probes])
    cases = truth[judged], np.zeros(judged.sum(), int), 1
    auroc = [Ranking(column[judged], *cases).delong().value for column in fitted.logits.numpy().T]
    return ImplantProbes(weights, fitted.fold_of, np.array(auroc))
