"""Write the HTML report."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.report.page import report_page

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given = snakemake.input
    results = Path(snakemake.output[0]).parent
    series = read_table(results / "tables/series.tsv").series if given.overlays else []
    pictures = {
        "Alignment: each series' outline on its largest lesion slice": [
            results / f"overlays/{name}.png" for name in series if name
        ],
        "The detector's top candidates": [
            sheet for folder in given.candidates for sheet in Path(folder).glob("*.png")
        ],
        "Registration of each patient's visits": given.registrations,
    }
    page = report_page(given.tables, given.pages, given.figures, pictures, given.provenance)
    Path(snakemake.output[0]).write_text(page, encoding="utf-8")
