# From a cohort to the tokens of its sampled slices.


checkpoint sample_slices:
    """Choose the slices to embed, and what each seed does with them."""
    input:
        **COHORT,
        anatomy=ANATOMY,
        code=code("sample_slices"),
    output:
        done=touch(SAMPLES / DONE),
        plan=SAMPLES / "shards.json",
        lists=[SAMPLES / f"{name}.tsv" for name in SAMPLE_LISTS],
        extra=update(SAMPLES / "extra.tsv"),  # It keeps the shards that it has.
    log:
        LOGS / "sample_slices.log",
    conda:
        ENV
    resources:
        mem_mb=memory(slices=20),
    params:
        settings=pick(
            "depth",
            "splits",
            "holdout_share",
            "pool_slices",
            "selector_slices",
            "probe_slices",
            "implant_slices",
            "sweep_slices",
            "lesion_slices",
            "beyond_pool",
        ),
        strata=DEPTH["strata"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/sample_slices.py"


rule prepare_weights:
    """Download or read a backbone's weights, check them, and load them strictly."""
    input:
        local_weights,
        code=code("prepare_weights"),
    output:
        WEIGHTS / "{model}.safetensors",
    log:
        LOGS / "prepare_weights/{model}.log",
    localrule: True  # It needs the network, and only seconds of one core.
    conda:
        ENV
    resources:
        mem_mb=memory(3000, all=4),
        downloads=1,
    params:
        backbone=weights_entry,
        trial=factory_trial,
        user_code=backbone_code,
    script:
        "../workflow_scripts/prepare_weights.py"


# A built-in name says which weights it means. So they need no record, and can be copied to an offline node.
use rule prepare_weights as fetch_weights with:
    input:
        [],
    wildcard_constraints:
        model="|".join(re.escape(name) for name in BUILT_IN if MODELS[name] == BUILT_IN[name]),


ruleorder: fetch_weights > prepare_weights


localrules:  # `use rule` does not pass that on.
    fetch_weights,


rule embed:
    """The tokens and attention of every block, for one shard of slices."""
    input:
        **INGESTED,
        sampled=after("sample_slices"),
        slices=shard_list,
        weights=WEIGHTS / "{backbone}.safetensors",
        code=code("embed"),
    output:
        token_store(EMBEDDINGS / "{backbone}/{shard}.zarr"),
        compute=PROVENANCE / "jobs/embed/{backbone}/{shard}.json",
    log:
        LOGS / "embed/{backbone}/{shard}.log",
    priority: embedding_priority
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(1500, weights=4),
        gpu=GPU,
    params:
        **ENCODING,
        shard=shard_digest,
        mirrored=False,
    script:
        "../workflow_scripts/embed.py"


rule describe_slices:
    """Raw patches, and the anatomy's regions and controls."""
    input:
        **INGESTED,
        sampled=after("sample_slices"),
        slices=shard_list,
        code=code("describe_slices"),
    output:
        directory(EMBEDDINGS / "none/{shard}.zarr"),
    log:
        LOGS / "describe_slices/{shard}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(per_patch=100),
    params:
        shard=shard_digest,
        grid=GRID,
        scaling=depth_scaling,
        anatomy=anatomy_name,
        anatomy_code=ANATOMY_CODE,
    script:
        "../workflow_scripts/describe_slices.py"
