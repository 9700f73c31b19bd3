# What the rules of the depth study read.

from dataclasses import asdict

from lesionprobe.base.plugins import is_reference
from lesionprobe.scoring.scorer_names import name_scorers

DEPTH = config["depth"]
SEEDS = config["seeds"]
SEARCH = {"method": DEPTH["search"], "device": config["compute"]["device"]}
SOURCES = [*BACKBONES, NO_BACKBONE]
SCORERS = name_scorers(DEPTH["scorers"])
OWN_SCORERS = {name: entry for name, entry in SCORERS.items() if is_reference(entry)}
with stop_on_mistake():
    SCORER_CODE = {name: user_code(entry) for name, entry in OWN_SCORERS.items()}


def parts_of(names, sources, splits=DEPTH["splits"]):
    """The parts of each table, under its name."""
    folders = [f"{source}/{split}" for source in sources for split in splits]
    return {name: [PARTS / f"{folder}/{name}.tsv" for folder in folders] for name in names}


def part(source, *names):
    """What one job writes of each table."""
    return {name: PARTS / f"{source}/{{split}}/{name}.tsv" for name in names}


def gathered(parts):
    return dict(zip(parts, tables(*parts)))


# Tables that are wanted together are joined by one job.
SCORE_TABLES = ["auroc", "depth", "patients", "subgroups", "strata", "notes"]
CHOICE_TABLES = [
    *("selection", "selectors", "recommendation", "curves", "sweep"),
    *("gate1", "dice", "roc", "rarest", "pruning"),
]
SCORE_PARTS = parts_of(SCORE_TABLES, SOURCES)
CHOICE_PARTS = {
    **parts_of(["selector_values", *CHOICE_TABLES], BACKBONES),
    **parts_of(["variants"], BACKBONES, DEPTH["splits"][:1]),
}
MECHANISM_PARTS = {
    "mechanism": [PARTS / f"{source}/mechanism.tsv" for source in SOURCES],
    **parts_of(["cross_objective"], BACKBONES),
    **parts_of(["cause"], BACKBONES, DEPTH["splits"][:1]),
}
EDIT_PARTS = parts_of(["globalization", "pruned_passes"], BACKBONES, DEPTH["splits"][:1])
EDIT_TABLES = list(EDIT_PARTS) if DEPTH["edit_slices"] else []
FINDING_PARTS = parts_of(["findings"], SOURCES, DEPTH["splits"][:1])
SEARCH_PARTS = parts_of(["search_error"], SOURCES)
BACKBONE_TABLES = ["backbones"] * (len(BACKBONES) > 1)
LOCALIZE = [
    *tables(*SCORE_TABLES, *CHOICE_PARTS, *BACKBONE_TABLES),
    *expand(
        RESULTS / "patches/{source}/{split}-{seed}.parquet", source=SOURCES, split=DEPTH["splits"], seed=SEEDS
    ),
    REPORTS / "gate1.md",
    *(tables("search_error") if DEPTH["search"] == "approximate" else []),
]
DEPTH_FIGURES = [
    *("fig1_layer_ablation", "fig2_gate1_roc", "fig3_selectors", "fig4_mechanism"),
    *(f"fig5_heat_maps_{backbone}" for backbone in BACKBONES),
    *("fig6_cross_objective", "fig7_cause", "fig10_sweep", "fig11_pruning", "fig12_rarest"),
    *(["fig14_globalization"] if EDIT_TABLES else []),
]


SAMPLE_LISTS = [
    *("pool", "probe", "sampled"),
    *expand("{split}.{use}", split=DEPTH["splits"], use=["implant", "sweep", "teaching", "scored"]),
    *expand(
        "{split}-{seed}.{use}", split=DEPTH["splits"], seed=SEEDS, use=["bank", "selector", "evaluation"]
    ),
]


def sample(name):
    """A list of slices. Once the checkpoint has run, Snakemake redoes nothing for a list that is the same."""

    def path(wildcards):
        plan_of("sample_slices")
        return SAMPLES / f"{name.format(**wildcards)}.tsv"

    return path


def shard_list(wildcards):
    """The list that holds a shard among others. Its `shard_digest` tells whether the shard has changed."""
    return ancient(SAMPLES / f"{wildcards.shard.rstrip('0123456789')}.tsv")


def shard_digest(wildcards):
    return plan_of("sample_slices")["shards"].get(wildcards.shard)


def seed_samples(purpose):
    return lambda wildcards: [sample(f"{{split}}-{seed}.{purpose}")(wildcards) for seed in SEEDS]


def anatomy_name(wildcards):
    """As a parameter and not an input, so that choosing the same anatomy again redoes nothing."""
    return plan_of("sample_slices")["anatomy"]


def depth_scaling(wildcards):
    """The anatomy has a say in the scaling, unless the backbone has a window of its own."""
    backbone = BACKBONES.get(wildcards.get("backbone"))
    return {
        **scaling_of(wildcards),
        "anatomy": None if backbone and backbone.window else anatomy_name(wildcards),
    }


def shards(pattern, blind=False):
    """Those of a `blind` job or a selector's hold only the pool, which no mask has shaped."""

    def paths(wildcards):
        like = r"pool\d+" if blind or wildcards.get("purpose") == "selector" else SHARD

        def names(plan, wildcards):
            return sorted(filter(re.compile(like).fullmatch, plan["shards"]))

        return planned("sample_slices", pattern, names, "pool000", like)(wildcards)

    return paths


def embeddings(source, blind=False):
    return shards(EMBEDDINGS / f"{source}/{{shard}}.zarr", blind)


def seed_scores(source, purpose="evaluation"):
    return [SCORES / f"{source}/{{split}}-{seed}.{purpose}.zarr" for seed in SEEDS]


def scorer_scores(purpose="evaluation", more=()):
    """Rounds of `seed_scores`: of the built-in scorers, of each of the user's own, and of `more` purposes."""

    def paths(wildcards):
        source = wildcards.get("source") or wildcards.backbone
        others = [*(f"{purpose}.{name}" for name in OWN_SCORERS), *more]
        others = [kind for kind in others if source != NO_BACKBONE or kind == "supervised"]
        return [path.format(**wildcards) for kind in [purpose, *others] for path in seed_scores(source, kind)]

    return paths


def every_backbones_scores(wildcards):
    paths = scorer_scores(more=["supervised"])
    return [path for name in BACKBONES for path in paths({"source": name, "split": DEPTH["splits"][0]})]


def implanted_tokens(wildcards):
    """A selector sees the implanted slices too."""
    return [IMPLANTED.format(**wildcards)] if wildcards.purpose == "selector" else []


def scores_sweep(wildcards):
    return int(wildcards.seed) == SEEDS[0]


def selector_scores(wildcards):
    """What the selector has scored is not searched again. Nothing flows the other way, from masks to it."""
    own = f".{wildcards.scorer}" if "scorer" in wildcards.keys() else ""
    path = SCORES / f"{wildcards.backbone}/{wildcards.split}-{wildcards.seed}.selector{own}.zarr"
    return [path] if wildcards.purpose == "evaluation" else []


def backbone_embeddings(wildcards):
    return [] if wildcards.source == NO_BACKBONE else embeddings("{source}")(wildcards)


def of_first_split(path):
    """The variants and the test of cause are costly, so a second split goes without them."""
    return lambda wildcards: [path.format(**wildcards)] if wildcards.split == DEPTH["splits"][0] else []


def first_scorer_scores(wildcards):
    first = next(iter(SCORERS))
    kind = f"evaluation.{first}" if first in OWN_SCORERS else "evaluation"
    return seed_scores(wildcards.backbone, kind)[0].format(split=DEPTH["splits"][0])


def searched_scores(wildcards):
    purposes = ["evaluation"] if wildcards.source == NO_BACKBONE else ["evaluation", "selector"]
    return {one: [path.format(**wildcards) for path in seed_scores("{source}", one)] for one in purposes}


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
    return MODELS[wildcards.model].local_files


def weights_entry(wildcards):
    """Without an unset `weights_key`, so that the weights of an earlier release are not fetched again."""
    return {
        key: value for key, value in asdict(MODELS[wildcards.model]).items() if value or key != "weights_key"
    }


def factory_trial(wildcards):
    """A factory's model is tried at the study's size. Other weights do not depend on it."""
    return {"grid": GRID, "size": config["input"]["size"]} if MODELS[wildcards.model].factory else {}


# A list of slices has its images' checksums, so a job is not redone for another image of their batch.
INGESTED = batches(images=IMAGES, watched=False)

IMPLANTED = EMBEDDINGS / "{backbone}/{split}.implanted.zarr"

# What a job needs to run a backbone on slices.
ENCODING = {
    "backbone": backbone_of,
    "user_code": backbone_code,
    "grid": GRID,
    "size": config["input"]["size"],
    "scaling": depth_scaling,
    "anatomy_code": ANATOMY_CODE,
    "compute": pick("compute", "device", "precision"),
}

# What any job needs to judge scores.
CONTROL_SCORES = [*seed_scores(NO_BACKBONE), *seed_scores(NO_BACKBONE, "supervised")]
TRUTH = {
    "patch_masks": RESULTS / "patch_masks.zarr",
    "plain": embeddings(NO_BACKBONE),
    "sampled": after("sample_slices"),
}
JUDGING = {"regions": DEPTH["regions"], "seeds": SEEDS, "scorers": list(SCORERS)}
