# The forecast study. Only the target `forecast_test` asks for anything made from a test patient's pixels.


include: "forecast_inputs.smk"


wildcard_constraints:
    partition="train|validation|test",
    held_back="|_test",
    fold=r"|folds/\d+/",


rule make_visits_phantom:
    """Write a synthetic longitudinal cohort as I-SPY2's DICOM is."""
    input:
        code=code("make_visits_phantom"),
    output:
        directory(VISITS_PHANTOM),
    log:
        LOGS / "make_visits_phantom.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    params:
        settings=VISITS["phantom"],
    script:
        "../workflow_scripts/make_visits_phantom.py"


checkpoint scan_visits:
    """Find each patient's visits, split the patients, and write a manifest for each."""
    input:
        unpack(visit_files),
        code=code("scan_visits"),
    output:
        done=touch(FORECASTS / DONE),
        plan=VISITS_PLAN,
        manifests=directory(VISIT_MANIFESTS),
    log:
        LOGS / "scan_visits.log",
    conda:
        ENV
    resources:
        mem_mb=memory(4000),
    params:
        cohort=visits_settings,
        path="" if VISITS["source"] == "planted" else place_of(VISITS),
        listing=visits_listing,
        reading=visits_reading,
        anatomy=config["cohort"]["anatomy"],
        anatomy_code=ANATOMY_CODE,
        settings=pick("forecast", "visits", "covariates", "stratum", "shares"),
        in_folds=bool(FORECAST["folds"]),
    script:
        "../workflow_scripts/scan_visits.py"


rule prepare_patient:
    """Register the visits of one patient, check the coverage, and crop."""
    input:
        **PATIENT_FILES,
        manifests=ancient(VISIT_MANIFESTS),
        listed=after("scan_visits"),
        code=code("prepare_patient"),
    output:
        directory(VISIT_STORE),
    log:
        LOGS / "prepare_patient/{key}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(3000),
    params:
        files=patient_digest,
        settings=pick("forecast", "scaling", "window", "crop", "registration"),
        seed=FORECAST["seed"],
    script:
        "../workflow_scripts/prepare_patient.py"


rule draw_registrations:
    """The registered visits of each patient, to check by eye."""
    input:
        **patients(lambda wildcards: ["test"] if wildcards.held_back else ["train", "validation"]),
        code=code("draw_registrations"),
    output:
        directory(FORECASTS / "pictures{held_back}"),
    log:
        LOGS / "draw_registrations{held_back}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/draw_registrations.py"


rule tabulate_patients:
    """Who is in the study, and who is excluded and why."""
    input:
        **patients(tabulated),
        manifests=VISIT_MANIFESTS,
        code=code("tabulate_patients"),
    output:
        TABLES / "forecast_patients{held_back}.tsv",
    log:
        LOGS / "tabulate_patients{held_back}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    script:
        "../workflow_scripts/tabulate_patients.py"


rule encode_visits:
    """The frozen latents of one partition."""
    input:
        **patients(lambda wildcards: [wildcards.partition]),
        earlier=patients(earlier_partitions)["visits"],
        weights=encoder_weights,
        code=code("encode_visits"),
    output:
        directory(FORECASTS / "latents/{partition}.zarr"),
        compute=PROVENANCE / "jobs/forecast/encode-{partition}.json",
    log:
        LOGS / "encode_visits/{partition}.log",
    conda:
        ENV
    threads: threads_by_size("visits", 10)
    resources:
        mem_mb=memory(3000, visits=3),
        gpu=GPU,
    params:
        backbone=asdict(MODELS[FORECAST["encoder"]]) if FORECAST["encoder"] in MODELS else None,
        block=FORECAST["block"],
        slabs=FORECAST["slabs"],
        audited=lambda wildcards: wildcards.partition != "train" or bool(FORECAST["folds"]),
        compute=pick("compute", "device", "precision"),
    script:
        "../workflow_scripts/encode_visits.py"


rule fit_baseline:
    """Shrinkage and the reduced-rank map, on the training patients alone."""
    input:
        FORECASTS / "latents/train.zarr",
        code=code("fit_baseline"),
    output:
        directory(FORECASTS / "{fold}baseline.zarr"),
    log:
        LOGS / "{fold}fit_baseline.log",
    conda:
        ENV
    threads: threads_by_size("all", 20)
    resources:
        mem_mb=memory(all=6),
    params:
        settings=FORECAST["baseline"],
        fold=left_out_fold,
        seed=FORECAST["seed"],
    script:
        "../workflow_scripts/fit_baseline.py"


rule train_correction:
    """The neural correction, on the training patients alone. A killed job resumes at its last epoch."""
    input:
        train=FORECASTS / "latents/train.zarr",
        baseline=FORECASTS / "{fold}baseline.zarr",
        code=code("train_correction"),
    output:
        FORECASTS / "{fold}correction.safetensors",
        compute=PROVENANCE / "jobs/forecast/{fold}correction.json",
    log:
        LOGS / "{fold}train_correction.log",
    conda:
        ENV
    threads: threads_by_size("train", 20)
    resources:
        mem_mb=memory(2000, all=3),
        gpu=GPU,
    params:
        settings=FORECAST["correction"],
        fold=left_out_fold,
        seed=FORECAST["seed"],
        device=config["compute"]["device"],
    script:
        "../workflow_scripts/train_correction.py"


rule audit_forecast:
    """P³ for the correction, the baseline and the complete forecast."""
    input:
        train=FORECASTS / "latents/train.zarr",
        audited=audited_latents,
        baselines=audited_models(FORECASTS / "{}baseline.zarr"),
        corrections=audited_models(FORECASTS / "{}correction.safetensors"),
        code=code("audit_forecast"),
    output:
        contrasts=TABLES / "contrasts{held_back}.tsv",
        losses=TABLES / "forecast_losses{held_back}.tsv",
        errors=TABLES / "forecast_errors{held_back}.tsv",
        kept=TABLES / "forecast_kept{held_back}.tsv",
        strata=TABLES / "forecast_strata{held_back}.tsv",
        sizes=TABLES / "forecast_sizes{held_back}.tsv",
        power=TABLES / "forecast_power{held_back}.tsv",
    log:
        LOGS / "audit_forecast{held_back}.log",
    conda:
        ENV
    threads: threads_by_size("train", 20)
    resources:
        mem_mb=memory(3000, all=3),
        gpu=GPU,
    params:
        settings=FORECAST["audit"],
        shares=FORECAST["correction"]["shares"],
        seed=FORECAST["seed"],
        encoder=FORECAST["encoder"],
        partition=audited_name,
        folds=lambda wildcards: audited_folds(wildcards.held_back),
        device=config["compute"]["device"],
    script:
        "../workflow_scripts/audit_forecast.py"


rule report_forecast:
    """The verdict, the paper's two tables, the exclusions, and the patients that a study needs."""
    input:
        tables=tables(
            "contrasts{held_back}",
            *(
                f"forecast_{name}{{held_back}}"
                for name in ("errors", "patients", "kept", "power", "strata", "sizes")
            ),
        ),
        code=code("report_forecast"),
    output:
        REPORTS / "forecast{held_back}.md",
    log:
        LOGS / "report_forecast{held_back}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/report_forecast.py"


rule plot_contrasts:
    """The forest plot."""
    input:
        tables("contrasts{held_back}"),
        code=code("plot_contrasts"),
    output:
        figure("fig8_contrasts{held_back}"),
    log:
        LOGS / "plot_contrasts{held_back}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    params:
        look=LOOK,
        style=STYLE_TEXT,
    script:
        "../workflow_scripts/plot_contrasts.py"
