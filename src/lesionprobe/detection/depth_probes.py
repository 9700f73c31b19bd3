"""The depth study's `implant` scorer: a logistic regression on each block's tokens, fitted on implants.

It sees the very pictures and tokens that `knn` does, so that the two curves can be compared.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from lesionprobe.anatomy.chest.chest_scan import Scan, is_axial_ct
from lesionprobe.anatomy.chest.lungs import SIZE
from lesionprobe.anatomy.chest.nodule_implants import implant
from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.crossfit import fit_by_block
from lesionprobe.detection.lessons import Examples
from lesionprobe.detection.settings import ImplantSettings
from lesionprobe.encoders.frozen import Encoder
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View, square_coverage
from lesionprobe.scoring.implant import ImplantProbes

# For a slice of 1 mm. It makes about eight implants on a slice through the middle of the lungs.
_PER_LITRE = 300


def fit_depth_probes(
    encoder: Encoder, slices: pd.DataFrame, images: Mapping[str, Path], scaling: Scaling, seed: int
) -> ImplantProbes:
    """From unlabelled `slices`. There are no probes unless two patients have lung on axial CT."""
    tokens, labels, lungs, patients = [], [], [], []
    for patient, square, voxels, lung in progress(_implanted(slices, images, scaling, seed), "implants"):
        tokens.append(
            encoder(View((SIZE, SIZE)).picture(square, encoder.size)[None]).tokens[:, 0].swapaxes(0, 1)
        )
        labels.append(square_coverage(voxels, encoder.grid).ravel() > 0)
        lungs.append(square_coverage(lung, encoder.grid).ravel() > 0)
        patients += [patient] * encoder.grid**2
    if len(set(patients)) < 2:
        log.info("There is no implant score: it needs axial CT with lung of two patients in the bank.")
        return ImplantProbes.none()
    truth, in_lung = np.concatenate(labels), np.concatenate(lungs)
    examples = Examples(
        torch.from_numpy(np.concatenate(tokens)), torch.from_numpy(truth[:, None]), np.array(patients)
    )
    fitted = fit_by_block(examples, seed)
    weights = np.array([[probe.as_linear() for probe in folds] for folds in fitted.probes])
    auroc = [roc_auc_score(truth[in_lung], column[in_lung]) for column in fitted.logits.numpy().T]
    return ImplantProbes(weights, fitted.fold_of, np.array(auroc))


def _implanted(
    slices: pd.DataFrame, images: Mapping[str, Path], scaling: Scaling, seed: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Of each slice that took an implant: its patient, and its picture, implants and lung as squares."""
    rng = np.random.default_rng(seed)
    for series, rows in slices.groupby("series"):
        image = open_image(images[series])
        low, high = scaling.limits(image)
        for index in rows.slice_index if is_axial_ct(image) else ():
            scan = Scan.of(image, [index])
            scan, voxels = implant(scan, rng, ImplantSettings(per_litre=_PER_LITRE / scan.thickness_mm))
            if voxels.any():
                yield (
                    image.patient,
                    (scan.hu[0].clip(low, high) - low) / (high - low),
                    voxels[0],
                    scan.lung[0],
                )
