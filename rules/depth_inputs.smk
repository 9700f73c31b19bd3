# What the rules of the depth study read.

import csv
from dataclasses import asdict

DEPTH = config["depth"]
SEEDS = config["seeds"]
SOURCES = [*BACKBONES, NO_BACKBONE]

# For each table that `gather_table` joins, the sources that contribute a part.
TABLE_SOURCES = {"auroc": SOURCES, "depth": SOURCES}


def shard_members():
    """Pairs of a shard and a series with slices in it."""
    with open(checkpoints.sample_slices.get().output[0], encoding="utf-8") as file:
        return [(row["shard"], row["series"]) for row in csv.DictReader(file, delimiter="\t")]


def sample(name):
    """A list of slices. The checkpoint leaves an unchanged list alone, so nothing is redone for it."""

    def path(wildcards):
        checkpoints.sample_slices.get()
        return f"results/samples/{name.format(**wildcards)}.tsv"

    return path


def series_stores(kind):
    """The image or mask stores of the job's shard, or of all shards."""

    def paths(wildcards):
        series = {series for shard, series in shard_members() if wildcards.get("shard", shard) == shard}
        return [f"results/stores/{name}/{kind}.zarr" for name in sorted(series)]

    return paths


def embeddings(source, blind=False):
    """A source's shards. Those of a `blind` job or a selector's hold only the pool, which no mask has shaped."""

    def paths(wildcards):
        pool_only = blind or wildcards.get("purpose") == "selector"
        shards = {shard for shard, _ in shard_members() if shard.startswith("pool") or not pool_only}
        return [f"results/embeddings/{source.format(**wildcards)}/{shard}.zarr" for shard in sorted(shards)]

    return paths


def seed_scores(source, purpose="evaluation"):
    return [f"results/scores/{source}/{{split}}-{seed}.{purpose}.zarr" for seed in SEEDS]


def table_parts(wildcards):
    sources = TABLE_SOURCES[wildcards.table]
    return expand(
        "results/parts/{source}/{split}/{table}.tsv",
        source=sources,
        split=DEPTH["splits"],
        table=wildcards.table,
    )


def backbone_of(wildcards):
    return asdict(BACKBONES[wildcards.backbone])


def local_weights(wildcards):
    return BACKBONES[wildcards.backbone].weights or []


def scaling_of(wildcards):
    """A backbone that was trained on a window of its own keeps it."""
    own = BACKBONES[wildcards.backbone].window if "backbone" in wildcards.keys() else None
    return {"method": config["input"]["scaling"], "window": own or config["input"]["window"]}


# What any job needs to judge scores.
TRUTH = {"patch_masks": "results/patch_masks.zarr", "plain": embeddings(NO_BACKBONE)}
