"""What a study was run with: enough to run it again, and to tell why another run differs."""

import json
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors import safe_open

from lesionprobe.base.cohort_label import collection_of
from lesionprobe.base.hashing import checksum
from lesionprobe.detection.metadata import HEAD, NETWORKS, head_summary, read_metadata
from lesionprobe.imaging.masks import MaskSettings
from lesionprobe.ingest.checks.cohort_tables import SEPARATOR
from lesionprobe.report.phrases import only_pictures
from lesionprobe.report.provenance_record import FittedDetector, Ran, Record

FORMAT_VERSION = 1
Row = dict[str, Any]


def provenance(
    study: str,
    config: dict[str, Any],
    series: list[Row],
    weights: Mapping[str, str | Path],
    computes: Iterable[str | Path],
    terms: str = "",
) -> Record:
    """`weights` are by model, and `computes` the files of `record_compute`. `terms` are the archive's.

    The device and precision are those that the jobs recorded, since `auto` differs between machines.
    """
    used = {Path(path).read_text(encoding="utf-8") for path in computes}
    packages = {package.name.lower(): package.version for package in reversed(list(distributions()))}
    return {
        "format_version": FORMAT_VERSION,
        "study": study,
        "collection": collection_of(one["patient"] for one in series),
        "seeds": config["seeds"] if study == "depth" else [config[study.removesuffix("_test")]["seed"]],
        "compute": [json.loads(text) for text in sorted(used)],
        "weights": {name: _source_checksum(name, path) for name, path in weights.items()},
        "archive_terms": terms,
        "config": config,
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items())),
        "series": series,
    }


def cohort_series(table: pd.DataFrame) -> list[Row]:
    """The images and SEGs of `series.tsv` that were used. A sheet's image has its path for a UID."""
    return table.loc[table.status == "ok", ["patient", "modality", "series_uid", "file"]].to_dict("records")


def judged_counts(auroc: pd.DataFrame) -> list[Row]:
    """The patients and patches behind each split's AUROC over all patches, under the first seed."""
    rows = auroc[(auroc.region == "all") & (auroc.block > 0)].drop_duplicates("split")
    return rows[["split", "n_patients", "n_positive", "n_negative"]].to_dict("records")


def what_ran(
    series: pd.DataFrame,
    result: pd.DataFrame,
    cohort: Mapping[str, Any],
    search_error: pd.DataFrame | None = None,
) -> Ran:
    """`result` is `auroc.tsv` or `detection.tsv`, and `cohort` that section of the config."""
    roles = MaskSettings(
        **{key: cohort[key] for key in ("lesion_segments", "organ_segments", "ignore_segments")}
    ).roles
    segments = series.segments[(series.status == "ok") & (series.modality != "SEG")]
    names = result.dropna(subset="auroc")["scorer" if "scorer" in result else "detector"]
    ran: Ran = {
        "only_pictures": only_pictures(series),
        "channels": [
            names.split(" | ") for names in sorted(set(series.channels[series.status == "ok"]) - {""})
        ],
        "boxed": int(series.boxed.sum()),
        "merged": max(
            (sum("lesion" in roles(one) for one in own.split(SEPARATOR) if one) for own in segments),
            default=0,
        ),
        "dice_patients": int(result.n_dice.iloc[0]) if "n_dice" in result else 0,
        "grid": int(result.grid.iloc[0]),
        "scored": list(names.unique()),
        "measures": list(result.filter(["dice", "auroc", "cpm"]).dropna(axis=1, how="all")),
    }
    if search_error is not None and len(search_error):
        ran["search_recall"] = float(search_error.recall.min())
        if "method" in search_error:
            ran["search_methods"] = sorted(set(search_error.method))
    return ran


def fitted_detector(folder: str | Path) -> FittedDetector:
    metadata = read_metadata(folder)
    settings = metadata["settings"]
    return FittedDetector(
        views=settings["views"],
        blocks=settings["blocks"],
        probe=settings["probe"],
        traits=metadata["traits"],
        side_px=settings["cut"]["side_px"],
        dice_by_features=metadata["dice_by_features"],
        head=head_summary(Path(folder, HEAD)),
        refiner=metadata["refiner"],
        fitted_on=metadata["fitted_on"],
        labelled=metadata["labelled"],
        threshold=metadata["threshold"],
        networks=NETWORKS in metadata["sha256"],
    )


def visit_series(patients: pd.DataFrame, manifests: str | Path) -> list[Row]:
    """The same for `forecast_patients.tsv`, from the folder of the patients' manifests."""
    return [
        {"patient": row.patient, "partition": row.partition, **one}
        for row in patients[patients.status == "ok"].drop_duplicates("key").itertuples()
        for one in _manifest_series(json.loads(Path(manifests, f"{row.key}.json").read_bytes()))
    ]


def _manifest_series(manifest: Row) -> list[Row]:
    if planted := manifest.get("planted"):
        return [
            {
                "visit": manifest["visits"][0]["name"],
                "series_uid": planted["series_uid"],
                "file": planted["file"],
            }
        ]
    return [
        {"visit": visit["name"], "series_uid": uid, "file": file}
        for visit in manifest["visits"]
        for uid, file in zip(
            visit["series_uids"], (visit["entry"]["image"], *visit["entry"]["masks"]), strict=False
        )
    ]


def _source_checksum(name: str, path: str | Path) -> str:
    """SHA-256 of the published or given file, or "untrained". Only 3DINO's is used as it comes."""
    if name == "3dino":
        return checksum(path)
    with safe_open(path, "np") as prepared:
        return prepared.metadata()["source_sha256"]
