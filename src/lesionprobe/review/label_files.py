"""Put a decision into `labels/`, whole or not at all. What it replaces is saved under `kept/`.

Its files are first written to a hidden folder, which one rename marks as ready. If the server is killed while
it moves them from there, the next one finishes that.
"""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.detection.exports.outline_export import write_outline
from lesionprobe.files.paths import LABELS
from lesionprobe.ingest.finding.label_records import label_digest, record_path
from lesionprobe.ingest.finding.labels import label_manifest
from lesionprobe.ingest.manifests import MaskManifest
from lesionprobe.project.kept_edits import KEPT
from lesionprobe.review.cohort import Cohort

_WRITING, _READY = Path(LABELS, ".writing"), Path(LABELS, ".ready")


class Replaced(NamedTuple):
    """A series' earlier `label`, if it had one, and the `folder` that has a copy of its files."""

    label: MaskManifest | None
    folder: Path | None


def label_files(label: MaskManifest | None) -> list[Path]:
    """Without its record, and from the study's folder."""
    if not label:
        return []
    (entry,) = label["segs"]
    return [
        Path(file[0])
        for file in (*entry.get("slices", [entry["file"]]), *entry.get("companions", []))
        if file
    ]


def save_label(cohort: Cohort, series: str, outline: np.ndarray, record: dict[str, Any]) -> Replaced:
    """The bool `outline` (slices, rows, columns) in the image's own form, and its `record`.

    Raises InputError if a run would refuse the file, or would read anything else from it.
    """
    shutil.rmtree(_WRITING, ignore_errors=True)
    try:
        (made := _WRITING / "made").mkdir(parents=True)
        written, _ = write_outline(cohort.image(series), outline, cohort.anatomy.traits, made)
        paths, stacked = (
            [LABELS / cohort.names.label_path(series, path) for path in written.values()],
            len(written) > 1,
        )
        files = [_WRITING / path for path in paths]
        for name, file in zip(written, files, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            (made / name).rename(file)
        if not np.array_equal(
            cohort.read_back(series, label_manifest(_WRITING, paths, stacked)).lesion_voxels(), outline
        ):
            raise InputError(f"{paths[0]} would not be read back as it is shown")
        text = json.dumps({"format_version": 1, **record, "label": label_digest(files)})
        record_path(files).write_text(text, encoding="utf-8")
        replaced = _install(cohort.label(series))
    finally:
        shutil.rmtree(_WRITING, ignore_errors=True)
    cohort.relabel(series, label_manifest(Path(), paths, stacked))
    return replaced


def restore_label(cohort: Cohort, series: str, earlier: Replaced) -> None:
    """Undo the `save_label` that returned `earlier`."""
    try:
        (_WRITING / LABELS).mkdir(parents=True)
        if earlier.folder:
            shutil.copytree(earlier.folder, _WRITING, dirs_exist_ok=True)
        _install(cohort.label(series))
    finally:
        shutil.rmtree(_WRITING, ignore_errors=True)
    cohort.relabel(series, earlier.label)


def finish_moving() -> None:
    """Of a decision that was ready."""
    for file in _files(_READY):
        file.replace(LABELS / file.relative_to(_READY).as_posix())
    shutil.rmtree(_READY, ignore_errors=True)


def _install(label: MaskManifest | None) -> Replaced:
    """All that needs room on the disk comes before the rename."""
    finish_moving()
    new, old = [file.relative_to(_WRITING) for file in _files(_WRITING / LABELS)], label_files(label)
    old += [record_path(old)] if old else []
    folder = Path(KEPT, time.strftime("%Y-%m-%d_%H-%M-%S"))
    while folder.exists():
        folder = folder.with_name(f"{folder.name}+")
    for path in filter(Path.exists, {*old, *new}):  # Somebody may have put a file there since the start.
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path)
    for path in new:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path in (*_files(_WRITING / LABELS), *_files(folder)):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    (_WRITING / LABELS).rename(_READY)
    for path in set(old) - set(new):
        path.unlink(missing_ok=True)
    finish_moving()
    return Replaced(label, folder if folder.exists() else None)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
