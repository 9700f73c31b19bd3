# Figures of the depth study. They read finished tables and arrays, and compute no result.


rule plot_depth:
    """AUROC against block, beside the controls."""
    input:
        tables("depth"),
    output:
        figure("fig1_layer_ablation"),
    log:
        "results/logs/plot_depth.log",
    conda:
        ENV
    params:
        code=code("figures.depth"),
    script:
        "../workflow_scripts/plot_depth.py"
