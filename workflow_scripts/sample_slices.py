"""Write the lists of slices, and the index of shards."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.plan import plan_slices, write_plan
from lesionprobe.evaluation.strata import check_strata
from lesionprobe.files.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    series = read_table(snakemake.input.series).query("checksum != ''")
    check_strata(snakemake.params.strata, series)  # A mistake shows before anything is embedded.
    sides = series.dropna(subset="split").set_index("patient").split.to_dict()
    plan = plan_slices(
        read_table(snakemake.input.slices), snakemake.params.settings, snakemake.params.seeds, sides
    )
    index = Path(snakemake.output[0])
    write_table(write_plan(plan, series.set_index("series").image_checksum.to_dict(), index.parent), index)
