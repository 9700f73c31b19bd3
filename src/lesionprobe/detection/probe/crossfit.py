"""Probes that are each fitted without some of the patients."""

from collections.abc import Mapping
from typing import NamedTuple

import torch

from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.probe.samples import Examples
from lesionprobe.detection.probe.token_probe import Probe, fit_probe
from lesionprobe.detection.settings import ProbeSettings

_LINEAR = ProbeSettings(hidden=0)


class ByBlock(NamedTuple):
    """`probes[block − 1][fold]` has not seen that fold. `logits` (n, blocks) are all from such a probe."""

    probes: list[list[Probe]]
    logits: torch.Tensor


def fit_folds(
    examples: Examples, fold_of: Mapping[str, int], settings: ProbeSettings, seed: int
) -> list[Probe]:
    """For each fold, a probe fitted on the others."""
    folds = progress(sorted(set(fold_of.values())), "held-out probes")
    others = ([name for name in fold_of if fold_of[name] != fold] for fold in folds)
    return [fit_probe(*examples[:2], examples.rows_of(names), settings, seed) for names in others]


def fit_by_block(examples: Examples, fold_of: dict[str, int], seed: int) -> ByBlock:
    """A logistic regression for each block and each of two folds. `examples` have one label a token."""
    halves = [examples.rows_of(name for name in fold_of if fold_of[name] == fold) for fold in (0, 1)]
    logits = torch.empty(examples.tokens.shape[:2])

    def fit(layer: int) -> list[Probe]:
        tokens = examples.tokens[:, layer].contiguous()
        probes = fit_folds(examples._replace(tokens=tokens), fold_of, _LINEAR, seed)
        for probe, rows in zip(probes, halves, strict=True):
            logits[rows, layer] = probe(tokens[rows])[:, 0]
        return probes

    with workers() as pool:
        probes = list(progress(pool.map(fit, range(logits.shape[1])), "probes by block", logits.shape[1]))
    return ByBlock(probes, logits)
