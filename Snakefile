# lesionprobe: where do lesions live in a frozen vision transformer?

from pathlib import Path

from snakemake.utils import min_version

min_version("9.13")

# Config files merge key by key, so config.yaml is read only when no other file is given.
if not workflow.config_settings.configfiles and Path("config.yaml").is_file():

    configfile: "config.yaml"


include: "rules/common.smk"
include: "rules/ingest.smk"
include: "rules/depth_inputs.smk"
include: "rules/embed.smk"
include: "rules/score.smk"
include: "rules/evaluate.smk"
include: "rules/mechanism.smk"
include: "rules/claims.smk"
include: "rules/figures.smk"


rule ingest:
    input:
        COHORT.values(),
        each_series("results/overlays/{}.png"),


rule localize:
    input:
        LOCALIZE,


rule mechanism:
    input:
        tables("mechanism", "cross_objective", "cause"),


rule claims:
    input:
        rules.judge_claims.output,
        LOCALIZE,
        rules.mechanism.input,


rule figures:
    input:
        [figure(name) for name in DEPTH_FIGURES],


rule all:
    default_target: True
    input:
        each_series("results/overlays/{}.png"),
        rules.claims.input,
        rules.figures.input,


onsuccess:
    show_cohort_summary()
