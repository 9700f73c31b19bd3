"""Write the HTML report, and what Snakemake's own report adds to it."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.files.written import recorded
from lesionprobe.report.bundle import write_bundle
from lesionprobe.report.captions import alignment_title
from lesionprobe.report.held_back import current_test
from lesionprobe.report.page import report_page

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    given = snakemake.input
    pictures = {}
    for folder in map(Path, given.overlays):
        cohort = read_table(Path(given.tables[0]).with_name("series.tsv"))
        read = cohort.series[cohort.status == "ok"]
        pictures[alignment_title(cohort)] = {name: folder / f"{name}.png" for name in read if name}
    for folder in map(Path, given.candidates):
        sheets = folder.glob("*/candidates.png")
        pictures["The detector's top candidates"] = {path.parent.name: path for path in sheets}
    for folder in map(Path, given.registrations):
        pictures["Registration of each patient's visits"] = {path.stem: path for path in folder.glob("*.png")}
    report, params = Path(snakemake.output.page), snakemake.params
    explorer = Path(given.explorer[0]).relative_to(report.parent).as_posix() if given.explorer else ""
    examples = given.examples[0] if given.examples else None
    test = current_test(report.parent, given.provenance)
    tables, figures, provenance = (
        [*test.get(name, []), *given[name]] for name in ("tables", "figures", "provenance")
    )
    page = report_page(
        tables, figures, pictures, provenance, explorer, params.identify, params.title, examples
    )
    report.write_text(page, encoding="utf-8")
    write_bundle(Path(snakemake.output.bundle, params.form), given.tables, given.for_print, params.identify)
