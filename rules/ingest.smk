# From a cohort's files to an image store and a mask store per series, and their tables.


include: "ingest_inputs.smk"


wildcard_constraints:
    series="[0-9a-f]{16}",
    batch="b[01]*",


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
    """Read the sheet, the names or every DICOM header, and write the index and two manifests per series."""
    input:
        unpack(cohort_files),
    output:
        work=MANIFESTS / "work.json",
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
        settings=scan_settings,
    script:
        "../workflow_scripts/scan_cohort.py"


rule ingest_image:
    """Store the rescaled pixels of a batch of series."""
    input:
        IMAGES.after(),
    output:
        IMAGES.receipt,
    log:
        LOGS / "ingest_image/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=IMAGES.memory(file=8),
    params:
        batch=IMAGES.batch,
    script:
        "../workflow_scripts/ingest_image.py"


rule ingest_mask:
    """Lay the masks of a batch of series on their grids, and draw each outline to check by eye."""
    input:
        images=MASKS.after(IMAGES),
    output:
        MASKS.receipt,
    log:
        LOGS / "ingest_mask/{batch}.log",
    conda:
        ENV
    resources:
        mem_mb=MASKS.memory(image=3),
    params:
        batch=MASKS.batch,
        scaling=scaling_of,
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
        masks=MASKS.receipts,
    output:
        series=TABLES / "series.tsv",
        slices=TABLES / "slices.tsv",
    log:
        LOGS / "tabulate_cohort.log",
    conda:
        ENV
    resources:
        mem_mb=memory(masks=30),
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


# The rules below run nothing. They let a user ask for one series' file, which its batch writes.


rule series_image:
    """The image store of one series."""
    input:
        IMAGES.receipt_of_series,
    output:
        directory(IMAGE_STORE),
    resources:
        mem_mb=0,


rule series_mask:
    """The mask store of one series."""
    input:
        MASKS.receipt_of_series,
    output:
        directory(MASK_STORE),
    resources:
        mem_mb=0,


rule draw_overlay:
    """The outline on the largest lesion slice of one series."""
    input:
        MASKS.receipt_of_series,
    output:
        OVERLAY,
    resources:
        mem_mb=0,
