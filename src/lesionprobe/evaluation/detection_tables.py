"""The detector beside its controls: by patch on the evaluation slices, and by nodule on whole scans."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.evaluation.auroc_table import auroc_row
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.storage import Store
from lesionprobe.scoring.sampling import draw
from lesionprobe.statistics.froc import CPM_RATES, Froc, match

DETECTORS = ("default", "knn", "blob", "lung_fraction")
LEAST_MM = 3
SIZES_MM = {"3 to 6 mm": (3, 6), "6 to 10 mm": (6, 10), "10 mm or more": (10, np.inf)}
_NODULE = ["x_mm", "y_mm", "z_mm", "diameter_mm", "readers"]


def evaluation_slices(slices: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The labelled slices with a lesion, and as many without."""
    lesions = draw(slices[slices.lesion_voxels > 0], len(slices), "lesions")
    clean = draw(slices[slices.lesion_voxels == 0], len(lesions), f"negatives{seed}")
    return pd.concat([lesions, clean], ignore_index=True)


def detection_tables(
    slices: pd.DataFrame, judged: Mapping[str, Path], min_readers: int | None, seed: int
) -> dict[str, pd.DataFrame]:
    """`detection`, `froc`, `detection_sizes` and `nodules`, from the stores of `judge_series`."""
    slices = slices[slices.lesion_voxels.notna()]
    stores = {series: Store(judged[series], "judged") for series in slices.series.unique()}
    stores = {series: store for series, store in stores.items() if store.attrs["status"] == "ok"}
    slices = slices[slices.series.isin(list(stores))]
    # In a series with gaps, a missing neighbour may give the label away.
    surrounded = np.concatenate([np.empty(0, bool), *(store.load("surrounded") for store in stores.values())])
    chosen = evaluation_slices(slices[surrounded], seed)
    scans = slices.drop_duplicates("series")
    scans = scans[np.array([stores[series].attrs["whole"] for series in scans.series], bool)]
    nodules, curves = _by_nodule(scans, stores, min_readers)
    counts = {"n_scans": len(scans), "n_nodules": int(nodules.counted.sum())}
    rows = _by_patch(chosen, stores)
    summary = {name: curve.sensitivity().named("cpm") for name, curve in curves.items()}
    return {
        "detection": pd.DataFrame([row | summary[row["detector"]] | counts for row in rows]),
        "froc": pd.DataFrame(
            {
                "detector": name,
                "false_positives": rate,
                **curve.sensitivity((rate,)).columns("sensitivity"),
                **counts,
            }
            for name, curve in curves.items()
            for rate in CPM_RATES
        ),
        "detection_sizes": _by_size(curves, nodules.diameter_mm[nodules.counted].to_numpy()),
        "nodules": nodules,
    }


def _by_patch(slices: pd.DataFrame, stores: Mapping[str, Store]) -> list[dict[str, Any]]:
    def read(name: str) -> np.ndarray:
        values = np.empty((len(slices), 256), np.float32)
        for series, rows in slices.groupby("series"):
            values[rows.index] = stores[series].load(name)[rows.slice_index]
        return values

    labels = read("labels")
    regions = {
        "all": np.ones(labels.shape, bool),
        "body": read("body") > 0,
        "lung": read("lung_fraction") > 0,
    }
    truth = Truth(slices, labels, regions, sorted(set(slices.patient)))
    scores, rows = {name: read(name) for name in DETECTORS}, []
    for name, values in scores.items():
        for region in regions:
            ranking = truth.rank(values, region)
            precision = ranking.precision_over_patients().named("average_precision")
            lead = truth.rank(scores["default"], region).minus(ranking).named("default_lead")
            rows.append({"detector": name, **auroc_row(truth, ranking, region), **precision, **lead})
    return rows


def _by_nodule(
    scans: pd.DataFrame, stores: Mapping[str, Store], min_readers: int | None
) -> tuple[pd.DataFrame, dict[str, Froc]]:
    """Every marked nodule, with the false positives a scan at which each detector finds it."""
    rows = [
        (scan.patient, scan.series, *one)
        for scan in scans.itertuples()
        for one in stores[scan.series].attrs["nodules"]
    ]
    nodules = pd.DataFrame(rows, columns=["patient", "series", *_NODULE]).astype(
        dict.fromkeys(_NODULE, float)
    )
    min_readers = min_readers or (3 if (nodules.readers >= 3).any() else 1)
    nodules = nodules.assign(
        min_readers=min_readers, counted=(nodules.readers >= min_readers) & (nodules.diameter_mm >= LEAST_MM)
    )
    curves = {}
    for name in DETECTORS:
        matches = []
        for series in scans.series:
            own, candidates = nodules[nodules.series == series], stores[series].attrs["candidates"][name]
            matches.append(
                match(np.reshape(candidates, (-1, 4)), own[_NODULE[:4]].to_numpy(), own.counted.to_numpy())
            )
        curves[name] = Froc(matches, scans.patient.tolist())
        nodules[f"{name}_found_at"] = pd.Series(curves[name].rates(), nodules.index[nodules.counted])
    return nodules, curves


def _by_size(
    curves: Mapping[str, Froc], diameters: np.ndarray, rates: Sequence[float] = (1, 4)
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "detector": name,
            "size": size,
            "false_positives": rate,
            **curve.sensitivity((rate,), among).columns("sensitivity"),
            "n_nodules": among.sum(),
        }
        for name, curve in curves.items()
        for size, (low, high) in SIZES_MM.items()
        for among in [(low <= diameters) & (diameters < high)]
        for rate in rates
    )
