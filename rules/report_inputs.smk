# What the rules of report.smk read.

REPORTED_TABLES = {
    "depth": [
        *("series", "auroc", "depth", "patients", "subgroups", "notes", "selection", "selectors"),
        *("gate1", "dice", "variants", "mechanism", "cross_objective", "cause"),
        *("curves", "strata", "sweep", "rarest", "pruning", "recommendation", *EDIT_TABLES),
        *BACKBONE_TABLES,
        *(["search_error"] if DEPTH["search"] == "approximate" else []),
    ],
    "detect": ["series", *OUTLINE_TABLES, *DETECTION_TABLES, "label_curve"],
    "forecast": [
        "contrasts",
        *(
            f"forecast_{name}"
            for name in ("errors", "losses", "patients", "kept", "power", "strata", "sizes")
        ),
    ],
}
FIGURES = {"depth": DEPTH_FIGURES, "forecast": ["fig8_contrasts"], "detect": DETECT_FIGURES}
# How results are shown changes none of them, so it leaves the provenance alone.
COMPUTED_WITH = {key: value for key, value in config.items() if key not in ("figures", "report")}
# `--report` runs no job. With a folder for each form, it finds nothing of a report in the other form.
FORM = "identified" if config["report"]["identify"] else "numbered"
BUNDLED = f"{FORM}/{{kind}}/{{name}}"
FACTORIES = [backbone.factory for backbone in BACKBONES.values() if backbone.factory]
REFERENCES = filter(
    is_reference, [config["cohort"]["anatomy"], config["detect"]["refiner"], *DEPTH["scorers"], *FACTORIES]
)
with stop_on_mistake():
    USER_CODE = {reference: user_code(reference) for reference in REFERENCES}


def provenance(study):
    return multiext(PROVENANCE / f"{study}", ".json", ".methods.txt")


def reported_figures(files=slice(None)):
    """Input: those of each figure's `files`, of which the first is its PNG."""
    paths = {study: [path for name in FIGURES[study] for path in figure(name)[files]] for study in FIGURES}
    return of_studies(**paths)


def study_models(wildcards):
    models = {
        "depth": list(BACKBONES),
        "detect": [chosen_backbone(wildcards)] if wildcards.study == "detect" else [],
    }
    return models.get(wildcards.study, [FORECAST["encoder"]])


def study_inputs(wildcards):
    """What a study's provenance is read from. Its main table is among them, so that the two stay in step."""
    if wildcards.study.startswith("forecast"):
        held_back = wildcards.study.removeprefix("forecast")
        jobs = [f"encode-{partition}" for partition in dict.fromkeys(["train", audited(held_back)])]
        jobs += model_paths("{}correction", held_back)
        planted = VISITS["source"] == "planted"
        source, folder = (SOURCE, DOWNLOADS) if planted else (VISITS["source"], VISIT_DOWNLOADS)
        return {
            "result": tables(f"contrasts{held_back}"),
            "patients": TABLES / f"forecast_patients{held_back}.tsv",
            "visits": VISIT_MANIFESTS,
            "weights": [encoder_weights(wildcards)],
            "computes": [PROVENANCE / f"jobs/forecast/{job}.json" for job in jobs],
            "terms": [f"{folder}/LICENCE.txt"] if source == "idc" else [],
        }
    if wildcards.study == "depth":
        jobs = [shards(PROVENANCE / f"jobs/embed/{name}/{{shard}}.json")(wildcards) for name in BACKBONES]
        own = {
            "result": tables("auroc"),
            "computes": flatten(jobs),
            "sampled": after("sample_slices")(wildcards),
        }
        if DEPTH["search"] == "approximate":
            own["search_error"] = TABLES / "search_error.tsv"
    else:
        own = {
            "result": tables("detection"),
            "computes": [PROVENANCE / "jobs/detect/fit.json"],
            **{name: paths(wildcards) for name, paths in batches(batch_computes=EXTRACT_COMPUTE).items()},
            "detector": RESULTS / "detector",
            "planned": after("plan_detector")(wildcards),
        }
    return own | {
        "series": COHORT["series"],
        "anatomy": ANATOMY,
        "weights": [WEIGHTS / f"{model}.safetensors" for model in study_models(wildcards)],
        "terms": [f"{DOWNLOADS}/LICENCE.txt"] if SOURCE == "idc" else [],
    }


def has_outlines():
    return "detect" in reported_studies() or is_wanted("outline", TABLES / "candidate_series.tsv")


def reported_tables(wildcards):
    outlined = ["series", *OUTLINE_TABLES] if has_outlines() else []
    return tables(*dict.fromkeys(["claims", *of_studies(**REPORTED_TABLES)(wildcards), *outlined]))


def numbered_tables(wildcards):
    return [path for path in tables("series", "forecast_patients") if path in reported_tables(wildcards)]


def reported_pictures(wildcards):
    return {
        "overlays": [OVERLAYS] if "depth" in reported_studies() or has_outlines() else [],
        "candidates": [CANDIDATES] if has_outlines() else [],
        "examples": [EXAMPLES] if has_outlines() else [],
        "registrations": of_studies(forecast=[FORECASTS / "pictures"])(wildcards),
    }


def test_results(wildcards):
    """Only if this run asks for them. A report must never make anything read the test patients."""
    wanted = "forecast" in reported_studies() and "forecast_test" in targets()
    return [*forecast_results("_test"), *provenance("forecast_test")] if wanted else []


def test_written(wildcards):
    """So that the report is written again once they are there, or are gone."""
    return bool(test_results(wildcards)) or Path(provenance("forecast_test")[0]).exists()


def linked_explorer(wildcards):
    page = RESULTS / "explorer/index.html"
    return [page] if is_wanted("explorer", page) and {"depth", "detect"} & set(reported_studies()) else []
