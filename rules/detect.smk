# The detector. No rule before `judge_series` has a mask among its inputs.


DETECT_BACKBONE = asdict(MODELS[config["detect"]["backbone"]])
DETECT_WEIGHTS = WEIGHTS / f"{config['detect']['backbone']}.safetensors"
DETECTION_TABLES = ["detection", "froc", "detection_sizes", "nodules"]
DETECT_RESULTS = [RESULTS / "detector", *tables("candidates", "candidate_series", *DETECTION_TABLES)]


rule fit_detector:
    """Fit the probes on implants in the cohort's own scans."""
    input:
        cohort=MANIFESTS / "cohort.json",
        images=each_series(STORES / "{}/image.zarr"),
        weights=DETECT_WEIGHTS,
    output:
        detector=directory(RESULTS / "detector"),
        held_out=DETECTION / "held_out.safetensors",
        bank=directory(DETECTION / "bank.zarr"),
        compute=PROVENANCE / "jobs/detect/fit.json",
    log:
        LOGS / "fit_detector.log",
    conda:
        ENV
    threads: MOST_THREADS
    resources:
        mem_mb=memory(4000, weights=12),
        gpu=GPU,
    params:
        backbone=DETECT_BACKBONE,
        settings=pick("detect", "seed", "scans", "planes", "folds", "views", "blocks", "pixel_mm"),
        compute=pick("compute", "device", "precision"),
    script:
        "../workflow_scripts/fit_detector.py"


rule detect_series:
    """Score every slice of one series, with a probe that has not seen its patient."""
    input:
        image=STORES / "{series}/image.zarr",
        detector=RESULTS / "detector",
        held_out=DETECTION / "held_out.safetensors",
    output:
        directory(DETECTION / "{series}/probabilities.zarr"),
        compute=PROVENANCE / "jobs/detect/{series}.json",
    log:
        LOGS / "detect_series/{series}.log",
    conda:
        ENV
    threads: threads_by_size("image", 150)
    resources:
        mem_mb=memory(2000, image=6),
        gpu=GPU,
    params:
        compute=pick("compute", "device", "precision"),
    script:
        "../workflow_scripts/detect_series.py"


rule export_candidates:
    """Merge the peaks of one series, and write them for a viewer."""
    input:
        image=STORES / "{series}/image.zarr",
        probabilities=DETECTION / "{series}/probabilities.zarr",
    output:
        directory(CANDIDATES / "{series}"),
    log:
        LOGS / "export_candidates/{series}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(image=12),
    params:
        settings=pick("detect", "candidates", "outlined", "formats"),
    script:
        "../workflow_scripts/export_candidates.py"


rule gather_candidates:
    """Join the candidates of all series."""
    input:
        cohort=MANIFESTS / "cohort.json",
        folders=each_series(CANDIDATES / "{}"),
    output:
        tables("candidates", "candidate_series"),
    log:
        LOGS / "gather_candidates.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/gather_candidates.py"


rule judge_series:
    """Run the controls on one labelled series, and set all scores beside its masks."""
    input:
        image=STORES / "{series}/image.zarr",
        mask=STORES / "{series}/mask.zarr",
        probabilities=DETECTION / "{series}/probabilities.zarr",
        candidates=CANDIDATES / "{series}",
        bank=DETECTION / "bank.zarr",
        weights=DETECT_WEIGHTS,
    output:
        directory(DETECTION / "{series}/judged.zarr"),
    log:
        LOGS / "judge_series/{series}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(2000, image=6),
        gpu=GPU,
    params:
        backbone=DETECT_BACKBONE,
        missing_mask=config["cohort"]["missing_mask"],
        most=config["detect"]["candidates"],
        compute=pick("compute", "device", "precision"),
    script:
        "../workflow_scripts/judge_series.py"


rule evaluate_detection:
    """AUROC, average precision, FROC and sensitivity by size."""
    input:
        **COHORT,
        judged=each_series(DETECTION / "{}/judged.zarr"),
    output:
        **dict(zip(DETECTION_TABLES, tables(*DETECTION_TABLES))),
    log:
        LOGS / "evaluate_detection.log",
    conda:
        ENV
    resources:
        mem_mb=memory(judged=4),
    params:
        settings=pick("detect", "min_readers", "seed"),
    script:
        "../workflow_scripts/evaluate_detection.py"


rule plot_detection:
    """The detector beside its controls."""
    input:
        tables("detection", "froc", "detection_sizes"),
    output:
        figure("fig9_detection"),
    log:
        LOGS / "plot_detection.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_detection.py"
