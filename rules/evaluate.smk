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
    params:
        grid=GRID,
        settings=pick("depth", "min_overlap", "min_readers"),
        code=code("evaluation.patch_masks"),
    script:
        "../workflow_scripts/patch_masks.py"


rule evaluate_scores:
    """AUROC of every scorer, block and region of one source."""
    input:
        **TRUTH,
        scores=seed_scores("{source}"),
    output:
        auroc="results/parts/{source}/{split}/auroc.tsv",
        depth="results/parts/{source}/{split}/depth.tsv",
    log:
        "results/logs/evaluate_scores/{source}/{split}.log",
    conda:
        ENV
    params:
        regions=DEPTH["regions"],
        seeds=SEEDS,
        code=code("evaluation.auroc_table"),
    script:
        "../workflow_scripts/evaluate_scores.py"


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
        table="|".join(TABLE_SOURCES),
    conda:
        ENV
    params:
        code=code("evaluation.gather"),
    script:
        "../workflow_scripts/gather_table.py"
