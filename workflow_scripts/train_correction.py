"""Write the trained correction."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.hardware import record_compute
from lesionprobe.base.jobs import job
from lesionprobe.forecast.folds import training_set
from lesionprobe.forecast.model.training import TrainingSettings, save_correction, train_correction
from lesionprobe.forecast.stores import open_cohort, open_held_out

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params = snakemake.params
    code = Path(snakemake.input.code).read_text(encoding="utf-8")  # Other code must not resume this one's.
    checkpoint = Path(snakemake.output[0]).with_name(f"checkpoint-{code}.safetensors")
    train = training_set(open_cohort(snakemake.input.train), **params.fold, seed=params.seed)
    baselines = open_held_out(snakemake.input.baseline)
    model = train_correction(
        train, baselines, TrainingSettings(**params.settings), params.seed, checkpoint, params.device
    )
    save_correction(model, snakemake.output[0])
    checkpoint.unlink()
    record_compute(snakemake.output.compute, params.device)
