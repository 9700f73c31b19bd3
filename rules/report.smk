# Provenance, and the one file to send.


include: "report_inputs.smk"


report: "report.rst"


rule write_provenance:
    """What one study was run with, and a methods paragraph from that."""
    input:
        unpack(study_inputs),
        code=code("write_provenance"),
    output:
        provenance("{study}"),
    log:
        LOGS / "write_provenance/{study}.log",
    wildcard_constraints:
        study="depth|detect|forecast|forecast_test",
    conda:
        ENV
    resources:
        mem_mb=memory(),
    params:
        config=COMPUTED_WITH,
        models=study_models,
        user_code=USER_CODE,
    script:
        "../workflow_scripts/write_provenance.py"


rule write_key:
    """The patient and the file behind each number of the report. It stays in the study."""
    input:
        tables=numbered_tables,
        code=code("write_key"),
    output:
        RESULTS / "report_key.tsv",
    log:
        LOGS / "write_key.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/write_key.py"


# Snakemake's own report prints the params of this rule, so they hold nothing that ours does not.
rule write_report:
    """Findings, figures, tables, pictures and refusals of the reported studies, in one HTML file."""
    input:
        unpack(reported_pictures),
        tables=reported_tables,
        key=rules.write_key.output,
        claims=REPORTS / "claims.md",
        pages=of_studies(depth=[REPORTS / "gate1.md"], forecast=[REPORTS / "forecast.md"]),
        figures=reported_figures(slice(1)),
        for_print=reported_figures(slice(1, None)),
        provenance=of_studies(**{study: [provenance(study)[0]] for study in FIGURES}),
        explorer=linked_explorer,
        tested=test_results,
        code=code("write_report"),
    output:
        page=RESULTS / "report.html",
        bundle=report(directory(RESULTS / "report_files"), patterns=[BUNDLED], category="{kind}"),
    log:
        LOGS / "write_report.log",
    conda:
        ENV
    resources:
        mem_mb=memory(tables=10),
    params:
        identify=config["report"]["identify"],
        title=config["report"]["title"],
        form=FORM,
        tested=test_written,
    script:
        "../workflow_scripts/write_report.py"
