# Scores meet masks. Each job writes its part of a table, and `gather_table` joins the parts.


rule patch_masks:
    """Lesion and organ masks of the sampled slices, on the patch grid."""
    input:
        slices=sample("sampled"),
        series=COHORT["series"],
        images=series_stores("image"),
        masks=series_stores("mask"),
    output:
        directory("results/patch_masks.zarr"),
    log:
        "results/logs/patch_masks.log",
    conda:
        ENV
    resources:
        mem_mb=memory(per_patch=20),
    params:
        grid=GRID,
        settings=pick("depth", "min_overlap", "min_readers"),
    script:
        "../workflow_scripts/patch_masks.py"


rule evaluate_scores:
    """AUROC of every scorer, block and region of one source."""
    input:
        **TRUTH,
        scores=all_scores,
    output:
        auroc="results/parts/{source}/{split}/auroc.tsv",
        depth="results/parts/{source}/{split}/depth.tsv",
    log:
        "results/logs/evaluate_scores/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/evaluate_scores.py"


rule evaluate_groups:
    """AUROC by patient, scanner and slice thickness."""
    input:
        **TRUTH,
        scores=all_scores,
        series=COHORT["series"],
    output:
        patients="results/parts/{source}/{split}/patients.tsv",
        subgroups="results/parts/{source}/{split}/subgroups.tsv",
    log:
        "results/logs/evaluate_groups/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/evaluate_groups.py"


rule evaluate_selection:
    """The regret of each selector, and its choice on slices without a lesion."""
    input:
        **TRUTH,
        scores=all_scores,
        choices="results/parts/{backbone}/{split}/selector_values.tsv",
        tokens=embeddings("{backbone}"),
    output:
        selection="results/parts/{backbone}/{split}/selection.tsv",
        selectors="results/parts/{backbone}/{split}/selectors.tsv",
    log:
        "results/logs/evaluate_selection/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(2500, scores=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
        slices=DEPTH["selector_slices"],
    script:
        "../workflow_scripts/evaluate_selection.py"


rule evaluate_gate:
    """Gate 1, at the last and at the label-free block."""
    input:
        **TRUTH,
        scores=seed_scores("{backbone}"),
        controls=seed_scores(NO_BACKBONE),
        choices="results/parts/{backbone}/{split}/selector_values.tsv",
    output:
        gate1="results/parts/{backbone}/{split}/gate1.tsv",
        dice="results/parts/{backbone}/{split}/dice.tsv",
        roc="results/parts/{backbone}/{split}/roc.tsv",
    log:
        "results/logs/evaluate_gate/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/evaluate_gate.py"


rule evaluate_variants:
    """The exploratory variants against attention."""
    input:
        **TRUTH,
        scores=seed_scores("{backbone}"),
        controls=seed_scores(NO_BACKBONE),
        choices="results/parts/{backbone}/{split}/selector_values.tsv",
        variants="results/scores/{backbone}/{split}.variants.zarr",
    output:
        variants="results/parts/{backbone}/{split}/variants.tsv",
    log:
        "results/logs/evaluate_variants/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=3, variants=5),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/evaluate_variants.py"


rule export_patches:
    """Every scored patch with its label, as Parquet."""
    input:
        **TRUTH,
        scores=all_scores,
        slices=COHORT["slices"],
    output:
        [f"results/patches/{{source}}/{{split}}-{seed}.parquet" for seed in SEEDS],
    log:
        "results/logs/export_patches/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=6),
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
    script:
        "../workflow_scripts/export_patches.py"


rule gather_table:
    """Join the parts of a table, and name the backbone, split and cohort in each row."""
    input:
        parts=table_parts,
        slices=COHORT["slices"],
    output:
        "results/tables/{table}.tsv",
    log:
        "results/logs/gather_table/{table}.log",
    wildcard_constraints:
        table="|".join(TABLE_PARTS),
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/gather_table.py"
