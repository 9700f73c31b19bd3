# Scores meet masks. Each job writes its part of a table, and the `gather` rules join the parts.


rule patch_masks:
    """Lesion and organ masks of the sampled slices, on the patch grid."""
    input:
        **batches(images=IMAGES, masks=MASKS),
        slices=sample("sampled"),
        series=COHORT["series"],
        code=code("patch_masks"),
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
        scaling=depth_scaling,
        anatomy_code=ANATOMY_CODE,
    script:
        "../workflow_scripts/patch_masks.py"


rule score_supervised:
    """Learn from other patients' real masks: a linear probe at every block, or without a model, position."""
    input:
        **TRUTH,
        teaching=sample("{split}.teaching"),
        slices=seed_samples("evaluation"),
        tokens=backbone_embeddings,
        code=code("score_supervised"),
    output:
        [directory(path) for path in seed_scores("{source}", "supervised")],
    log:
        LOGS / "score_supervised/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, tokens=0.002),
    script:
        "../workflow_scripts/score_supervised.py"


rule evaluate_scores:
    """AUROC of every scorer, block and region of one source, also by patient, kind of scan and stratum."""
    input:
        **TRUTH,
        scores=scorer_scores(more=["implant", "supervised"]),
        controls=CONTROL_SCORES,
        series=COHORT["series"],
        slices=COHORT["slices"],
        code=code("evaluate_scores"),
    output:
        **part("{source}", *SCORE_TABLES),
        patches=[RESULTS / f"patches/{{source}}/{{split}}-{seed}.parquet" for seed in SEEDS],
    log:
        LOGS / "evaluate_scores/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=6),
    params:
        **JUDGING,
        strata=DEPTH["strata"],
    script:
        "../workflow_scripts/evaluate_scores.py"


rule evaluate_choices:
    """Where each curve peaks, the regret of each selector, and the gates of the post-mortem."""
    input:
        **TRUTH,
        scores=scorer_scores(more=["implant", "supervised"]),
        controls=CONTROL_SCORES,
        selector_scores=scorer_scores("selector"),
        implanted=IMPLANTED,
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
        tokens=embeddings("{backbone}"),
        code=code("evaluate_choices"),
    output:
        **part("{backbone}", *CHOICE_TABLES),
    log:
        LOGS / "evaluate_choices/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(2500, scores=5),
    params:
        **JUDGING,
        slices=DEPTH["selector_slices"],
    script:
        "../workflow_scripts/evaluate_choices.py"


rule evaluate_variants:
    """The exploratory variants beside attention. No other table waits for their searches."""
    input:
        **TRUTH,
        scores=scorer_scores(),
        controls=CONTROL_SCORES,
        variants=of_first_split(SCORES / "{backbone}/{split}.variants.zarr"),
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
        code=code("evaluate_variants"),
    output:
        **part("{backbone}", "variants"),
    log:
        LOGS / "evaluate_variants/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=2, variants=5),
    params:
        **JUDGING,
    script:
        "../workflow_scripts/evaluate_variants.py"


rule compare_backbones:
    """Each backbone's best block against the best of the others, on the same patients."""
    input:
        **TRUTH,
        scores=every_backbones_scores,
        slices=COHORT["slices"],
        code=code("compare_backbones"),
    output:
        tables("backbones"),
    log:
        LOGS / "compare_backbones.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=2),
    params:
        **JUDGING,
        backbones=list(BACKBONES),
        split=DEPTH["splits"][0],
    script:
        "../workflow_scripts/compare_backbones.py"


rule gather_scores:
    """Join the parts of some tables, and name the backbone, split and cohort in each row."""
    input:
        **SCORE_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(SCORE_PARTS),
    log:
        LOGS / "gather_scores.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/gather_tables.py"


use rule gather_scores as gather_choices with:
    input:
        **CHOICE_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(CHOICE_PARTS),
    log:
        LOGS / "gather_choices.log",


use rule gather_scores as gather_mechanism with:
    input:
        **MECHANISM_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(MECHANISM_PARTS),
    log:
        LOGS / "gather_mechanism.log",


use rule gather_scores as gather_edits with:
    input:
        **EDIT_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(EDIT_PARTS),
    log:
        LOGS / "gather_edits.log",


use rule gather_scores as gather_findings with:
    input:
        **FINDING_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(FINDING_PARTS),
    log:
        LOGS / "gather_findings.log",


use rule gather_scores as gather_search with:
    input:
        **SEARCH_PARTS,
        slices=COHORT["slices"],
        code=code("gather_tables"),
    output:
        **gathered(SEARCH_PARTS),
    log:
        LOGS / "gather_search.log",
