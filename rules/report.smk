# Provenance, and the one file to send.


include: "report_inputs.smk"


report: "report.rst"


rule write_provenance:
    """What one study was run with, and a methods paragraph from that."""
    input:
        unpack(study_inputs),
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


rule write_report:
    """Findings, figures, tables, pictures and refusals of the config's studies, in one HTML file."""
    input:
        unpack(reported_pictures),
        tables=downloadable(tables("claims", *of_studies(**REPORTED_TABLES)), "Tables"),
        pages=expand(
            REPORTS / "{name}.md", name=["claims", *of_studies(depth=["gate1"], forecast=["forecast"])]
        ),
        figures=[RESULTS / f"figures/{name}.png" for name in FIGURES],
        for_print=downloadable([path for name in FIGURES for path in figure(name)[1:]], "Figures"),
        provenance=[provenance(study)[0] for study in config["studies"]],
        explorer=linked_explorer,
    output:
        RESULTS / "report.html",
    log:
        LOGS / "write_report.log",
    conda:
        ENV
    resources:
        mem_mb=memory(tables=10),
    script:
        "../workflow_scripts/write_report.py"
