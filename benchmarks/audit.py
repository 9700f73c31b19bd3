"""The P³ audit at the paper's size, on random latents, beside one call of the model for each combination."""

import argparse
import resource
import time

import numpy as np
import torch
from timing import hardware

from lesionprobe.forecast.audit.cancer_jepa import CancerJepaAudit
from lesionprobe.forecast.audit.contrasts import region_losses
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.baseline import Baseline, BaselineSettings, fit_baseline
from lesionprobe.forecast.model.network import Correction
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import TrainingSettings

PATTERNS = fixed_patterns(TrainingSettings().shares, 2, seed=0)


def random_cohort(count: int, rng: np.random.Generator) -> Cohort:
    """Cores are 3 × 3 × 3 tokens, as a median I-SPY2 tumour's is, and every fourth is 5 × 5 × 5."""
    latents = np.empty((count, 3, 1024, 7, 7, 7), np.float16)
    regions = np.ones((count, 5, 7, 7, 7), np.float32)
    for patient in range(count):
        latents[patient] = rng.standard_normal(latents.shape[1:], np.float32)
        margin = 1 if patient % 4 == 3 else 2
        regions[patient, 0] = np.pad(rng.random((7 - 2 * margin,) * 3), margin)
    return Cohort(
        np.arange(count),
        latents[:, :2],
        latents[:, 2],
        regions,
        rng.uniform(30, 200, (count, 2)).astype(np.float32),
    )


@torch.inference_mode()
def plainly(
    baseline: Baseline, model: Correction, cohort: Cohort, reference: np.ndarray, donors: np.ndarray
) -> dict[str, np.ndarray]:
    """The first patient's losses for the correction alone."""
    support, context = cohort.support, torch.tensor(cohort.context[:1])
    base = baseline(cohort.history[0], support[0], cohort.context[0])

    def correction(history: np.ndarray, place: int) -> np.ndarray:
        inputs = torch.tensor(history[None]).float(), torch.tensor(support[[place]]), context
        return sum(
            model(*inputs, torch.tensor(pattern[None]))[0].double() for pattern in PATTERNS
        ).numpy() / len(PATTERNS)

    def loss(values: np.ndarray, place: int) -> np.ndarray:
        return region_losses(base + support[place, 0] * values, cohort.target[0], cohort.regions[0])

    pairs = {
        "M": [(0, 0)],
        "H": [(d, 0) for d in donors],
        "L": [(0, d) for d in donors],
        "B": [(d, d) for d in donors],
    }
    losses = {
        name: np.array([loss(correction(cohort.history[past], place), place) for past, place in own])
        for name, own in pairs.items()
    }
    return losses | {"prior": loss(sum(correction(history, 0) for history in reference) / len(reference), 0)}


def main(audited: int) -> None:
    print(hardware())
    rng = np.random.default_rng(0)
    train, cohort, donors = random_cohort(409, rng), random_cohort(87, rng), draw_donors(87, 32, seed=0)
    clock = [time.perf_counter()]
    baseline = fit_baseline(train, BaselineSettings(), seed=0)[0]
    model = Correction(1024, 2).eval().requires_grad_(False)
    torch.nn.init.normal_(model.head.weight, std=0.05)
    clock.append(time.perf_counter())
    ours = CancerJepaAudit(baseline, model, cohort, train.history, PATTERNS, device="cpu").losses(
        donors[:audited]
    )
    clock.append(time.perf_counter())
    plain = plainly(baseline, model, cohort, train.history, donors[0])
    fitting, fast, slow = np.diff([*clock, time.perf_counter()]) / (1, audited, 1)
    difference = max(np.abs(ours["correction"][name][0] - values).max() for name, values in plain.items())
    print(
        f"baseline fitted in {fitting:.0f} s; peak memory "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
    )
    print(
        f"a patient: {fast:.1f} s over {audited} patients and three models; {slow:.1f} s plainly for one "
        f"({slow / fast:.1f}×)"
    )
    print(f"largest difference in a loss: {difference:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=87, help="how many of the 87 to audit")
    main(parser.parse_args().patients)
