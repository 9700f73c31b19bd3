# Ways to look at a run. They read finished scores and tables.


include: "explorer_inputs.smk"


rule write_explorer:
    """The page on which to scroll through slices and blocks."""
    input:
        unpack(explored_scores),
        unpack(explored_results),
        **batches(images=IMAGES, masks=MASKS),
        anatomy=ANATOMY,
        code=code("write_explorer"),
    output:
        RESULTS / "explorer/index.html",
        directory(RESULTS / "explorer/data"),
    log:
        LOGS / "write_explorer.log",
    conda:
        ENV
    resources:
        mem_mb=memory(4000, tables=4),
    params:
        settings=config["explorer"],
        sources=explored_sources,
        scorers=list(SCORERS),
        scaling=scaling_of,
    script:
        "../workflow_scripts/write_explorer.py"


rule export_heat_maps:
    """A backbone's scores as NIfTI or PNG, on each image's own grid."""
    input:
        **batches(images=IMAGES),
        scores=lambda wildcards: first_scores(wildcards.backbone),
        choices=PARTS / f"{{backbone}}/{DEPTH['splits'][0]}/selector_values.tsv",
        curves=PARTS / f"{{backbone}}/{DEPTH['splits'][0]}/curves.tsv",
        code=code("export_heat_maps"),
    output:
        directory(RESULTS / "heat_maps/{backbone}"),
    log:
        LOGS / "export_heat_maps/{backbone}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(3000, scores=4),
    params:
        settings=config["heat_maps"],
        scorers=list(SCORERS),
    script:
        "../workflow_scripts/export_heat_maps.py"
