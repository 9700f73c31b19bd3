# What the rules of the depth study read.

import csv
from dataclasses import asdict
from functools import lru_cache

DEPTH = config["depth"]
SEEDS = config["seeds"]
SEARCH = {"method": DEPTH["search"], "device": config["compute"]["device"]}
SOURCES = [*BACKBONES, NO_BACKBONE]


def part_folders(sources, splits):
    return [PARTS / f"{source}/{split}" for source in sources for split in splits]


# For each table that `gather_table` joins, the folders of its parts.
TABLE_PARTS = {
    **dict.fromkeys(
        ["auroc", "depth", "patients", "subgroups", "search_error"], part_folders(SOURCES, DEPTH["splits"])
    ),
    **dict.fromkeys(
        ["selector_values", "selection", "selectors", "gate1", "dice", "roc", "cross_objective"],
        part_folders(BACKBONES, DEPTH["splits"]),
    ),
    **dict.fromkeys(["variants", "cause"], part_folders(BACKBONES, DEPTH["splits"][:1])),
    "findings": part_folders(SOURCES, DEPTH["splits"][:1]),
    "mechanism": [PARTS / f"{source}" for source in SOURCES],
}
LOCALIZE = [
    *tables("auroc", "depth", "patients", "subgroups", "selector_values", "selection", "selectors"),
    *expand(
        RESULTS / "patches/{source}/{split}-{seed}.parquet", source=SOURCES, split=DEPTH["splits"], seed=SEEDS
    ),
    REPORTS / "gate1.md",
    *(tables("search_error") if DEPTH["search"] == "approximate" else []),
]
DEPTH_FIGURES = [
    *("fig1_layer_ablation", "fig2_gate1_roc", "fig3_selectors", "fig4_mechanism"),
    *(f"fig5_heat_maps_{backbone}" for backbone in BACKBONES),
    *("fig6_cross_objective", "fig7_cause"),
]


@lru_cache(maxsize=1)
def read_members(text):
    return [(row["shard"], row["series"]) for row in csv.DictReader(text.splitlines(), delimiter="\t")]


def shard_members():
    """Pairs of a shard and a series with slices in it."""
    return read_members(Path(checkpoints.sample_slices.get().output[0]).read_text(encoding="utf-8"))


def sample(name):
    """A list of slices. The checkpoint leaves an unchanged list alone, so nothing is redone for it."""

    def path(wildcards):
        checkpoints.sample_slices.get()
        return SAMPLES / f"{name.format(**wildcards)}.tsv"

    return path


def evaluation_samples(wildcards):
    return [sample(f"{{split}}-{seed}.evaluation")(wildcards) for seed in SEEDS]


def series_stores(kind, of=None):
    """The image or mask stores of one shard, or of all."""

    def paths(wildcards):
        series = {series for shard, series in shard_members() if not of or shard == of.format(**wildcards)}
        return [STORES / f"{name}/{kind}.zarr" for name in sorted(series)]

    return paths


def embeddings(source, blind=False):
    """A source's shards. Those of a `blind` job or a selector's hold only the pool, which no mask has shaped."""

    def paths(wildcards):
        pool_only = blind or wildcards.get("purpose") == "selector"
        kinds = ("pool",) if pool_only else ("pool", "extra")
        shards = {shard for shard, _ in shard_members() if shard.startswith(kinds)}
        return [EMBEDDINGS / f"{source.format(**wildcards)}/{shard}.zarr" for shard in sorted(shards)]

    return paths


def seed_scores(source, purpose="evaluation"):
    return [SCORES / f"{source}/{{split}}-{seed}.{purpose}.zarr" for seed in SEEDS]


def all_scores(wildcards):
    """Those of `seed_scores`, and after them a backbone's implant scores."""
    source = wildcards.get("source") or wildcards.backbone
    kinds = ["evaluation"] if source == NO_BACKBONE else ["evaluation", "implant"]
    return [path.format(**wildcards) for kind in kinds for path in seed_scores(source, kind)]


def searched_scores(wildcards):
    purposes = ["evaluation"] if wildcards.source == NO_BACKBONE else ["evaluation", "selector"]
    return {one: [path.format(**wildcards) for path in seed_scores("{source}", one)] for one in purposes}


def table_parts(wildcards):
    return [f"{folder}/{wildcards.table}.tsv" for folder in TABLE_PARTS[wildcards.table]]


def finding_tables(wildcards):
    if wildcards.source == NO_BACKBONE:
        return {}
    folder = PARTS / f"{wildcards.source}"
    by_split = {name: f"{folder}/{wildcards.split}/{name}.tsv" for name in ("selectors", "cross_objective")}
    return {**by_split, "mechanism": f"{folder}/mechanism.tsv"}


def mirrored_embeddings(wildcards):
    return [] if wildcards.source == NO_BACKBONE else [EMBEDDINGS / f"{wildcards.source}/mirrored.zarr"]


def backbone_of(wildcards):
    return asdict(BACKBONES[wildcards.backbone])


def local_weights(wildcards):
    return MODELS[wildcards.model].weights or []


# What any job needs to judge scores.
TRUTH = {"patch_masks": RESULTS / "patch_masks.zarr", "plain": embeddings(NO_BACKBONE)}
