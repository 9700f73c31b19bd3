# Scores meet masks. Each job writes its part of a table, and `gather_table` joins the parts.


rule patch_masks:
    """Lesion and organ masks of the sampled slices, on the patch grid."""
    input:
        slices=sample("sampled"),
        series=COHORT["series"],
        images=series_stores("image"),
        masks=series_stores("mask"),
    output:
        directory(RESULTS / "patch_masks.zarr"),
    log:
        LOGS / "patch_masks.log",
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
        auroc=PARTS / "{source}/{split}/auroc.tsv",
        depth=PARTS / "{source}/{split}/depth.tsv",
    log:
        LOGS / "evaluate_scores/{source}/{split}.log",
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
        patients=PARTS / "{source}/{split}/patients.tsv",
        subgroups=PARTS / "{source}/{split}/subgroups.tsv",
    log:
        LOGS / "evaluate_groups/{source}/{split}.log",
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
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
        tokens=embeddings("{backbone}"),
    output:
        selection=PARTS / "{backbone}/{split}/selection.tsv",
        selectors=PARTS / "{backbone}/{split}/selectors.tsv",
    log:
        LOGS / "evaluate_selection/{backbone}/{split}.log",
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
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
    output:
        gate1=PARTS / "{backbone}/{split}/gate1.tsv",
        dice=PARTS / "{backbone}/{split}/dice.tsv",
        roc=PARTS / "{backbone}/{split}/roc.tsv",
    log:
        LOGS / "evaluate_gate/{backbone}/{split}.log",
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
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
        variants=SCORES / "{backbone}/{split}.variants.zarr",
    output:
        variants=PARTS / "{backbone}/{split}/variants.tsv",
    log:
        LOGS / "evaluate_variants/{backbone}/{split}.log",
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
        [RESULTS / f"patches/{{source}}/{{split}}-{seed}.parquet" for seed in SEEDS],
    log:
        LOGS / "export_patches/{source}/{split}.log",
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
        TABLES / "{table}.tsv",
    log:
        LOGS / "gather_table/{table}.log",
    wildcard_constraints:
        table="|".join(TABLE_PARTS),
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/gather_table.py"
