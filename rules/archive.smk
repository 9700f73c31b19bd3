# Downloads from the Imaging Data Commons.


rule download_series:
    """Fetch one image series and its SEGs. The files are no output, so a failed attempt keeps them."""
    output:
        DOWNLOADS + "/{download,[0-9a-f-]{36}}.json",
    log:
        "results/logs/download_series/{download}.log",
    retries: config["download_retries"]
    conda:
        ENV
    resources:
        mem_mb=2500,
    params:
        counts=lambda wildcards: archive_jobs()[wildcards.download],
    script:
        "../workflow_scripts/download_series.py"


rule write_terms:
    """The licence and the citations that the downloaded data asks for."""
    output:
        f"{DOWNLOADS}/LICENCE.txt",
    log:
        "results/logs/write_terms.log",
    conda:
        ENV
    params:
        collection=config["cohort"]["idc"]["collection"],
        dois=lambda wildcards: sorted(set(archive_selection().doi)),
    script:
        "../workflow_scripts/write_terms.py"
