# lesionprobe: where do lesions live in a frozen encoder?

from pathlib import Path

from snakemake.utils import min_version

from lesionprobe.base.errors import stop_on_mistake
from lesionprobe.project.config_file import holds_settings
from lesionprobe.project.forked_jobs import fork_jobs

# Priorities can be functions from 9.17, but until 9.20 a profile's runtime is read as seconds.
min_version("9.20")

# Config files merge key by key, so config.yaml is read only when no other file is given.
# A module's parent hands over the config, and its files are its own affair.
GIVEN = workflow.config_settings.configfiles
with stop_on_mistake():
    CHECKED = [] if workflow.modifier.skip_configfile else GIVEN or Path().glob("config.yaml")
    FILLED = [path for path in CHECKED if holds_settings(path)]

if FILLED and not GIVEN:

    configfile: "config.yaml"


include: "rules/common.smk"
include: "rules/resources.smk"
include: "rules/planned.smk"
include: "rules/upkeep.smk"
include: "rules/archive.smk"
include: "rules/ingest.smk"
include: "rules/anatomy.smk"
include: "rules/depth_inputs.smk"
include: "rules/embed.smk"
include: "rules/score.smk"
include: "rules/evaluate.smk"
include: "rules/mechanism.smk"
include: "rules/detect.smk"
include: "rules/forecast.smk"
include: "rules/claims.smk"
include: "rules/figures.smk"
include: "rules/report.smk"
include: "rules/explorer.smk"


rule fetch:
    input:
        fetched,


rule ingest:
    input:
        COHORT.values(),
        OVERLAYS,
        **batches(images=IMAGES, masks=MASKS),


rule localize:
    input:
        LOCALIZE,
        provenance("depth"),


rule mechanism:
    input:
        tables("mechanism", "cross_objective", "cause", *EDIT_TABLES),
        provenance("depth"),


rule outline:
    input:
        OUTLINE_RESULTS,


rule detect:
    input:
        DETECT_RESULTS,
        [figure(name) for name in DETECT_FIGURES],
        provenance("detect"),


rule forecast:
    input:
        FORECAST_RESULTS,
        provenance("forecast"),


rule forecast_test:
    input:
        forecast_results("_test"),
        provenance("forecast_test"),
        of_studies(forecast=[page for page in [RESULTS / "report.html"] if Path(page).exists()]),


rule claims:
    input:
        rules.judge_claims.output,
        of_studies(
            depth=[*LOCALIZE, *rules.mechanism.input], detect=DETECT_RESULTS, forecast=FORECAST_RESULTS
        ),


rule figures:
    input:
        reported_figures(),
        of_studies(depth=[OVERLAYS, *rules.write_key.output]),


rule paper_figure_1:
    input:
        rules.plot_paper.output.depth,


rule paper_figure_6:
    input:
        rules.plot_paper.output.objectives,


rule report:
    input:
        rules.write_report.output.page,


rule explorer:
    input:
        rules.write_explorer.output,


rule heat_maps:
    input:
        expand(RESULTS / "heat_maps/{backbone}", backbone=BACKBONES),


rule all:
    default_target: True
    input:
        rules.claims.input,
        rules.figures.input,
        rules.report.input,


write_code()
save_edits()
if workflow.output_settings.dryrun:
    show_disk()


onstart:
    if workflow.local_exec:
        fork_jobs()
    open_cache()
    outdated.note_cohorts(results_folder())
    share_memory()
    show_disk(workflow.dag_settings.targets)


onsuccess:
    close_cache()
    show_cohort_summary()
    set_aside_outdated(succeeded=True)
    show_kept()


onerror:
    close_cache()
    set_aside_outdated(succeeded=False)
    show_kept()
    show_mistakes()
