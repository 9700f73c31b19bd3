"""Write the probabilities of one series."""

from typing import TYPE_CHECKING

from lesionprobe.base.hardware import record_compute
from lesionprobe.base.jobs import job
from lesionprobe.detection.apply import detect_series
from lesionprobe.detection.fitted_detector import Detector

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    detector = Detector(snakemake.input.detector, **snakemake.params.compute)
    detect_series(detector, snakemake.input.held_out, snakemake.input.image, snakemake.output[0])
    record_compute(snakemake.output.compute, **snakemake.params.compute)
