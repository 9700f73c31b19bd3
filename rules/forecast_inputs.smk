# What the rules of forecast.smk read.

from lesionprobe.forecast.data.covariates import sheet_covariates
from lesionprobe.forecast.data.visit_sheet import visits_digest

FORECAST = config["forecast"]
VISITS = FORECAST["cohort"]
VISITS_PHANTOM = FORECASTS / "phantom"


def visit_files(wildcards):
    if VISITS["source"] == "idc":
        return archive_files(VISIT_DOWNLOADS)
    if VISITS["source"] == "planted":
        return {"series": COHORT["series"], "summary": COHORT["summary"]}
    return {"phantom": VISITS_PHANTOM} if VISITS["source"] == "phantom" else {}


def visits_listing(wildcards):
    table = attributes_digest(VISITS["attributes"], VISITS.get("path", "."))
    if VISITS["source"] == "sheet":
        columns = sheet_covariates(VISITS, FORECAST["covariates"])
        return visits_digest(VISITS["path"], FORECAST["visits"], columns) + table
    return (folder_digest(VISITS["path"]) if VISITS["source"] == "folder" else "") + table


def visits_settings(wildcards):
    return {
        key: VISITS[key] for key in ("source", "path", "exclude", "attributes", "planted") if key in VISITS
    }


def patient_manifest(wildcards):
    checkpoints.scan_visits.get()
    return FORECASTS / f"manifests/{wildcards.key}.json"


def patient_keys(*partitions):
    index = json.loads(Path(checkpoints.scan_visits.get().output[0]).read_bytes())
    return [entry["key"] for entry in index if entry["partition"] in partitions]


def each_patient(pattern, *partitions):
    """A path for every patient of the named partitions, which may be wildcards."""

    def paths(wildcards):
        return [
            pattern.format(key) for key in patient_keys(*(name.format(**wildcards) for name in partitions))
        ]

    return paths


class ByPartition(Batched):
    """One batch for each partition, so that no job of the target `forecast` has a test patient."""

    def batch(self, wildcards):
        return batches.Batch(series=dict.fromkeys(patient_keys(wildcards.batch), ""), files=self.files)

    def receipt_of_series(self, wildcards):
        partitions = (name for name in ("train", "validation", "test") if wildcards.key in patient_keys(name))
        return [self.receipt.format(batch=name) for name in partitions]


REGISTRATIONS = ByPartition("draw_registrations", [FORECASTS / "pictures/{series}.png"], seconds=None)


def encoder_weights(wildcards):
    return FORECAST.get("weights") or WEIGHTS / f"{FORECAST['encoder']}.safetensors"


def audited(wildcards):
    return "test" if wildcards.held_back else "validation"


def audited_latents(wildcards):
    return FORECASTS / f"latents/{audited(wildcards)}.zarr"


def forecast_results(held_back, *partitions):
    return [
        REPORTS / f"forecast{held_back}.md",
        *figure(f"fig8_contrasts{held_back}"),
        TABLES / f"forecast_patients{held_back}.tsv",
        *expand(REGISTRATIONS.receipt, batch=partitions),
    ]


def tabulated_patients(wildcards):
    partitions = ["train", "validation", audited(wildcards)]
    return each_patient(FORECASTS / "visits/{}.zarr", *partitions)(wildcards)


FORECAST_RESULTS = forecast_results("", "train", "validation")
