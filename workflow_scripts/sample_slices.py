"""Write the lists of slices, and the index of shards."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.evaluation.plan import plan_slices, write_plan
from lesionprobe.jobs import job
from lesionprobe.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plan = plan_slices(read_table(snakemake.input.slices), snakemake.params.settings, snakemake.params.seeds)
    series = read_table(snakemake.input.series).query("checksum != ''")
    index = Path(snakemake.output[0])
    write_table(write_plan(plan, dict(zip(series.series, series.checksum, strict=True)), index.parent), index)
