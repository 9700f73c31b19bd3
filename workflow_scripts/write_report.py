"""Write the HTML report."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.places import EXPORTS, locate
from lesionprobe.files.paths import OVERLAY
from lesionprobe.files.tables import read_table
from lesionprobe.report.page import report_page

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given = snakemake.input
    table = Path(given.tables[0]).with_name("series.tsv")
    series = [name for name in read_table(table).series if name] if given.overlays else []
    folders = locate(EXPORTS, series if given.candidates else [], table).values()
    pictures = {
        "Alignment: each series' outline on its largest lesion slice": list(
            locate(OVERLAY, series, table).values()
        ),
        "The detector's top candidates": [sheet for folder in folders for sheet in folder.glob("*.png")],
        "Registration of each patient's visits": given.registrations,
    }
    page = report_page(given.tables, given.pages, given.figures, pictures, given.provenance)
    Path(snakemake.output[0]).write_text(page, encoding="utf-8")
