"""Choose series from the index that idc-index ships. This needs no network."""

import html
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.files.patient_ids import check_exclude

_COLUMNS = {
    "PatientID": "patient",
    "StudyInstanceUID": "study_uid",
    "StudyDescription": "study",
    "SeriesInstanceUID": "series_uid",
    "SeriesDescription": "description",
    "Modality": "modality",
    "analysis_result_id": "analysis",
    "crdc_series_uuid": "uuid",
    "instanceCount": "files",
    "series_size_MB": "megabytes",
    "source_DOI": "doi",
}


def collection_series(collection: str) -> pd.DataFrame:
    """Every series of a collection, whose name may be spelled as TCIA does: LIDC-IDRI or lidc_idri."""
    name = _describe(collection)["collection_id"]
    table = pd.read_parquet(_index("idc"), columns=list(_COLUMNS), filters=[("collection_id", "==", name)])
    return table.rename(columns=_COLUMNS).fillna({"analysis": "", "description": "", "study": ""})


def select_series(settings: Mapping[str, Any], exclude: Collection[str] = ()) -> pd.DataFrame:
    """Image series and their SEGs, by the config's `idc` section.

    `download` names the job that fetches each. A number of patients is drawn among those with masks, and
    `healthy` more among the others.
    """
    series = collection_series(settings["collection"])
    images = series[series.modality == settings["modality"]]
    images = images[images.description.str.contains(settings["description"], case=False, regex=False)]
    if images.empty:
        raise InputError(
            f"config: cohort.idc: {settings['collection']} has no {settings['modality']} series with "
            f"{settings['description']!r} in its description. It has "
            f"{', '.join(sorted(set(series.modality)))}."
        )
    segs = series[series.modality == "SEG"]
    offered = sorted(set(segs.analysis.replace("", "own")))
    if settings["masks"] not in (*offered, "none"):
        raise InputError(
            f"config: cohort.idc.masks: {settings['collection']} has no SEGs from {settings['masks']!r}. "
            f"Choose from {', '.join([*offered, 'none'])}."
        )
    segs = segs[segs.analysis.replace("", "own") == settings["masks"]]
    available, healthy = images.patient, []
    check_exclude(exclude, series.patient)
    if isinstance(settings["patients"], int) and settings["masks"] != "none":
        available = available[images.study_uid.isin(segs.study_uid)]
        everyone, with_masks = (len(set(ids) - set(exclude)) for ids in (images.patient, available))
        if settings["patients"] > with_masks:
            raise InputError(
                f"config: idc.patients is {settings['patients']}, but {settings['collection']} has only "
                f"{everyone}, and {with_masks} of them have masks."
            )
        healthy = shuffled(set(images.patient) - set(available) - set(exclude), settings["seed"])
    wanted = settings.get("healthy", 0)
    if isinstance(settings["patients"], int) and wanted > len(healthy):
        raise InputError(
            f"config: idc.healthy is {wanted}, but {len(healthy)} patients are known to have no mask."
        )
    chosen = [*choose_patients(available, settings, exclude), *healthy[:wanted]]
    return with_segs(images[images.patient.isin(chosen)], segs)


def select_visits(
    settings: Mapping[str, Any], visits: Collection[str], exclude: Collection[str] = ()
) -> pd.DataFrame:
    """I-SPY2's SER series and masks at `visits`, of patients who have all four, as in the paper."""
    series = collection_series("ispy2")
    series = series.assign(visit=series.study.str.rpartition("_")[2])
    images, masks = (series[series.description.str.endswith(ending)] for ending in (": SER", "Analysis Mask"))
    images = images[images.study_uid.isin(masks.study_uid)]
    complete = images[images.groupby("patient").visit.transform("nunique") == 4]
    chosen = choose_patients(complete.patient, {**settings, "collection": "ispy2"}, exclude)
    return with_segs(complete[complete.patient.isin(chosen) & complete.visit.isin(visits)], masks)


def choose_patients(available: pd.Series, settings: Mapping[str, Any], exclude: Collection[str]) -> list[str]:
    """All, those listed, or a seeded number. A larger number keeps the patients of a smaller one."""
    wanted, everyone = settings["patients"], set(available)
    if isinstance(wanted, list) and (unknown := sorted(set(wanted) - everyone)):
        raise InputError(
            f"config: idc.patients: {', '.join(unknown)} has no such series in {settings['collection']}, "
            f"whose ids look like {min(everyone)}."
        )
    allowed = (set(wanted) if isinstance(wanted, list) else everyone) - set(exclude)
    order = shuffled(allowed, settings["seed"])
    if isinstance(wanted, int) and wanted > len(order):
        raise InputError(
            f"config: idc.patients is {wanted}, but {settings['collection']} has only {len(order)}."
        )
    return order[:wanted] if isinstance(wanted, int) else order


def with_segs(images: pd.DataFrame, segs: pd.DataFrame) -> pd.DataFrame:
    """A SEG is fetched with the first image series of its study. Ingest pairs it by its own references."""
    images = images.sort_values(["patient", "uuid"])
    first = images.groupby("study_uid").uuid.first()
    segs = segs[segs.study_uid.isin(first.index)].sort_values("uuid")
    return pd.concat([images.assign(download=images.uuid), segs.assign(download=segs.study_uid.map(first))])


def size_of(selection: pd.DataFrame) -> str:
    images = (selection.modality != "SEG").sum()
    return (
        f"{selection.patient.nunique()} patients, {images} image series and {len(selection) - images} SEGs: "
        f"{selection.files.sum()} files, {selection.megabytes.sum() / 1000:.1f} GB"
    )


def terms_of_use(collection: str, dois: Collection[str]) -> str:
    """The licence and citation of each source of a selection, as the index gives them."""
    sources = {source["source_doi"].lower(): source for source in _describe(collection)["sources"]}
    parts = []
    for doi in sorted(dois):
        source, licence = sources[doi.lower()], sources[doi.lower()]["license"]
        citation = " ".join(html.unescape(re.sub("</?i>", "", source["citation"])).split())
        parts.append(
            f"{source['source_title']}\nLicence: {licence['license_short_name']}, "
            f"{licence['license_url']}\nCite: {citation}\n"
        )
    return "\n".join(parts)


def _describe(collection: str) -> pd.Series:
    table = pd.read_parquet(_index("collections")).set_index("collection_id", drop=False)
    name = re.sub(r"[\s-]", "_", collection.strip().lower())
    if name not in table.index:
        close = ", ".join(get_close_matches(name, table.index)) or "none"
        raise InputError(f"config: the archive has no collection {collection!r}. Similar names: {close}.")
    return table.loc[name]


def _index(name: str) -> Path:
    try:
        import idc_index_data
    except ImportError as error:
        raise InputError("The archive needs the package idc-index: pip install idc-index") from error
    return Path(str(idc_index_data.INDEX_METADATA[f"{name}_index"]["parquet_filepath"]))
