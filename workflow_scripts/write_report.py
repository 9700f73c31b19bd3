"""Write the HTML report."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.places import EXPORTS, locate
from lesionprobe.files.paths import OVERLAY
from lesionprobe.files.tables import read_table
from lesionprobe.report.captions import alignment_title
from lesionprobe.report.page import report_page

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given = snakemake.input
    table = Path(given.tables[0]).with_name("series.tsv")
    cohort = read_table(table) if given.overlays else None
    series = [] if cohort is None else [name for name in cohort.series if name]
    folders = locate(EXPORTS, series if given.candidates else [], table).values()
    pictures = {} if cohort is None else {alignment_title(cohort): [*locate(OVERLAY, series, table).values()]}
    pictures |= {
        "The detector's top candidates": [sheet for folder in folders for sheet in folder.glob("*.png")],
        "Registration of each patient's visits": given.registrations,
    }
    report = Path(snakemake.output[0])
    explorer = Path(given.explorer[0]).relative_to(report.parent).as_posix() if given.explorer else ""
    page = report_page(given.tables, given.pages, given.figures, pictures, given.provenance, explorer)
    report.write_text(page, encoding="utf-8")
