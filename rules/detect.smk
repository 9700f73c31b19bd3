# The detector. `plan_detector` decides whose masks it may learn from.


include: "detect_inputs.smk"


checkpoint plan_detector:
    """Decide whom the detector learns from, and by their masks which features it reads."""
    input:
        **(batches(images=IMAGES) | KNOWN_MASKS),
        weights=DETECT_WEIGHTS,
        anatomy=ANATOMY,
        code=code("plan_detector"),
    output:
        done=touch(DETECTION / DONE),
        plan=DETECT_PLAN,
    log:
        LOGS / "plan_detector.log",
    conda:
        ENV
    threads: MOST_THREADS
    resources:
        mem_mb=memory(3000, weights=4),
        gpu=GPU,
    params:
        backbones=DETECT_BACKBONES,
        detect=FIRST_STAGE | pick("detect", "labelled", "refiner"),
        method=config["input"]["scaling"],
        window=config["input"]["window"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/plan_detector.py"


rule prepare_refiner:
    """Download or read the weights of SAM 2.1."""
    input:
        [f"{folder}/model.safetensors" for folder in filter(None, [config["detect"]["refiner_weights"]])],
        code=code("prepare_refiner"),
    output:
        REFINER,
    log:
        LOGS / "prepare_refiner.log",
    localrule: True  # It needs the network, and only seconds of one core.
    conda:
        ENV
    resources:
        mem_mb=memory(2000),
        downloads=1,
    params:
        folder=config["detect"]["refiner_weights"],
    script:
        "../workflow_scripts/prepare_refiner.py"


rule fit_first_probe:
    """Fit the tokens' projection and any probes and 3D networks. Only those networks learn from masks."""
    input:
        after("plan_detector"),
        unpack(network_masks),
        **batches(images=IMAGES),
        weights=lambda wildcards: WEIGHTS / f"{chosen_backbone(wildcards)}.safetensors",
        anatomy=ANATOMY,
        code=code("fit_first_probe"),
    output:
        detector=directory(FIRST_PROBE),
        held_out=DETECTION / "held_out.safetensors",
        compute=PROVENANCE / "jobs/detect/fit.json",
    log:
        LOGS / "fit_first_probe.log",
    conda:
        ENV
    threads: MOST_THREADS
    resources:
        mem_mb=memory(4000, weights=12),
        gpu=GPU,
    params:
        backbone=lambda wildcards: DETECT_BACKBONES[chosen_backbone(wildcards)],
        features=lambda wildcards: detect_plan()["features"],
        labelled=network_teachers,
        detect=FIRST_STAGE,
        method=config["input"]["scaling"],
        window=config["input"]["window"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/fit_first_probe.py"


rule extract_features:
    """Run the backbone on a batch of series, each with a first probe that has not seen its patient."""
    input:
        after("scan_cohort"),
        after("plan_detector"),  # Or it would run again even where the plan spares the first probe.
        images=IMAGES,
        detector=FIRST_PROBE,
        held_out=DETECTION / "held_out.safetensors",
        code=code("extract_features"),
    output:
        features=directory(FEATURES),
        compute=EXTRACT_COMPUTE,
    log:
        LOGS / "extract_features/{batch}.log",
    conda:
        ENV
    threads: detect_threads
    resources:
        mem_mb=batch_memory(3000, 8),
        gpu=GPU,
    params:
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/extract_features.py"


rule fit_detector:
    """Fit the head, on pseudo-labels and on the outlines that the plan allows."""
    input:
        after("plan_detector"),
        unpack(refiner_weights),
        **(batches(images=IMAGES, features=FEATURES) | KNOWN_MASKS),
        plan=DETECT_PLAN,
        first=FIRST_PROBE,
        code=code("fit_detector"),
    output:
        detector=directory(RESULTS / "detector"),
        taught=TABLES / "taught.tsv",
    log:
        LOGS / "fit_detector.log",
    conda:
        ENV
    threads: 4  # One for each worker. With more, the fits' sums would depend on the machine's cores.
    resources:
        mem_mb=memory(4000),
        gpu=GPU,
    params:
        detect=SECOND_STAGE,
        compute=pick("compute", "device", "precision"),
        user_code=REFINER_CODE,
        files={key: config["cohort"].get(key) for key in ("channel", "images", "masks", "picture_window")},
    script:
        "../workflow_scripts/fit_detector.py"


rule fit_held_out_heads:
    """Fit the head again without each fold of the labelled patients, who can then be judged too."""
    input:
        after("plan_detector"),
        unpack(refiner_weights),
        **(batches(images=IMAGES, features=FEATURES) | KNOWN_MASKS),
        plan=DETECT_PLAN,
        first=FIRST_PROBE,
        code=code("fit_held_out_heads"),
    output:
        HEADS,
    log:
        LOGS / "fit_held_out_heads.log",
    conda:
        ENV
    threads: 4  # One for each worker. With more, the fits' sums would depend on the machine's cores.
    resources:
        mem_mb=memory(4000),
        gpu=GPU,
    params:
        detect=SECOND_STAGE,
        compute=pick("compute", "device", "precision"),
        user_code=REFINER_CODE,
    script:
        "../workflow_scripts/fit_held_out_heads.py"


rule predict:
    """Outline a batch of series, and export that. A mask that was learnt from comes back as it was given."""
    input:
        after("scan_cohort"),
        after("plan_detector"),
        unpack(for_the_labelled),
        **MADE_FILES,
        images=IMAGES,
        features=FEATURES,
        detector=RESULTS / "detector",
        taught=TABLES / "taught.tsv",
        code=code("predict"),
    output:
        predictions=directory(PREDICTIONS),
        exports=directory(EXPORTS),
    log:
        LOGS / "predict/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=batch_memory(2500, 14),
        gpu=GPU,
    params:
        **pick("detect", "candidates", "outlined", "formats"),
        compute=pick("compute", "device", "precision"),
        user_code=REFINER_CODE,
    script:
        "../workflow_scripts/predict.py"


rule keep_edits:
    """Save what a user has edited among the earlier outlines, up to the moment at which they are replaced."""
    input:
        **batches(exports=EXPORTS),
        code=code("keep_edits"),
    output:
        temp(touch(DETECTION / "edits_kept")),
    log:
        LOGS / "keep_edits.log",
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/keep_edits.py"


rule gather_candidates:
    """Join the candidates and the outlines of all series, and suggest whom to outline next."""
    input:
        **batches(images=IMAGES, exports=EXPORTS),
        kept=DETECTION / "edits_kept",
        taught=TABLES / "taught.tsv",
        code=code("gather_candidates"),
    output:
        tables=tables("candidates", "candidate_series", "suggested"),
        outlines=directory(OUTLINES),
        candidates=directory(CANDIDATES),
    log:
        LOGS / "gather_candidates.log",
    localrule: True  # So that no queue lies between it and `keep_edits`.
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/gather_candidates.py"


rule measure_outlines:
    """Each image's sizes and confidence, its errors against a mask that taught nothing, and a few pictures."""
    input:
        **batches(images=IMAGES, masks=MASKS, predictions=PREDICTIONS, exports=EXPORTS),
        series=COHORT["series"],
        code=code("measure_outlines"),
    output:
        tables("measurements"),
        examples=directory(EXAMPLES),
    log:
        LOGS / "measure_outlines.log",
    conda:
        ENV
    resources:
        mem_mb=memory(3000),
    script:
        "../workflow_scripts/measure_outlines.py"


rule fit_controls:
    """The bank of `knn`. For a recipe with baselines, also probes on raw pixels and on an untrained backbone."""
    input:
        after("plan_detector"),
        **batches(images=IMAGES),
        first=FIRST_PROBE,
        slices=COHORT["slices"],
        code=code("fit_controls"),
    output:
        directory(CONTROLS),
    log:
        LOGS / "fit_controls.log",
    conda:
        ENV
    threads: MOST_THREADS
    resources:
        mem_mb=memory(4000, first=12),
        gpu=GPU,
    params:
        detect=FIRST_STAGE,
        controls=config["detect"]["controls"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/fit_controls.py"


rule evaluate_series:
    """Run the controls on the labelled series of a batch, and set all scores beside their masks."""
    input:
        after("scan_cohort"),
        after("plan_detector"),
        unpack(held_out_heads),
        final=RESULTS / "detector",
        images=IMAGES,
        masks=MASKS,
        features=FEATURES,
        predictions=PREDICTIONS,
        controls=CONTROLS,
        detector=FIRST_PROBE,
        code=code("evaluate_series"),
    output:
        directory(EVALUATIONS),
    log:
        LOGS / "evaluate_series/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=batch_memory(2500, 12),
        gpu=GPU,
    params:
        missing_mask=config["cohort"]["missing_mask"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/evaluate_series.py"


rule evaluate_detection:
    """Dice, AUROC, average precision, FROC and sensitivity by size and texture."""
    input:
        **batches(evaluations=EVALUATIONS),
        **COHORT,
        taught=TABLES / "taught.tsv",
        code=code("evaluate_detection"),
    output:
        **dict(zip(DETECTION_TABLES, tables(*DETECTION_TABLES))),
    log:
        LOGS / "evaluate_detection.log",
    conda:
        ENV
    resources:
        mem_mb=memory(per_patch=150),
    params:
        min_readers=config["detect"]["min_readers"],
    script:
        "../workflow_scripts/evaluate_detection.py"


rule label_curve:
    """Dice with the outlines of none, 1, 5, 20 and all of the patients."""
    input:
        after("plan_detector"),
        unpack(refiner_weights),
        **batches(images=IMAGES, masks=MASKS, features=FEATURES),
        plan=DETECT_PLAN,
        first=FIRST_PROBE,
        slices=COHORT["slices"],
        code=code("label_curve"),
    output:
        tables("label_curve"),
    log:
        LOGS / "label_curve.log",
    conda:
        ENV
    threads: 4  # One for each worker. With more, the fits' sums would depend on the machine's cores.
    resources:
        mem_mb=lambda wildcards, threads, attempt: attempt * (3000 + 1000 * threads),
        gpu=GPU,
    params:
        detect=SECOND_STAGE,
        draws=config["detect"]["draws"],
        compute=pick("compute", "device", "precision"),
        user_code=REFINER_CODE,
    script:
        "../workflow_scripts/label_curve.py"


rule plot_label_curve:
    """Dice against the number of outlined patients, beside the controls."""
    input:
        tables=tables("label_curve", "detection"),
        code=code("plot_label_curve"),
    output:
        figure("fig13_label_curve"),
    log:
        LOGS / "plot_label_curve.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    params:
        look=LOOK,
        style=STYLE_TEXT,
    script:
        "../workflow_scripts/plot_label_curve.py"


rule plot_detection:
    """The detector beside its controls."""
    input:
        tables=tables("detection", "froc", "detection_sizes"),
        detector=RESULTS / "detector",
        code=code("plot_detection"),
    output:
        figure("fig9_detection"),
    log:
        LOGS / "plot_detection.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    params:
        look=LOOK,
        style=STYLE_TEXT,
    script:
        "../workflow_scripts/plot_detection.py"
