"""Cancer JEPA's losses under every condition, with the work that conditions have in common done once.

Three things are audited: the `correction` on the patient's own baseline, as in the paper; the `baseline`
alone; and the `complete` forecast, in which both get the donor's inputs.
"""

from collections import defaultdict
from functools import cache

import numpy as np
import torch

from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import progress
from lesionprobe.forecast.audit.contrasts import region_losses
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.baseline import Baseline
from lesionprobe.forecast.model.network import Box, Correction, gated

MODELS = ("correction", "baseline", "complete")


class CancerJepaAudit:
    """`patterns` is bool (patterns, 7, 7, 7).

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
        return {
            model: {name: np.array([own[model][name] for own in found]) for name in found[0][model]}
            for model in MODELS
        }

    def _of_patient(self, own: int, donors: list[int]) -> dict[str, dict[str, np.ndarray]]:
        cohort, support = self._cohort, self._support
        target, context = cohort.target[own].astype(np.float32), cohort.context[own]
        anchor = self._baseline(cohort.history[own], support[own], context)

        def loss(base: np.ndarray, gate: int, correction: torch.Tensor | None) -> np.ndarray:
            forecasts = [base]
            if correction is not None:
                forecasts = list(
                    gated(torch.from_numpy(base), torch.from_numpy(support[gate, 0]), correction).numpy()
                )
            return np.mean(
                [region_losses(forecast, target, cohort.regions[own]) for forecast in forecasts], axis=0
            )

        def judge(history: np.ndarray, place: int, correction: torch.Tensor) -> dict[str, np.ndarray]:
            base = self._baseline(history, support[place], context)
            return {
                "correction": loss(anchor, place, correction),
                "baseline": loss(base, place, None),
                "complete": loss(base, place, correction),
            }

        @cache
        def swapped(donor: int) -> dict[str, dict[str, np.ndarray]]:
            (history,) = self._corrections(self._own[[donor]], own, own)
            place, both = self._corrections(self._own[[own, donor]], donor, own)
            return {
                "H": judge(cohort.history[donor], own, history),
                "L": judge(cohort.history[own], donor, place),
                "L_own_gate": {"correction": loss(anchor, own, place)},
                "B": judge(cohort.history[donor], donor, both),
            }

        result: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for name, history, projected in (
            ("M", cohort.history[own], self._own[[own]]),
            ("prior", self._mean_history, self._reference),
        ):
            for model, value in judge(
                history, own, self._corrections(projected, own, own, pooled=True)[0]
            ).items():
                result[model][name] = value
        for name, by_model in swapped(donors[0]).items():
            for model in by_model:
                result[model][name] = np.array([swapped(donor)[name][model] for donor in donors])
        if len(set(cohort.patients)) < len(cohort):
            others = [row for row in np.flatnonzero(cohort.patients == cohort.patients[own]) if row != own]
            found = [
                judge(cohort.history[row], own, self._corrections(self._own[[row]], own, own)[0])
                for row in others
            ]
            for model in MODELS:
                result[model]["other_course"] = np.mean(
                    [one[model] for one in found] or [result[model]["M"] * np.nan], axis=0
                )
        result["correction"]["anchor"] = result["complete"]["anchor"] = result["baseline"]["M"]
        result["baseline"]["persistence"] = loss(cohort.history[own, 1].astype(np.float32), own, None)
        result["baseline"]["shrinkage"] = loss(self._baseline.shrinkage(cohort.history[own]), own, None)
        return result

    @torch.inference_mode()
    def _corrections(
        self, projected: torch.Tensor, place: int, own: int, pooled: bool = False
    ) -> torch.Tensor:
        """(histories, patterns, channels, 7, 7, 7) under the support of `place` and the context of `own`.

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
