"""Cancer JEPA's losses under every condition, with the work that conditions have in common done once.

Three things are audited: the `correction` on the patient's own baseline, as in the paper; the `baseline`
alone; and the `complete` forecast, in which both get the donor's inputs.
"""

from functools import lru_cache

import numpy as np
import torch

from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import progress
from lesionprobe.forecast.audit.conditions import STILL, Case, condition_losses, conditions_of, stacked
from lesionprobe.forecast.audit.contrasts import region_losses
from lesionprobe.forecast.audit.still import still_histories, still_loss
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.baseline import Baseline
from lesionprobe.forecast.model.network import Box, Correction, gated

MODELS = ("correction", "baseline", "complete")


class CancerJepaAudit:
    """`patterns` is bool (patterns, z, y, x).

    `average` says whether their `predictions` or `errors` are averaged.
    """

    def __init__(
        self,
        baseline: Baseline,
        correction: Correction,
        cohort: Cohort,
        reference_history: np.ndarray,
        patterns: np.ndarray,
        average: str = "predictions",
        device: str = "auto",
    ) -> None:
        self._device = pick_device(device)
        # A CPU is fastest while a batch fits its cache.
        self._batch = 512 if self._device.type == "cuda" else 8
        self._baseline, self._model, self._cohort = baseline, correction.to(self._device), cohort
        self._support, self._patterns, self._average = cohort.support, self._tensor(patterns).bool(), average
        self._own, self._reference = (
            torch.cat([self._model.project(self._tensor(one[None])) for one in histories])
            for histories in (cohort.history, reference_history)
        )
        # The baseline is affine, so its forecast from the mean history is its mean forecast.
        self._mean_history = reference_history.mean(axis=0, dtype=np.float64)

    def losses(self, donors: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """By model and condition, as `summarise` takes them, for as many courses as `donors` has rows.

        If patients have several courses, `other_course` is the loss with the history of the patient's others.
        """
        found = [
            self._of_patient(own, given.tolist())
            for own, given in enumerate(progress(donors, "auditing patients"))
        ]
        return {model: stacked([own[model] for own in found]) for model in MODELS}

    def forecast(self, own: int) -> np.ndarray:
        """The complete one of a course, (channels, z, y, x)."""
        base = self._baseline(self._cohort.history[own], self._support[own], self._cohort.context[own])
        return self._gated(base, own, self._corrections(self._own[[own]], own, own)[0]).mean(axis=0)

    def _of_patient(self, own: int, donors: list[int]) -> dict[str, dict[str, np.ndarray]]:
        cohort = self._cohort
        target, context = cohort.target[own].astype(np.float32), cohort.context[own]
        anchor = self._baseline(cohort.history[own], self._support[own], context)

        def loss(forecasts: np.ndarray) -> np.ndarray:
            return np.mean([region_losses(one, target, cohort.regions[own]) for one in forecasts], axis=0)

        def forecasts(history: np.ndarray, correction: torch.Tensor, case: Case) -> dict[str, np.ndarray]:
            base = self._baseline(history, self._support[case.support], context)
            on_anchor, on_base = (self._gated(one, case.gate, correction) for one in (anchor, base))
            return {"correction": on_anchor, "baseline": base[None], "complete": on_base}

        @lru_cache(2)  # L and L_own_gate differ only in the gate.
        def correction_of(history: int, support: int) -> torch.Tensor:
            return self._corrections(self._own[[history]], support, own)[0]

        def losses(case: Case) -> dict[str, np.ndarray]:
            if case.history == STILL:
                histories = still_histories(cohort.history[own], self._mean_history)
                corrections = self._corrections(self._model.project(self._tensor(histories)), own, own)
                first, latest = (forecasts(*pair, case) for pair in zip(histories, corrections, strict=True))
                matched = forecasts(cohort.history[own], correction_of(own, own), case)
                return {
                    model: still_loss(first[model], latest[model], matched[model], loss) for model in MODELS
                }
            if isinstance(row := case.history, int):
                given = cohort.history[row], correction_of(row, case.support)
            else:
                given = self._mean_history, self._corrections(self._reference, own, own, pooled=True)[0]
            return {model: loss(found) for model, found in forecasts(*given, case).items()}

        others = [
            row for row in np.flatnonzero(cohort.patients == cohort.patients[own]).tolist() if row != own
        ]
        conditions = conditions_of(own, donors, others)
        cases = sorted(
            {case for own in conditions.values() for case in own},
            key=lambda case: (case.support, str(case.history)),
        )
        found = {case: losses(case) for case in cases}
        result = {
            model: condition_losses(conditions, {case: found[case][model] for case in cases})
            for model in MODELS
        }
        del result["baseline"]["L_own_gate"], result["complete"]["L_own_gate"]
        result["correction"]["anchor"] = result["complete"]["anchor"] = result["baseline"]["M"]
        result["baseline"]["persistence"] = loss(cohort.history[own, 1:].astype(np.float32))
        result["baseline"]["shrinkage"] = loss(self._baseline.shrinkage(cohort.history[own])[None])
        return result

    def _gated(self, base: np.ndarray, gate: int, correction: torch.Tensor) -> np.ndarray:
        """(patterns, channels, z, y, x)."""
        return gated(torch.from_numpy(base), torch.from_numpy(self._support[gate, 0]), correction).numpy()

    @torch.inference_mode()
    def _corrections(
        self, projected: torch.Tensor, place: int, own: int, pooled: bool = False
    ) -> torch.Tensor:
        """(histories, patterns, channels, z, y, x) under the support of `place` and the context of `own`.

        An axis that is averaged has length 1. Only tokens near either patient's core are computed; the rest
        are 0.
        """
        support, context = self._tensor(self._support[[place]]), self._tensor(self._cohort.context[[own]])
        box, count = _bounding_box(self._support[own, 0] + self._support[place, 0]), len(self._patterns)
        blind = self._patterns.flatten(1).all(dim=1)
        # A pattern that hides everything gives the same for every history.
        unseen = self._model.features(
            projected[:1],
            support,
            context,
            self._patterns[blind][:1] if blind.any() else self._patterns[:1],
            box,
        )
        features = unseen.double().repeat(1 if pooled else len(projected), count, 1, 1, 1, 1) * blind.view(
            -1, 1, 1, 1, 1
        )
        pairs = torch.cartesian_prod(
            torch.arange(len(projected), device=self._device), blind.logical_not().nonzero()[:, 0]
        )
        for batch in pairs.split(self._batch) if len(pairs) else []:
            histories, patterns = batch.T
            found = self._model.features(
                projected[histories], support, context, self._patterns[patterns], box
            ).double()
            if pooled:
                features[0].index_add_(0, patterns, found, alpha=1 / len(projected))
            else:
                features[histories, patterns] = found
        if self._average == "predictions":
            features = features.mean(dim=1, keepdim=True)
        corrections = torch.zeros(*features.shape[:2], *self._cohort.target.shape[1:])
        corrections[..., *box] = (
            self._model.read_out(features.flatten(0, 1).float(), context)
            .unflatten(0, features.shape[:2])
            .cpu()
        )
        return corrections

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self._device).float()


def _bounding_box(inside: np.ndarray) -> Box:
    places = np.argwhere(inside) if inside.any() else np.zeros((1, 3), int)
    z, y, x = (
        slice(int(low), int(high) + 1)
        for low, high in zip(places.min(axis=0), places.max(axis=0), strict=True)
    )
    return z, y, x
