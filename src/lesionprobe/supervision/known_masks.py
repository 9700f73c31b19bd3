"""Which series have known lesions, and which patients a setting of `detect.labelled` names among them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import MASK
from lesionprobe.files.patient_ids import loose_id, tidy_id
from lesionprobe.files.storage import Source, open_store
from lesionprobe.files.tables import read_table
from lesionprobe.imaging import masks


class Known(NamedTuple):
    """Of one series: whether it has a mask file, a lesion, only boxes, and a file in `labels/`."""

    patient: str
    drawn: bool
    ill: bool
    boxed: bool
    corrected: bool


class KnownMasks(dict[str, Known]):
    """By series.

    Args:
        patients: of every series that the detector accepts.
        stores: the masks of the series whose lesions are known. A cohort's tables refuse more than these do.
        boxes: whether a box counts, which takes a refiner.
    """

    def __init__(self, patients: Mapping[str, str], stores: Mapping[str, Source], boxes: bool) -> None:
        self._patients = patients
        for series in (series for series in patients if series in stores):
            attrs = open_store(stores[series], masks.KIND).attrs
            ill = any(one["is_lesion"] and one["voxels"] for one in attrs["annotations"])
            if boxes or not attrs["boxed"]:
                self[series] = Known(
                    patients[series], attrs["labelled"], ill, attrs["boxed"], attrs["corrected"]
                )

    def having(self, fact: str) -> set[str]:
        """The patients with a series of which that field of `Known` holds."""
        return {known.patient for known in self.values() if getattr(known, fact)}

    def choose(self, labelled: int | str | Sequence[str], seed: int) -> list[str]:
        """For a number, `all` or a list. A number draws by id, whatever the masks hold."""
        if not labelled:
            return []
        if not (drawn := self.having("drawn")):
            raise InputError(
                "detect.labelled asks to learn from outlines, but no series that the detector accepts has a "
                "usable mask. A box is one only with a refiner. See series.tsv, or set it to auto."
            )
        if labelled == "all":
            return sorted(self.having("patient"))
        if not isinstance(labelled, int):
            return sorted({self._named(name, self.having("patient")) for name in labelled})
        if labelled > len(drawn):
            raise InputError(
                f"detect.labelled is {labelled}, but only {len(drawn)} patients have a usable mask. Lower "
                "it, or write `all`."
            )
        return sorted(shuffled(drawn, f"labelled{seed}")[:labelled])

    def _named(self, name: str, known: Collection[str]) -> str:
        present = {tidy_id(patient): patient for patient in self._patients.values()}
        patient = present.get(tidy_id(name))
        if patient in known:
            return str(patient)
        if patient:
            raise InputError(f"detect.labelled names {name!r}, who has no usable mask. See series.tsv.")
        close = sorted(one for one in present.values() if loose_id(one) == loose_id(name))
        hint = f"Did you mean {close[0]!r}?" if close else "series.tsv lists the ids."
        raise InputError(
            f"detect.labelled names {name!r}, but the detector accepts no series of such a patient. {hint}"
        )


def known_stores(batches: str | Sequence[str] | None, slices: str | None) -> dict[str, Path]:
    """The mask stores in those `batches` of the series whose lesions are known, by the table of `slices`."""
    if not (batches and slices):
        return {}
    known = set(read_table(slices).dropna(subset="lesion_voxels").series)
    return {series: store for series, store in by_series(batches, MASK).items() if series in known}
