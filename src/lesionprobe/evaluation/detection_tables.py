"""The detector beside its controls: by patch on the evaluation slices, and by lesion on whole scans."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.evaluation.auroc_table import auroc_row
from lesionprobe.evaluation.outline_table import outline_columns
from lesionprobe.evaluation.supervised import position_scores
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.storage import Store
from lesionprobe.scoring.sampling import draw
from lesionprobe.scoring.scorer_names import BRIGHT, CENTRE, DARK, POSITION
from lesionprobe.statistics.froc import CPM_RATES, Froc, match
from lesionprobe.statistics.intervals import Estimate

DETECTORS = ("default", "knn", "blob", "lung_fraction")  # those of the chest
LEAST_MM = 3
SIZES_MM = {"3 to 6 mm": (3, 6), "6 to 10 mm": (6, 10), "10 mm or more": (10, np.inf)}
_NODULE = ["x_mm", "y_mm", "z_mm", "diameter_mm", "readers"]


def evaluation_slices(slices: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The labelled slices with a lesion, and as many without."""
    lesions = draw(slices[slices.lesion_voxels > 0], len(slices), "lesions")
    clean = draw(slices[slices.lesion_voxels == 0], len(lesions), f"negatives{seed}")
    return pd.concat([lesions, clean], ignore_index=True)


def detection_tables(
    slices: pd.DataFrame,
    judged: Mapping[str, Path],
    min_readers: int | None,
    seed: int,
    taught: Collection[str] = (),
) -> dict[str, pd.DataFrame]:
    """`detection`, `froc`, `detection_sizes` and `nodules`, from the stores of `judge_series`.

    `taught` are the patients whose outlines the detector has learnt from.
    """
    every = {series: Store(judged[series], "judged") for series in slices.series.unique()}
    slices = slices[slices.lesion_voxels.notna()]
    stores = {
        series: every[series] for series in slices.series.unique() if every[series].attrs["status"] == "ok"
    }
    regions, controls = _names(stores.values() or every.values())
    detectors = ["default", "knn", *sorted(controls)]
    # These controls have no peaks to speak of, and so no FROC.
    shared = [CENTRE, BRIGHT, DARK, POSITION] if any(CENTRE in store for store in stores.values()) else []
    outlines = {name: outline_columns(name, slices, stores, taught) for name in (*detectors, *shared)}
    slices = slices[slices.series.isin(list(stores))]
    # In a series with gaps, a missing neighbour may give the label away.
    surrounded = np.concatenate([np.empty(0, bool), *(store.load("surrounded") for store in stores.values())])
    chosen = evaluation_slices(slices[surrounded], seed)
    scans = slices.drop_duplicates("series")
    scans = scans[np.array([stores[series].attrs["whole"] for series in scans.series], bool)]
    nodules = _lesions(scans, stores, min_readers)
    curves, counts, diameters = {}, {}, {}
    for name in detectors:
        # A control is judged on the series that have it, as when an anatomy has none for MR.
        own = scans[np.array([name in stores[series] for series in scans.series], bool)]
        counted = nodules[nodules.counted & nodules.series.isin(own.series)]
        curves[name], diameters[name] = _curve(name, own, nodules, stores), counted.diameter_mm.to_numpy()
        counts[name] = {"n_scans": len(own), "n_nodules": len(counted)}
        nodules[f"{name}_found_at"] = pd.Series(curves[name].rates(), counted.index)
    rows = _by_patch(chosen, stores, regions, [*detectors, *shared])
    summary = {name: curve.sensitivity().named("cpm") | counts[name] for name, curve in curves.items()}
    summary |= dict.fromkeys(shared, Estimate(np.nan).named("cpm") | {"n_scans": 0, "n_nodules": 0})
    tables = {
        "detection": pd.DataFrame(
            [row | summary[row["detector"]] | outlines[row["detector"]] for row in rows]
        ),
        "froc": pd.DataFrame(
            {
                "detector": name,
                "false_positives": rate,
                **curve.sensitivity((rate,)).columns("sensitivity"),
                **counts[name],
            }
            for name, curve in curves.items()
            for rate in CPM_RATES
        ),
        "detection_sizes": _by_size(curves, diameters),
        "nodules": nodules,
    }
    return {name: table.assign(labelled=len(taught)) for name, table in tables.items()}


def _names(stores: Iterable[Store]) -> tuple[list[str], list[str]]:
    """The regions, widest first, and the controls. Stores from before there were anatomies are of a chest."""
    named = [store.attrs for store in stores if "regions" in store.attrs]
    if not named:
        return ["body", "lung"], list(DETECTORS[2:])
    named.sort(key=lambda attrs: -len(attrs["regions"]))
    regions, controls = ([name for attrs in named for name in attrs[key]] for key in ("regions", "controls"))
    return list(dict.fromkeys(regions)), list(dict.fromkeys(controls))


def _by_patch(
    slices: pd.DataFrame, stores: Mapping[str, Store], regions: Sequence[str], detectors: Sequence[str]
) -> list[dict[str, Any]]:
    def read(name: str) -> np.ndarray:
        """NaN for the series that lack it."""
        values = np.full((len(slices), 256), np.nan, np.float32)
        for series, rows in slices.groupby("series"):
            store = stores[series]
            key = "lung_fraction" if name == "lung" and "regions" not in store.attrs else name
            if key in store:
                values[rows.index] = store.load(key)[rows.slice_index]
        return values

    labels = read("labels")
    masks = {"all": np.ones(labels.shape, bool), **{name: read(name) > 0 for name in regions}}
    everywhere = Truth(slices, labels, masks, sorted(set(slices.patient)))
    scores, rows = {name: read(name) for name in detectors}, []
    if POSITION in scores:
        scores[POSITION] = position_scores(everywhere, slices)
    for name, values in scores.items():
        truth = everywhere.restricted(~np.isnan(values[:, 0]))
        for region in masks:
            ranking = truth.rank(values, region)
            precision = ranking.precision_over_patients().named("average_precision")
            lead = truth.rank(scores["default"], region).minus(ranking).named("default_lead")
            rows.append({"detector": name, **auroc_row(truth, ranking, region), **precision, **lead})
    return rows


def _lesions(scans: pd.DataFrame, stores: Mapping[str, Store], min_readers: int | None) -> pd.DataFrame:
    """Every marked lesion, and whether it counts."""
    rows = [
        (scan.patient, scan.series, *one)
        for scan in scans.itertuples()
        for one in stores[scan.series].attrs["nodules"]
    ]
    nodules = pd.DataFrame(rows, columns=["patient", "series", *_NODULE]).astype(
        dict.fromkeys(_NODULE, float)
    )
    min_readers = min_readers or (3 if (nodules.readers >= 3).any() else 1)
    return nodules.assign(
        min_readers=min_readers, counted=(nodules.readers >= min_readers) & (nodules.diameter_mm >= LEAST_MM)
    )


def _curve(name: str, scans: pd.DataFrame, nodules: pd.DataFrame, stores: Mapping[str, Store]) -> Froc:
    matches = []
    for series in scans.series:
        own, candidates = nodules[nodules.series == series], stores[series].attrs["candidates"][name]
        matches.append(
            match(np.reshape(candidates, (-1, 4)), own[_NODULE[:4]].to_numpy(), own.counted.to_numpy())
        )
    return Froc(matches, scans.patient.tolist())


def _by_size(
    curves: Mapping[str, Froc], diameters: Mapping[str, np.ndarray], rates: Sequence[float] = (1, 4)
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
        for among in [(low <= diameters[name]) & (diameters[name] < high)]
        for rate in rates
    )
