"""The detector beside its controls: by patch on every slice, and by lesion on whole scans."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import progress
from lesionprobe.evaluation.auroc_table import auroc_row
from lesionprobe.evaluation.detector.lesion_tables import ByLesion, marked_lesions
from lesionprobe.evaluation.detector.outline_table import outline_columns
from lesionprobe.evaluation.supervised import position_scores
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.storage import Store
from lesionprobe.scoring.scorer_names import BRIGHT, CENTRE, DARK, POSITION
from lesionprobe.statistics.intervals import Estimate, mean_over_patients


def detection_tables(
    slices: pd.DataFrame,
    evaluated: Mapping[str, Path],
    min_readers: int | None,
    labelled: Collection[str] = (),
) -> dict[str, pd.DataFrame]:
    """`detection`, `froc`, `detection_sizes`, `detection_textures` and `nodules`.

    `evaluated` are the stores of `evaluate_series`, and `labelled` the patients whose outlines the detector
    has learnt from.
    """
    every = {series: Store(evaluated[series], "judged") for series in slices.series.unique()}
    crops = [series for series, store in every.items() if store.attrs.get("crop")]  # They are never searched.
    slices = slices[slices.lesion_voxels.notna() & ~slices.series.isin(crops)]
    stores = {
        series: every[series] for series in slices.series.unique() if every[series].attrs["status"] == "ok"
    }
    regions, controls = _names(stores.values() or every.values())
    detectors = ["default", "knn", *sorted(controls)]
    # These controls have no peaks to speak of, and so no FROC.
    shared = [CENTRE, BRIGHT, DARK, POSITION] if any(CENTRE in store for store in stores.values()) else []
    outlines, dice = {}, {}
    for name in progress([*detectors, *shared], "outlines"):
        outlines[name], dice[name] = outline_columns(name, slices, stores, labelled)
        lead = (dice["default"] - dice[name]).dropna()
        outlines[name] |= mean_over_patients(lead.to_numpy(), lead.index.to_numpy()).named("dice_lead")
    stores |= {series: every[series] for series in slices.series.unique() if "labels" in every[series]}
    slices = slices[slices.series.isin(list(stores))]
    scans = slices.drop_duplicates("series")[["patient", "series"]]
    scans = scans[np.array([stores[series].attrs.get("whole", True) for series in scans.series], bool)]
    nodules = marked_lesions(scans, stores, min_readers)
    by_lesion = [ByLesion.of(name, scans, nodules, stores) for name in detectors]
    summary = {name: Estimate(np.nan).named("cpm") | dict.fromkeys(by_lesion[0].counts, 0) for name in shared}
    for own in by_lesion:
        nodules[f"{own.name}_found_at"] = pd.Series(own.curve.rates(), own.counted.index)
        summary[own.name] = own.curve.sensitivity().named("cpm") | own.counts
    summary["default"] |= by_lesion[0].operating_point(stores)
    rows = _by_patch(_surrounded(slices, stores), stores, regions, [*detectors, *shared])
    textures: list[str] = next(
        (store.attrs["textures"] for store in stores.values() if "textures" in store.attrs), []
    )
    tables = {
        "detection": pd.DataFrame(row | summary[row["detector"]] | outlines[row["detector"]] for row in rows),
        "froc": pd.concat([own.froc() for own in by_lesion], ignore_index=True),
        "detection_sizes": pd.concat([own.by_size() for own in by_lesion], ignore_index=True),
        "detection_textures": pd.concat([own.by_texture(textures) for own in by_lesion], ignore_index=True),
        "nodules": nodules,
    }
    return {name: table.assign(labelled=len(labelled)) for name, table in tables.items()}


def _names(stores: Iterable[Store]) -> tuple[list[str], list[str]]:
    """The regions, widest first, and the controls."""
    named = [store.attrs for store in stores if "regions" in store.attrs]
    named.sort(key=lambda attrs: -len(attrs["regions"]))
    regions, controls = ([name for attrs in named for name in attrs[key]] for key in ("regions", "controls"))
    return list(dict.fromkeys(regions)), list(dict.fromkeys(controls))


def _surrounded(slices: pd.DataFrame, stores: Mapping[str, Store]) -> pd.DataFrame:
    """Less the slices beside a gap in a 3D scan, where a missing neighbour may give the label away."""
    kept = np.ones(len(slices), bool)
    for series, rows in slices.groupby("series").indices.items():
        if "surrounded" in stores[series]:
            kept[rows] = stores[series].load("surrounded")[slices.slice_index.iloc[rows]]
    return slices[kept].reset_index(drop=True)


def _by_patch(
    slices: pd.DataFrame, stores: Mapping[str, Store], regions: Sequence[str], detectors: Sequence[str]
) -> list[dict[str, Any]]:
    def read(name: str) -> np.ndarray:
        """NaN for the series that lack it. The detector scores 0 in those that it refused."""
        values = np.full((len(slices), 256), np.nan, np.float32)
        for series, rows in slices.groupby("series"):
            store = stores[series]
            if name in store:
                values[rows.index] = store.load(name)[rows.slice_index]
            elif name == "default":
                values[rows.index] = 0
        return values

    labels = read("labels")
    masks = {"all": np.ones(labels.shape, bool), **{name: read(name) > 0 for name in regions}}
    everywhere = Truth(slices, labels, masks, sorted(set(slices.patient)))
    default, rows = read("default"), []
    for name in progress(detectors, "detectors by patch"):  # one at a time, to spare memory
        values = position_scores(everywhere, slices) if name == POSITION else read(name)
        scored = ~np.isnan(values[:, 0]) & (~np.isnan(read(CENTRE)[:, 0]) if name == POSITION else True)
        truth = everywhere.restricted(scored)
        for region in masks:
            ranking = truth.rank(values, region)
            precision = ranking.precision_over_patients().named("average_precision")
            lead = truth.rank(default, region).minus(ranking).named("default_lead")
            row = {"detector": name, **auroc_row(truth, ranking, region), **precision, **lead}
            rows.append(row | {"n_slices": scored.sum()})
    return rows
