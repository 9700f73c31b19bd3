# The detector. Unless `detect.labelled` is set, no rule before `fit_controls` has a mask among its inputs.


include: "detect_inputs.smk"


rule fit_first_probe:
    """Fit the first probes and the 3D networks, on implants in the cohort's own scans."""
    input:
        images=IMAGES.receipts,
        weights=DETECT_WEIGHTS,
        anatomy=ANATOMY,
    output:
        detector=directory(FIRST_PROBE),
        held_out=DETECTION / "held_out.safetensors",
        bank=directory(DETECTION / "bank.zarr"),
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
        backbone=DETECT_BACKBONE,
        settings=PROBING | pick("detect", "crops"),
        scaling={
            "method": config["input"]["scaling"],
            "window": DETECT_BACKBONE["window"] or config["input"]["window"],
        },
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/fit_first_probe.py"


rule read_series:
    """Run the backbone on a batch of series, each with a first probe that has not seen its patient."""
    input:
        images=READ.after(IMAGES),
        detector=FIRST_PROBE,
        held_out=DETECTION / "held_out.safetensors",
    output:
        READ.receipt,
    log:
        LOGS / "read_series/{batch}.log",
    conda:
        ENV
    threads: detect_threads
    resources:
        mem_mb=READ.memory(3000, image=8),
        gpu=GPU,
    params:
        batch=READ.batch,
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/read_series.py"


rule fit_detector:
    """Fit the outliner, on the detector's own guesses and on the outlines that `detect.labelled` allows."""
    input:
        **LEARNT_FROM,
        masks=MASKS.receipts if config["detect"]["labelled"] else [],
    output:
        detector=directory(RESULTS / "detector"),
        outliners=DETECTION / "outliners.safetensors",
        taught=TABLES / "taught.tsv",
    log:
        LOGS / "fit_detector.log",
    conda:
        ENV
    resources:
        mem_mb=memory(3000),
    params:
        settings=OUTLINING,
        labelled=config["detect"]["labelled"],
        missing_mask=config["cohort"]["missing_mask"],
        files={key: config["cohort"].get(key) for key in ("channel", "images", "masks")},
    script:
        "../workflow_scripts/fit_detector.py"


rule detect_series:
    """Score every slice of a batch of series, each with an outliner that has not seen its patient's mask."""
    input:
        images=DETECTED.after(IMAGES),
        readings=DETECTED.after(READ),
        detector=RESULTS / "detector",
        outliners=DETECTION / "outliners.safetensors",
    output:
        DETECTED.receipt,
    log:
        LOGS / "detect_series/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=DETECTED.memory(image=8),
    params:
        batch=DETECTED.batch,
    script:
        "../workflow_scripts/detect_series.py"


rule export_candidates:
    """Merge the peaks of each series of a batch, and write them for a viewer."""
    input:
        images=EXPORTED.after(IMAGES),
        probabilities=EXPORTED.after(DETECTED),
    output:
        EXPORTED.receipt,
    log:
        LOGS / "export_candidates/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=EXPORTED.memory(image=12),
    params:
        batch=EXPORTED.batch,
        settings=pick("detect", "candidates", "outlined", "formats"),
    script:
        "../workflow_scripts/export_candidates.py"


rule gather_candidates:
    """Join the candidates and the outlines of all series, and suggest whom to outline next."""
    input:
        cohort=MANIFESTS / "cohort.json",
        exports=EXPORTED.receipts,
        detected=DETECTED.receipts,
        taught=TABLES / "taught.tsv",
    output:
        tables=tables("candidates", "candidate_series", "suggested"),
        outlines=directory(OUTLINES),
    log:
        LOGS / "gather_candidates.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/gather_candidates.py"


rule fit_controls:
    """Fit the probe again, on raw pixels and on an untrained backbone, if there is a 3D anatomy to judge."""
    input:
        first=FIRST_PROBE,
        images=IMAGES.receipts,
        slices=COHORT["slices"],
    output:
        directory(DETECTION / "refits"),
    log:
        LOGS / "fit_controls.log",
    conda:
        ENV
    threads: MOST_THREADS
    resources:
        mem_mb=memory(4000, first=12),
        gpu=GPU,
    params:
        settings=PROBING,
        controls=config["detect"]["controls"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/fit_controls.py"


rule judge_series:
    """Run the controls on the labelled series of a batch, and set all scores beside their masks."""
    input:
        images=JUDGED.after(IMAGES),
        masks=JUDGED.after(MASKS),
        exports=JUDGED.after(EXPORTED),
        bank=DETECTION / "bank.zarr",
        refits=DETECTION / "refits",
        detector=FIRST_PROBE,
    output:
        JUDGED.receipt,
    log:
        LOGS / "judge_series/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=JUDGED.memory(2500, image=12),
        gpu=GPU,
    params:
        batch=JUDGED.batch,
        missing_mask=config["cohort"]["missing_mask"],
        most=config["detect"]["candidates"],
        compute=pick("compute", "device", "precision"),
        user_code=DETECT_CODE,
    script:
        "../workflow_scripts/judge_series.py"


rule evaluate_detection:
    """Dice, AUROC, average precision, FROC and sensitivity by size and texture."""
    input:
        **COHORT,
        taught=TABLES / "taught.tsv",
        judged=JUDGED.receipts,
    output:
        **dict(zip(DETECTION_TABLES, tables(*DETECTION_TABLES))),
    log:
        LOGS / "evaluate_detection.log",
    conda:
        ENV
    resources:
        mem_mb=memory(judged=30, per_patch=150),
    params:
        settings=pick("detect", "min_readers", "seed"),
    script:
        "../workflow_scripts/evaluate_detection.py"


rule label_curve:
    """Dice with the outlines of none, 1, 5, 20 and all of the patients."""
    input:
        **LEARNT_FROM,
        masks=MASKS.receipts,
        slices=COHORT["slices"],
    output:
        tables("label_curve"),
    log:
        LOGS / "label_curve.log",
    conda:
        ENV
    threads: 4  # One for each worker. With more, the fits' sums would depend on the machine's cores.
    resources:
        mem_mb=lambda wildcards, threads, attempt: attempt * (3000 + 1000 * threads),
    params:
        settings=OUTLINING,
        draws=config["detect"]["draws"],
        missing_mask=config["cohort"]["missing_mask"],
    script:
        "../workflow_scripts/label_curve.py"


rule plot_label_curve:
    """Dice against the number of outlined patients, beside the controls."""
    input:
        tables("label_curve", "detection"),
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


# The rules below run nothing. They let a user ask for one series' file, which its batch writes.


rule series_probabilities:
    """The probabilities of one series, and the record of the device that gave them."""
    input:
        DETECTED.receipt_of_series,
    output:
        directory(places.PROBABILITIES),
        places.COMPUTE,
    resources:
        mem_mb=0,


rule series_candidates:
    """The exports of one series."""
    input:
        EXPORTED.receipt_of_series,
    output:
        directory(places.EXPORTS),
    resources:
        mem_mb=0,


rule series_judged:
    """The scores of one series beside its masks."""
    input:
        JUDGED.receipt_of_series,
    output:
        directory(places.JUDGED),
    resources:
        mem_mb=0,
