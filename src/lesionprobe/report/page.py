"""One HTML file that holds a run's findings, figures, tables and pictures, with no script."""

import base64
import io
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import StrictUndefined, Template
from PIL import Image

from lesionprobe.base.cohort_label import (
    PLANTED_NOTE,
    SEMI_SYNTHETIC,
    SYNTHETIC,
    UNKNOWN_COLLECTION,
    collection_of,
)
from lesionprobe.claims.claims_page import claims_page
from lesionprobe.evaluation.gates.gate_page import gate_page
from lesionprobe.figures.outline_examples import chosen_examples
from lesionprobe.figures.summary_figure import plot_summary
from lesionprobe.files.markdown import Document, Table
from lesionprobe.files.tables import read_table, table_text
from lesionprobe.forecast.audit.report import PAGE_TABLES, forecast_page
from lesionprobe.report.answers import answers
from lesionprobe.report.captions import caption, place_of, title_of
from lesionprobe.report.findings import data_warnings, findings
from lesionprobe.report.left_out import left_out, notes_on_used
from lesionprobe.report.methods import methods_text
from lesionprobe.report.next_steps import next_steps
from lesionprobe.report.numbered_record import numbered_record, without_modules
from lesionprobe.report.numbered_tables import numbered_tables
from lesionprobe.report.numbering import key_name, patient_numbers, report_key, series_names
from lesionprobe.report.phrases import Tables, counted, estimate, listed, only_pictures, used_images
from lesionprobe.report.provenance_record import Record
from lesionprobe.scoring.scorer_names import ATTENTION, MIRRORED_SUFFIX, plain_name

# These keep the report of a thousand scans small enough to send.
MOST_PICTURES = 24
MOST_TABLE_BYTES = 1_000_000
_IMAGES = {"CT": "CT", "MR": "MRI", "US": "ultrasound", "PT": "PET"}
_TOPICS = {"curves": "Encoders", "candidate_series": "outlines", "contrasts": "a forecast"}


def report_page(
    tables: Sequence[str | Path],
    figures: Sequence[str | Path],
    pictures: Mapping[str, Mapping[str, str | Path]],
    provenance: Sequence[str | Path],
    explorer: str = "",
    identify: bool = False,
    title: str | None = None,
    examples: str | Path | None = None,
) -> str:
    """`figures` are PNG. `pictures` are PNG too, by their gallery's heading and by series.

    `explorer` is the address of the study's explorer, relative to the report, if it has one, and `examples`
    the folder of its example outlines. Unless `identify`, patients and files go by the numbers of
    `report_key`.
    """
    plain = {Path(path).stem: read_table(path) for path in tables}
    read, key = _as_reported(plain, identify)
    names = series_names(key, identify)
    records: list[Record] = [json.loads(Path(path).read_bytes()) for path in provenance]
    studies = [_study(record, key, identify) for record in records]
    anatomies = dict.fromkeys(one["anatomy"]["why"] for one in studies if "anatomy" in one)
    texts = {f"{name}.tsv": table_text(read[name]).encode() for name in sorted(read)}
    collection = collection_of(
        patient
        for name in ("series", "forecast_patients")
        if name in plain
        for patient in plain[name].patient
        if patient
    )
    shown = sorted(map(Path, figures), key=lambda path: place_of(path.stem))
    template = (files(__package__) / "page.html").read_text(encoding="utf-8")
    return Template(template, autoescape=True, undefined=StrictUndefined, trim_blocks=True).render(
        title=title or _title(plain),
        synthetic=SYNTHETIC in collection,
        planted=PLANTED_NOTE if any(SEMI_SYNTHETIC in record["collection"] for record in records) else "",
        key="" if identify else key_name(key),
        warnings=data_warnings(read),
        answers=answers(read),
        summary=_summary_figure(read),
        examples=_examples(plain["measurements"], Path(examples), names) if examples else {},
        next_steps=list(next_steps(read, bool(explorer))),
        findings=findings(read, anatomies),
        explorer=explorer,
        figures=[
            (path.stem, _uri(path, "image/png"), title_of(path.stem), caption(path.stem, read))
            for path in shown
            if not (path.stem.startswith("fig13") and read["label_curve"].empty)
        ],
        documents=[
            *(
                Document(name, [Table(list(own.columns), own.fillna("–").to_numpy().tolist())])
                for name, own in _summaries(read)
            ),
            *_documents(plain, Path(tables[0]).parent),
        ],
        downloads={
            name: len(text) <= MOST_TABLE_BYTES and _uri(text, "text/tab-separated-values")
            for name, text in texts.items()
        },
        galleries=[_gallery(heading, paths, names) for heading, paths in pictures.items() if paths],
        left_out=left_out(read),
        notes=notes_on_used(read),
        studies=studies,
    )


def reported_tables(paths: Sequence[str | Path], identify: bool) -> tuple[Tables, pd.DataFrame]:
    """The tables by name, as the report holds them, and their `report_key`."""
    return _as_reported({Path(path).stem: read_table(path) for path in paths}, identify)


def _as_reported(tables: Tables, identify: bool) -> tuple[Tables, pd.DataFrame]:
    key = report_key(tables.get("series"), tables.get("forecast_patients"))
    return tables if identify else numbered_tables(tables, key), key


def _title(tables: Tables) -> str:
    """Such as "Outlines, from the CT of 13 patients (LIDC-IDRI)". The folder's name may be private."""
    topics = listed([topic for name, topic in _TOPICS.items() if name in tables] or ["a cohort"]).capitalize()
    if "series" in tables:
        used = used_images(tables["series"])
        kinds = sorted(
            {_IMAGES.get(name, "pictures" if only_pictures(used) else "scans") for name in used.modality}
        )
    else:
        used, kinds = tables["forecast_patients"].query("status == 'ok'"), ["visits"]
    collection = collection_of(used.patient)
    known = f" ({collection})" * (UNKNOWN_COLLECTION not in collection and bool(collection))
    patients = counted(used.patient.nunique(), "patient")
    return f"{topics}, from the {listed(kinds or ['images'])} of {patients}{known}"


def _study(record: Record, key: pd.DataFrame, identify: bool) -> dict[str, Any]:
    """The methods know a public collection by its ids, so they are written before those are numbered."""
    methods = methods_text(record if identify else without_modules(record))
    shown = dict(record)
    if not identify:
        shown = numbered_record(record, patient_numbers(key, record["study"].startswith("forecast")))
    return shown | {"methods": methods, "uri": _uri(json.dumps(shown, indent=1).encode(), "application/json")}


def _documents(tables: Tables, folder: Path) -> Iterator[Document]:
    """They sum up many patients, and name none."""
    for end in (end for end in ("_test", "") if f"contrasts{end}" in tables):
        others = (read_table(folder / f"forecast_{name}{end}.tsv") for name in PAGE_TABLES)
        yield forecast_page(tables[f"contrasts{end}"], *others)
    if "variants" in tables:
        yield gate_page(tables["gate1"], tables["dice"], tables["variants"])
    if len(tables["claims"]):
        yield claims_page(tables["claims"], tables.get("cross_objective"))


def _summary_figure(tables: Tables) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return _uri(path, "image/png") if plot_summary(tables, [path := Path(folder, "summary.png")]) else ""


def _examples(
    measurements: pd.DataFrame, folder: Path, names: Mapping[str, str]
) -> dict[str, list[dict[str, Any]]]:
    """By kind, each one's picture and name, and its Dice or else None."""
    return {
        str(kind): [
            {
                "uri": _jpeg(folder / f"{row.series}.png")[0],
                "name": names[row.series],
                "dice": row.dice if pd.notna(row.size_error) else None,
            }
            for row in rows.itertuples()
        ]
        for kind, rows in chosen_examples(measurements).groupby("kind", sort=False)
    }


def _uri(source: Path | bytes, mime: str) -> str:
    content = source.read_bytes() if isinstance(source, Path) else source
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"


def _jpeg(path: str | Path) -> tuple[str, bool]:
    """Its address, and whether it is wide."""
    with Image.open(path) as picture:
        picture.thumbnail((1400, 1400))
        # Outlines are one coloured pixel wide, which chroma subsampling would wash out.
        picture.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    return _uri(jpeg.getvalue(), "image/jpeg"), picture.width > 700


def _gallery(title: str, paths: Mapping[str, str | Path], names: Mapping[str, str]) -> dict[str, Any]:
    """Evenly spread over a large cohort, in the order of `names`. Both are by series."""
    chosen = [one for one in names if one in paths][:: -(-len(paths) // MOST_PICTURES)]
    return {
        "title": title,
        "shown": [(names[one], *_jpeg(paths[one])) for one in chosen],
        "count": len(paths),
    }


def _summaries(tables: Tables) -> Iterator[tuple[str, pd.DataFrame]]:
    if "depth" in tables and tables["depth"].auroc.notna().any():
        depth = tables["depth"].assign(cell=[estimate(row, "auroc") for _, row in tables["depth"].iterrows()])
        for (backbone, split), rows in depth.groupby(["backbone", "split"], sort=False):
            if rows.block.any():
                rows = rows[(rows.scorer != ATTENTION) & ~rows.scorer.str.endswith(MIRRORED_SUFFIX)]
                wide = rows.pivot_table("cell", ["scorer", "block"], "region", "first", sort=False)
                title = f"AUROC by block: {backbone}, {split}"
            else:
                wide = rows.pivot_table("cell", "scorer", "region", "first", sort=False)
                title = f"AUROC without a model: {split}"
            yield title, wide.rename_axis(columns=None).reset_index()
    if "detection" in tables and tables["detection"].auroc.notna().any():
        yield (
            "The detector and its controls",
            pd.DataFrame(
                {
                    "detector": plain_name(row.detector),
                    "region": row.region,
                    **({"Dice": estimate(row, "dice")} if "dice" in row else {}),
                    "AUROC": estimate(row, "auroc"),
                    "average precision": estimate(row, "average_precision"),
                    "CPM": estimate(row, "cpm"),
                }
                for _, row in tables["detection"].iterrows()
            ),
        )
