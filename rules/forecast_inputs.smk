# What the rules of forecast.smk read.

from lesionprobe.ingest.visits.patient import PARTITIONS
from lesionprobe.ingest.visits.visit_sheet import read_patients, visits_digest

FORECAST = config["forecast"]
VISITS = FORECAST["cohort"]
VISITS_PHANTOM = FORECASTS / "phantom"
VISIT_MANIFESTS = FORECASTS / "manifests"
VISIT_STORE = FORECASTS / "visits/{key}.zarr"
# What the workflow has made of them. The `patient_digest` tells whether that has changed.
PATIENT_FILES = {
    "planted": batches(images=IMAGES, masks=MASKS, watched=False),
    "phantom": {"phantom": ancient(VISITS_PHANTOM)},
}.get(VISITS["source"], {})
if VISITS["source"] == "sheet":
    with stop_on_mistake():  # From a rule's function, Snakemake would show it under a traceback.
        read_patients(VISITS["path"], FORECAST["visits"], VISITS["columns"])


def visit_files(wildcards):
    if VISITS["source"] == "idc":
        return archive_files(VISIT_DOWNLOADS)
    if VISITS["source"] == "planted":
        return {"series": COHORT["series"], "summary": COHORT["summary"], "anatomy": ANATOMY}
    return {"phantom": VISITS_PHANTOM} if VISITS["source"] == "phantom" else {}


def visits_listing(wildcards):
    table = attributes_digest(VISITS["attributes"], VISITS.get("path", "."))
    if VISITS["source"] == "sheet":
        return visits_digest(VISITS["path"], FORECAST["visits"], VISITS["columns"]) + table
    return (folder_digest(VISITS["path"]) if VISITS["source"] == "folder" else "") + table


def visits_settings(wildcards):
    return {
        key: VISITS[key]
        for key in ("source", "path", "columns", "exclude", "attributes", "planted")
        if key in VISITS
    }


def visits_reading(wildcards):
    """A sheet's files are read as those of `cohort` would be."""
    keys = ("channel", "modality", "accept", *MASK_KEYS) if VISITS["source"] == "sheet" else ()
    return {key: config["cohort"][key] for key in keys if key in config["cohort"]}


def patient_digest(wildcards):
    return plan_of("scan_visits").get(wildcards.key, {}).get("digest")


def patients(partitions):
    """Inputs: the scan, and as `visits` the store of each patient in the `partitions(wildcards)`."""

    def keys(plan, wildcards):
        return [key for name in partitions(wildcards) for key in plan if plan[key]["partition"] == name]

    return {
        "scanned": after("scan_visits"),
        "visits": planned("scan_visits", VISIT_STORE, keys, "0" * 16, KEY),
    }


def earlier_partitions(wildcards):
    """A copy of one of their patients is not encoded."""
    return PARTITIONS[: PARTITIONS.index(wildcards.partition)]


def encoder_weights(wildcards):
    return FORECAST.get("weights") or WEIGHTS / f"{FORECAST['encoder']}.safetensors"


def audited(held_back):
    return "test" if held_back else "train" if FORECAST["folds"] else "validation"


def audited_folds(held_back):
    """The test patients get one model, which all the others have trained."""
    return None if held_back else FORECAST["folds"]


def model_paths(pattern, held_back):
    folders = [f"folds/{fold}/" for fold in range(audited_folds(held_back) or 0)]
    return [pattern.format(folder) for folder in folders or [""]]


def audited_models(pattern):
    return lambda wildcards: model_paths(pattern, wildcards.held_back)


def audited_name(wildcards):
    return "cross-validated" if audited_folds(wildcards.held_back) else audited(wildcards.held_back)


def left_out_fold(wildcards):
    if not wildcards.fold:
        return {"fold": None, "folds": 0}
    return {"fold": int(Path(wildcards.fold).name), "folds": FORECAST["folds"]}


def audited_latents(wildcards):
    return FORECASTS / f"latents/{audited(wildcards.held_back)}.zarr"


def forecast_results(held_back):
    return [
        REPORTS / f"forecast{held_back}.md",
        *figure(f"fig8_contrasts{held_back}"),
        TABLES / f"forecast_patients{held_back}.tsv",
        FORECASTS / f"pictures{held_back}",
    ]


def tabulated(wildcards):
    return dict.fromkeys(["train", "validation", audited(wildcards.held_back)])


FORECAST_RESULTS = forecast_results("")
