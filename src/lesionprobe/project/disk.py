"""The disk that a run needs, estimated from its config and the size of its cohort before any work is done."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from lesionprobe.encoders.catalog import (
    Backbone,
    common_grid,
    resolve_backbones,
)
from lesionprobe.encoders.shapes import blocks_and_width
from lesionprobe.files.listing import File, list_files
from lesionprobe.files.paths import RESULTS
from lesionprobe.ingest.finding.cohort_entries import Entry, entry_files
from lesionprobe.ingest.finding.cohort_files import match_files
from lesionprobe.ingest.finding.cohort_sheet import read_entries
from lesionprobe.ingest.visits.visit_sheet import read_patients
from lesionprobe.project.config import detector_backbones

Config = Mapping[str, Any]

GB = 1e9
_SLICE_BYTES = 2 * 512**2
_OVERLAY_BYTES = 2 * 200_000  # in its batch, and in `overlays`
_STORED_SHARE = 0.5  # of a CT slice's bytes, once compressed
_DETECTION_SLICE_BYTES = 450_000  # its features, probabilities and exports
_VISIT_BYTES = 80e6  # of one I-SPY2 patient's DICOM
_VOLUME_SLICES = 100


class Scans(NamedTuple):
    """A cohort's slices, the bytes of their pixels and of any files that the run fetches, and its series."""

    slices: int
    pixel_bytes: float
    fetched_bytes: float = 0
    series: int = 0

    @classmethod
    def of_files(cls, files: Iterable[File]) -> Self:
        """No header is read, so a large file counts as the CT slices that would fill it."""
        sizes = [file.size * (2 if file.path.endswith((".gz", ".nrrd")) else 1) for file in files]
        return cls(sum(max(size // _SLICE_BYTES, 1) for size in sizes), sum(sizes))

    @classmethod
    def of_entries(cls, entries: Sequence[Entry], folder: Path) -> Self:
        parts = (part for entry in entries for part in entry.channels.values() or [entry])
        files = (file for part in parts for file in entry_files(part, folder, part.image))
        return cls.of_files(files)._replace(series=len(entries))

    @classmethod
    def of_cohort(cls, cohort: Config) -> Self:
        """For any source but the archive, whose index knows."""
        if cohort["source"] == "folder":
            return cls.of_files(list_files(cohort["path"]))
        if cohort["source"] == "sheet":
            return cls.of_entries(read_entries(cohort["path"]), Path(cohort["path"]).parent)
        if cohort["source"] == "files":
            found = match_files(
                cohort["path"], cohort["images"], cohort.get("masks"), cohort["ignore"], cohort.get("channel")
            )
            return cls.of_entries(found.entries, Path(cohort["path"]))
        slices = cohort["phantom"]["patients"] * cohort["phantom"]["slices"]
        size = 2 * slices * cohort["phantom"]["size"] ** 2
        return cls(slices, size, size, cohort["phantom"]["patients"])


def scan_bytes(scans: Scans) -> float:
    return scans.fetched_bytes + _STORED_SHARE * scans.pixel_bytes + _OVERLAY_BYTES * scans.series


def depth_bytes(config: Config, scans: Scans) -> dict[str, float]:
    """As if the cohort had all the lesion slices that the config allows."""
    depth, backbones = config["depth"], resolve_backbones(config["backbones"]).values()
    patches = common_grid(backbones, config["input"]["size"], config["input"]["grid"]) ** 2
    evaluated = min(2 * depth["lesion_slices"], scans.slices)
    embedded = min(
        depth["pool_slices"] + evaluated * len(depth["splits"]) * depth["beyond_pool"], scans.slices
    )
    changed = sum(min(depth[f"{name}_slices"], embedded) for name in ("probe", "implant", "sweep"))
    shapes = [blocks_and_width(backbone) for backbone in backbones]
    tokens = [(embedded + changed) * patches * blocks * (2 * width + 4) for blocks, width in shapes]
    # The scorers, attention and both probes at each block in float32, in zarr and again in Parquet.
    kinds = len(depth["scorers"]) + 3
    maps = len(config["seeds"]) * len(depth["splits"]) * sum(kinds * blocks for blocks, _ in shapes)
    return {
        "embeddings": sum(tokens) if config["compute"]["keep_embeddings"] else max(tokens),
        "scores and controls": patches * (9 * evaluated * maps + 530 * embedded),
        "weights": sum(map(_weight_bytes, backbones)),
    }


def detect_bytes(config: Config, scans: Scans) -> float:
    backbone = next(iter(detector_backbones(config).values()))
    return _DETECTION_SLICE_BYTES * scans.slices + 3 * _weight_bytes(backbone)  # Both stages hold a copy.


def count_patients(forecast: Config, scans: Scans | None = None) -> int:
    """For any source but the archive. Planted courses count as patients, and are guessed from the `scans`."""
    cohort = forecast["cohort"]
    if cohort["source"] == "sheet":
        return len(read_patients(cohort["path"], forecast["visits"], cohort["columns"]))
    if cohort["source"] == "folder":
        return round(sum(file.size for file in list_files(cohort["path"])) / _VISIT_BYTES)
    if cohort["source"] == "planted" and scans:
        return max(scans.slices // _VOLUME_SLICES, 1) * cohort["planted"]["courses"]
    return cohort["phantom"]["patients"]


def forecast_bytes(forecast: Config, patients: int) -> float:
    """Three crops a patient, and four latents: three visits and the baseline's forecast."""
    return patients * (3 * 4 * forecast["crop"]["crop_voxels"] ** 3 + 4 * 2 * 1536 * 7**3)


def describe_disk(parts: Mapping[str, float], results: str | Path = RESULTS) -> str:
    folder = Path(results) if Path(results).exists() else Path()
    listed = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items())
    return (
        f"Disk: the finished run takes up to about {sum(parts.values()) / GB:.1f} GB ({listed}). "
        f"{shutil.disk_usage(folder).free / GB:.0f} GB are free."
    )


def _weight_bytes(backbone: Backbone) -> float:
    blocks, width = blocks_and_width(backbone)
    return 4 * 12 * blocks * width**2
