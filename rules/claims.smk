# The papers' claims and the Gate 1 report.


rule collect_findings:
    """A source's results, under the names that claims refer to."""
    input:
        unpack(finding_tables),
        **TRUTH,
        scores=scorer_scores(),
        bank=BANKS / f"{{split}}-{SEEDS[0]}.zarr",
        code=code("collect_findings"),
    output:
        PARTS / "{source}/{split}/findings.tsv",
    log:
        LOGS / "collect_findings/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        seeds=SEEDS,
        scorers=list(SCORERS),
    script:
        "../workflow_scripts/collect_findings.py"


rule judge_claims:
    """Each claim of the papers beside our value, as a table and a page."""
    input:
        tables=of_studies(depth=tables("findings", "cross_objective"), forecast=tables("contrasts")),
        code=code("judge_claims"),
    output:
        table=TABLES / "claims.tsv",
        page=REPORTS / "claims.md",
    log:
        LOGS / "judge_claims.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/judge_claims.py"


rule report_gate:
    """PASS, FAIL or UNRESOLVED, from the numbers."""
    input:
        tables=tables("gate1", "dice", "variants"),
        code=code("report_gate"),
    output:
        REPORTS / "gate1.md",
    log:
        LOGS / "report_gate.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/report_gate.py"
