"""The depth study's `implant` scorer: a logistic regression on each block's tokens, fitted on implants.

It sees the very pictures and tokens that `knn` does, so that the two curves can be compared.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from lesionprobe.anatomy.implanted import Implanted, implanted_pictures
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.crossfit import fit_by_block
from lesionprobe.detection.lessons import Examples
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View, square_coverage
from lesionprobe.scoring.implant import ImplantProbes


def fit_depth_probes(
    encoder: FrozenEncoder,
    slices: pd.DataFrame,
    images: Mapping[str, Path],
    scaling: Scaling,
    seed: int,
    anatomy: str | Anatomy = "chest",
) -> ImplantProbes:
    """From unlabelled `slices`. There are no probes unless two patients take an implant."""
    tokens, labels, organs, patients = [], [], [], []
    implanted = _implanted(load_anatomy(anatomy), slices, images, scaling, seed)
    for patient, one in progress(implanted, "implants"):
        square = View(one.lesions.shape).picture(one.picture, encoder.size)
        tokens.append(encoder(square[None]).tokens[:, 0].swapaxes(0, 1))
        labels.append(square_coverage(one.lesions, encoder.grid).ravel() > 0)
        organs.append(square_coverage(one.organ, encoder.grid).ravel() > 0)
        patients += [patient] * encoder.grid**2
    if len(set(patients)) < 2:
        log.info("There is no implant score: fewer than two patients of the bank took an implant.")
        return ImplantProbes.none()
    truth, judged = np.concatenate(labels), np.concatenate(organs)
    examples = Examples(
        torch.from_numpy(np.concatenate(tokens)), torch.from_numpy(truth[:, None]), np.array(patients)
    )
    fitted = fit_by_block(examples, seed)
    weights = np.array([[probe.as_linear() for probe in folds] for folds in fitted.probes])
    judged |= truth[judged].all()  # On a coarse grid, implants can touch every patch of a small organ.
    auroc = [roc_auc_score(truth[judged], column[judged]) for column in fitted.logits.numpy().T]
    return ImplantProbes(weights, fitted.fold_of, np.array(auroc))


def _implanted(
    anatomy: Anatomy, slices: pd.DataFrame, images: Mapping[str, Path], scaling: Scaling, seed: int
) -> Iterator[tuple[str, Implanted]]:
    """Each slice that took an implant, with its patient."""
    rng = np.random.default_rng(seed)
    for series, rows in slices.groupby("series"):
        image = open_image(images[series])
        for one in implanted_pictures(anatomy, image, rows.slice_index, scaling.limits(image), rng):
            yield image.patient, one
