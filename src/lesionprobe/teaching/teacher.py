"""Fit outliners on chosen patients' outlines, so that nobody is scored by one that has seen their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lesionprobe.anatomy.protocol import Traits
from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.card import read_card
from lesionprobe.detection.operating_point import with_operating_point
from lesionprobe.detection.outliner import Outliner, final_outliner
from lesionprobe.detection.outlines import Rule
from lesionprobe.detection.places import READING, locate
from lesionprobe.detection.read_cohort import ReadCohort
from lesionprobe.detection.self_training import fit_outliner
from lesionprobe.detection.settings import OutlineSettings, ProbeSettings
from lesionprobe.files.batches import read_records
from lesionprobe.files.paths import SeriesStores
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.teaching.drawn import DrawnOutlines


@dataclass(frozen=True)
class Teacher:
    """`rule` is the first probe's. No mask is opened but those of the patients that a call names."""

    cohort: ReadCohort
    drawn: DrawnOutlines
    rule: Rule
    settings: OutlineSettings

    @classmethod
    def of_run(
        cls, first: str | Path, receipts: Sequence[str | Path], settings: Mapping[str, Any], missing_mask: str
    ) -> Self:
        """From a run's detector with its `first` probe, the `receipts` of its images, and its settings."""
        patients = {series: own.get("patient", "") for series, own in read_records(receipts).items()}
        cohort = ReadCohort(locate(READING, patients, receipts[0]), patients)
        stores = SeriesStores(receipts[0], "image"), SeriesStores(receipts[0], "mask")
        card = read_card(first)
        chosen = OutlineSettings(**settings).after(
            ProbeSettings(**card["settings"]["probe"]), Traits(**card["traits"])
        )
        return cls(cohort, DrawnOutlines(cohort, *stores, missing_mask), final_outliner(first).rule, chosen)

    def fit(self, patients: Sequence[str], held_out: Sequence[str] = ()) -> Outliner:
        """On the outlines of `patients`, and on guesses for the others. `held_out` have no part at all."""
        both = {*patients, *held_out}
        unlabelled = self.cohort.unlabelled(both) if self.settings.rounds else []
        outliner = fit_outliner(unlabelled, self.drawn.of(patients, len(both)), self.rule, self.settings)
        if self.settings.alarms:
            outliner = with_operating_point(outliner, self.cohort.whole(), self.settings.alarms)
        log.info(
            "%d labelled patients and %d other series: %s", len(patients), len(unlabelled), outliner.rule
        )
        return outliner

    def cross_fit(self, patients: Sequence[str]) -> tuple[dict[str, Outliner], dict[str, int]]:
        """An outliner under the number of each fold of the `patients`, fitted without it, and their folds."""
        fold_of = assign_folds(patients, self.settings.folds)
        outliners = {}
        for fold in progress(sorted(set(fold_of.values())), "held-out outliners"):
            inside = [patient for patient in patients if fold_of[patient] == fold]
            outliners[str(fold)] = self.fit(
                [patient for patient in patients if fold_of[patient] != fold], inside
            )
        return outliners, fold_of
