# lesionprobe: where do lesions live in a frozen vision transformer?

from pathlib import Path

from snakemake.utils import min_version

min_version("9.13")

# Config files merge key by key, so config.yaml is read only when no other file is given.
if not workflow.config_settings.configfiles and Path("config.yaml").is_file():

    configfile: "config.yaml"


include: "rules/common.smk"
include: "rules/resources.smk"
include: "rules/archive.smk"
include: "rules/ingest.smk"
include: "rules/depth_inputs.smk"
include: "rules/embed.smk"
include: "rules/score.smk"
include: "rules/evaluate.smk"
include: "rules/mechanism.smk"
include: "rules/detect.smk"
include: "rules/forecast.smk"
include: "rules/claims.smk"
include: "rules/figures.smk"


rule ingest:
    input:
        COHORT.values(),
        OVERLAYS,


rule localize:
    input:
        LOCALIZE,


rule mechanism:
    input:
        tables("mechanism", "cross_objective", "cause"),


rule detect:
    input:
        DETECT_RESULTS,
        figure("fig9_detection"),


rule forecast:
    input:
        FORECAST_RESULTS,


rule forecast_test:
    input:
        forecast_results("_test", "test"),


rule claims:
    input:
        rules.judge_claims.output,
        of_studies(
            depth=[*LOCALIZE, *rules.mechanism.input], detect=DETECT_RESULTS, forecast=FORECAST_RESULTS
        ),


rule figures:
    input:
        map(figure, of_studies(depth=DEPTH_FIGURES, forecast=["fig8_contrasts"], detect=["fig9_detection"])),
        of_studies(depth=[OVERLAYS]),


rule all:
    default_target: True
    input:
        rules.claims.input,
        rules.figures.input,


if not config["compute"]["keep_embeddings"]:
    put_embedding_last()
if workflow.output_settings.dryrun:
    show_disk()


onstart:
    show_disk(workflow.dag_settings.targets)


onsuccess:
    show_cohort_summary()
