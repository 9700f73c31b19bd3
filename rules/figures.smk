# Figures of the depth study. They read finished tables and arrays, and compute no result.


rule plot_depth:
    """AUROC against block, beside the controls."""
    input:
        tables("depth"),
    output:
        figure("fig1_layer_ablation"),
    log:
        LOGS / "plot_depth.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_depth.py"


rule plot_gate:
    """ROC curves of Gate 1."""
    input:
        tables("roc"),
    output:
        figure("fig2_gate1_roc"),
    log:
        LOGS / "plot_gate.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_gate.py"


rule plot_selectors:
    """Each selector's statistic and regret."""
    input:
        tables("selector_values", "selectors"),
    output:
        figure("fig3_selectors"),
    log:
        LOGS / "plot_selectors.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_selectors.py"


rule plot_mechanism:
    """AUROC against invariance, position and globalization."""
    input:
        tables("mechanism", "depth"),
    output:
        figure("fig4_mechanism"),
    log:
        LOGS / "plot_mechanism.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_mechanism.py"


rule plot_heat_maps:
    """A backbone's scores by block over a few slices, with the outline."""
    input:
        scores=SCORES / f"{{backbone}}/{DEPTH['splits'][0]}-{SEEDS[0]}.evaluation.zarr",
        slices=COHORT["slices"],
        images=series_stores("image"),
        masks=series_stores("mask"),
    output:
        figure("fig5_heat_maps_{backbone}"),
    log:
        LOGS / "plot_heat_maps/{backbone}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(1500, scores=5),
    params:
        scaling=scaling_of,
    script:
        "../workflow_scripts/plot_heat_maps.py"


rule plot_cross_objective:
    """All backbones side by side."""
    input:
        tables("cross_objective", "mechanism", "depth"),
    output:
        figure("fig6_cross_objective"),
    log:
        LOGS / "plot_cross_objective.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_cross_objective.py"


rule plot_cause:
    """AUROC after removing flip differences, beside the controls."""
    input:
        tables("cause"),
    output:
        figure("fig7_cause"),
    log:
        LOGS / "plot_cause.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=10),
    script:
        "../workflow_scripts/plot_cause.py"
