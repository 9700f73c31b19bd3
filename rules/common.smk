# The checked config, and the names that all stages share.

import re
import time
from functools import cache

from lesionprobe.encoders.catalog import BUILT_IN, NO_BACKBONE, common_grid, resolve_backbones
from lesionprobe.figures.settings import FigureSettings, picture_suffixes
from lesionprobe.files.listing import write_whole
from lesionprobe.files.paths import (
    BANKS,
    CANDIDATES,
    DETECTION,
    DONE,
    EMBEDDINGS,
    EVALUATIONS,
    EXPORTS,
    FEATURES,
    FORECASTS,
    IMAGES,
    IMPLANTS,
    LOGS,
    MANIFESTS,
    MASKS,
    OUTLINES,
    OVERLAYS,
    PARTS,
    PLAN,
    PREDICTIONS,
    PROVENANCE,
    REPORTS,
    RESULTS,
    SAMPLES,
    SCORES,
    TABLES,
    VISITS_PLAN,
    WEIGHTS,
)
from lesionprobe.project.blocks import check_blocks
from lesionprobe.project.config import resolve_config
from lesionprobe.project.earlier_splits import check_earlier_splits
from lesionprobe.base.errors import stop_on_mistake
from lesionprobe.project.fingerprint import script_code
from lesionprobe.project.stated_split import states_split
from lesionprobe.project.user_code import user_code
from lesionprobe.base.jobs import mistakes_since

with stop_on_mistake():
    names_split = "splits" in (config.get("depth") or {})
    config = resolve_config(config)
    if not names_split and states_split(config["cohort"]):
        config["depth"]["splits"] = ["holdout"]
    check_earlier_splits(config, Path(RESULTS))
    if workflow.is_main_process:
        check_blocks(config)
    BACKBONES = resolve_backbones(config["backbones"])
    GRID = common_grid(BACKBONES.values(), config["input"]["size"], config["input"]["grid"])
    PICTURES = picture_suffixes(config["figures"]["formats"])
    LOOK = {key: value for key, value in config["figures"].items() if key != "formats"}
    STYLE_TEXT = FigureSettings(**LOOK).style_text()  # A missing font stops the run before it computes.

STARTED = time.time()
MODELS = BUILT_IN | BACKBONES  # All that weights can be prepared for.
ANATOMY_CODE = user_code(config["cohort"]["anatomy"])  # for the params of each rule that runs the anatomy
ENV = "../envs/lesionprobe.yaml"
COHORT = {
    "summary": TABLES / "cohort.txt",
    "series": TABLES / "series.tsv",
    "slices": TABLES / "slices.tsv",
}


wildcard_constraints:
    backbone="|".join(map(re.escape, BACKBONES)),
    model="|".join(map(re.escape, MODELS)),
    source="|".join(map(re.escape, [*BACKBONES, NO_BACKBONE])),
    split="crossfit|holdout",
    seed=r"\d+",
    purpose="evaluation|selector",


def tables(*names):
    return [TABLES / f"{name}.tsv" for name in names]


def figure(name):
    """Its pictures, and the table of its points."""
    return [RESULTS / f"figures/{name}.{suffix}" for suffix in (*PICTURES, "tsv")]


def targets():
    """Snakemake knows them only once it has read the rules, so only an input function can ask."""
    return set(workflow.dag_settings.targets if workflow.dag_settings else ())


def is_wanted(target, path):
    """Whether this study has made the target's file or is making it. The report asks for no other."""
    return Path(path).exists() or bool({target, str(path)} & targets())


@cache
def reported_studies():
    """Asked for by itself, the report is of what has been run. Otherwise it is of the config's studies."""
    made = {
        "depth": ("localize", "auroc"),
        "detect": ("detect", "detection"),
        "forecast": ("forecast", "contrasts"),
    }
    run = [study for study, (target, table) in made.items() if is_wanted(target, TABLES / f"{table}.tsv")]
    whole = not targets() or targets() & {"all", "claims", "figures", "fetch"}
    has_run = run or is_wanted("outline", TABLES / "candidate_series.tsv")
    if has_run and not (whole and workflow.is_main_process):
        return run
    return [*config["studies"], *({"detect"} & set(run) - set(config["studies"]))]


def of_studies(**by_study):
    """Input: the items of the reported studies."""
    return lambda wildcards: [item for study in reported_studies() for item in by_study.get(study, [])]


# Of `cohort`: how a mask is read.
MASK_KEYS = (
    *("lesion_segments", "organ_segments", "ignore_segments", "mask_background"),
    *("fractional_threshold", "repair_orientation", "tolerance_mm"),
)


def pick(section, *keys):
    """Only the settings that a rule reads, so that the others do not rerun it."""
    return {key: config[section][key] for key in keys}


def backbone_code(wildcards):
    """The hash of a factory's code."""
    return user_code(MODELS[wildcards.get("backbone") or wildcards.model].factory)


def scaling_of(wildcards):
    """A backbone that was trained on a window of its own keeps it."""
    own = BACKBONES[wildcards.backbone].window if "backbone" in wildcards.keys() else None
    return {"method": config["input"]["scaling"], "window": own or config["input"]["window"]}


def results_folder():
    """Where `results` is, after a module's `prefix` or a storage plugin has moved it."""
    return Path(rules.scan_cohort.output.plan).parents[1]


def code(script):
    """Input: a file that holds the hash of a script and of all that it imports from the library.

    It is as new as this run, and Snakemake passes over it only where it has recorded the same checksum. So
    an output is remade after an edit, and also without a record, as in a copy that lacks `.snakemake`.
    """
    return f".snakemake/code/{script}"


def write_code():
    for declared in workflow.modifier.rules if workflow.is_main_process else []:
        if file := declared.input.get("code"):
            script = workflow.sourcecache.get_path(declared.basedir.join(declared.script))
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            write_whole(Path(file), script_code(script, workflow.source_cache_path / "lesionprobe"))
            if file.is_storage:
                file.storage_object.store_object()


def show_cohort_summary():
    """Only if this run has checked the cohort, or has found the check up to date."""
    summary = Path(rules.check_cohort.output[0])
    if summary.is_file() and any(str(summary) in job.output for job in workflow.dag.jobs):
        logger.warning(summary.read_text(encoding="utf-8").strip())


def show_mistakes():
    """Again at the end, because other jobs' output has scrolled them away."""
    for message in mistakes_since(LOGS, STARTED):
        logger.error(f"\n{message}\n")
