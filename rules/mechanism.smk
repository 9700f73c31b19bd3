# Why AUROC changes with depth. Only the last two rules meet a mask.


use rule embed as embed_mirrored with:
    input:
        slices=sample("probe"),
        images=series_stores("image", "probe"),
        weights=WEIGHTS / "{backbone}.safetensors",
    output:
        token_store(EMBEDDINGS / "{backbone}/mirrored.zarr"),
        compute=PROVENANCE / "jobs/embed/{backbone}/mirrored.json",
    log:
        LOGS / "embed/{backbone}/mirrored.log",
    params:
        mirrored=True,


rule probe_blocks:
    """Flip invariance, position and globalization of every block. For raw pixels, position alone."""
    input:
        slices=sample("probe"),
        tokens=embeddings("{source}", blind=True),
        mirrored=mirrored_embeddings,
    output:
        mechanism=PARTS / "{source}/mechanism.tsv",
        by_slice=PARTS / "{source}/probes.tsv",
    log:
        LOGS / "probe_blocks/{source}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(per_patch=30000),
    params:
        grid=GRID,
    script:
        "../workflow_scripts/probe_blocks.py"


rule intervene:
    """Remove flip differences from an early block, or as much of something else, and score again."""
    input:
        slices=sample(f"{{split}}-{SEEDS[0]}.evaluation"),
        bank=BANKS / f"{{split}}-{SEEDS[0]}.zarr",
        probe=sample("probe"),
        tokens=embeddings("{backbone}"),
        mirrored=EMBEDDINGS / "{backbone}/mirrored.zarr",
    output:
        scores=directory(SCORES / "{backbone}/{split}.intervention.zarr"),
        removals=PARTS / "{backbone}/{split}/removals.tsv",
    log:
        LOGS / "intervene/{backbone}/{split}.log",
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(2000, bank=3000, most=3500, per_patch=1500),
        gpu=GPU,
    params:
        settings=pick("depth", "k", "cause_block"),
        search=SEARCH,
    script:
        "../workflow_scripts/intervene.py"


rule evaluate_cause:
    """AUROC after each removal."""
    input:
        **TRUTH,
        scores=SCORES / "{backbone}/{split}.intervention.zarr",
        removals=PARTS / "{backbone}/{split}/removals.tsv",
    output:
        PARTS / "{backbone}/{split}/cause.tsv",
    log:
        LOGS / "evaluate_cause/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        regions=DEPTH["regions"],
    script:
        "../workflow_scripts/evaluate_cause.py"


rule evaluate_coupling:
    """A backbone's rows of the cross-objective table."""
    input:
        **TRUTH,
        scores=seed_scores("{backbone}"),
        controls=seed_scores(NO_BACKBONE),
        probes=PARTS / "{backbone}/probes.tsv",
    output:
        PARTS / "{backbone}/{split}/cross_objective.tsv",
    log:
        LOGS / "evaluate_coupling/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
        backbone=backbone_of,
    script:
        "../workflow_scripts/evaluate_coupling.py"
