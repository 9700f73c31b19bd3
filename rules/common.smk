# The checked config, and the names that all stages share.

import re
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


wildcard_constraints:
    backbone="|".join(map(re.escape, BACKBONES)),
    source="|".join(map(re.escape, [*BACKBONES, NO_BACKBONE])),
    shard=r"(pool|extra)\d+",
    split="crossfit|holdout",
    seed=r"\d+",
    purpose="evaluation|selector",


def tables(*names):
    return [f"results/tables/{name}.tsv" for name in names]


def figure(name):
    return multiext(f"results/figures/{name}", ".png", ".pdf")


def pick(section, *keys):
    """Only the settings that a rule reads, so that the others do not rerun it."""
    return {key: config[section][key] for key in keys}
