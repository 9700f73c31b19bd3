"""The checked config, and the names that all stages share."""

import sys

from lesionprobe.backbones.catalog import NO_BACKBONE, common_grid, resolve_backbones
from lesionprobe.config import resolve_config
from lesionprobe.errors import InputError
from lesionprobe.fingerprint import code

try:
    config = resolve_config(config)
    BACKBONES = resolve_backbones(config["backbones"])
    GRID = common_grid(BACKBONES.values(), config["input"]["size"])
except InputError as error:
    sys.exit(f"lesionprobe: {error}")

ENV = "../envs/lesionprobe.yaml"
COHORT = {
    "summary": "results/tables/cohort.txt",
    "series": "results/tables/series.tsv",
    "slices": "results/tables/slices.tsv",
}
