# From a cohort's files to an image store and a mask store per series, and their tables.


include: "ingest_inputs.smk"


wildcard_constraints:
    series="[0-9a-f]{16}",


rule make_phantom:
    """Write a synthetic cohort as CT and DICOM-SEG files."""
    output:
        directory(PHANTOM),
    log:
        LOGS / "make_phantom.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    params:
        settings=config["cohort"]["phantom"],
    script:
        "../workflow_scripts/make_phantom.py"


checkpoint scan_cohort:
    """Read the sheet or every DICOM header, and write the index and beside it two manifests per series."""
    input:
        unpack(cohort_files),
    output:
        cohort=MANIFESTS / "cohort.json",
    log:
        LOGS / "scan_cohort.log",
    conda:
        ENV
    resources:
        mem_mb=memory(4000),
    params:
        source=SOURCE,
        path=place_of(config["cohort"]),
        listing=cohort_listing,
        settings=pick("cohort", "ignore", "exclude", "tolerance_mm", "modality"),
    script:
        "../workflow_scripts/scan_cohort.py"


rule ingest_image:
    """Store the rescaled pixels of one series."""
    input:
        manifest=manifest_of("image"),
    output:
        directory(STORES / "{series}/image.zarr"),
    log:
        LOGS / "ingest_image/{series}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(manifest=8),
    script:
        "../workflow_scripts/ingest_image.py"


rule ingest_mask:
    """Lay the masks of one series on its grid."""
    input:
        manifest=manifest_of("mask"),
        image=STORES / "{series}/image.zarr",
    output:
        directory(STORES / "{series}/mask.zarr"),
    log:
        LOGS / "ingest_mask/{series}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(image=3),
    params:
        settings=pick(
            "cohort",
            "lesion_segments",
            "organ_segments",
            "fractional_threshold",
            "repair_orientation",
            "tolerance_mm",
        ),
    script:
        "../workflow_scripts/ingest_mask.py"


rule tabulate_cohort:
    """List every series and slice. It succeeds whatever was refused, so that the tables can say why."""
    input:
        cohort=MANIFESTS / "cohort.json",
        images=each_series(STORES / "{}/image.zarr"),
        masks=each_series(STORES / "{}/mask.zarr"),
    output:
        series=TABLES / "series.tsv",
        slices=TABLES / "slices.tsv",
    log:
        LOGS / "tabulate_cohort.log",
    conda:
        ENV
    resources:
        mem_mb=memory(images=0.01),
    params:
        missing_mask=config["cohort"]["missing_mask"],
    script:
        "../workflow_scripts/tabulate_cohort.py"


rule check_cohort:
    """Stop if the cohort cannot be evaluated, and otherwise sum it up."""
    input:
        cohort=MANIFESTS / "cohort.json",
        series=TABLES / "series.tsv",
    output:
        TABLES / "cohort.txt",
    log:
        LOGS / "check_cohort.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    params:
        settings=pick("cohort", "lesion_segments", "organ_segments"),
    script:
        "../workflow_scripts/check_cohort.py"


rule draw_overlay:
    """The outline on the largest lesion slice of one series, to check by eye."""
    input:
        image=STORES / "{series}/image.zarr",
        mask=STORES / "{series}/mask.zarr",
    output:
        RESULTS / "overlays/{series}.png",
    log:
        LOGS / "draw_overlay/{series}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    params:
        scaling=scaling_of,
    script:
        "../workflow_scripts/draw_overlay.py"
