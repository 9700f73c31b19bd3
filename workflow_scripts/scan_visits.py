"""Index the patients of the forecast study."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.anatomy.choice import Choice, choose_anatomy
from lesionprobe.base.jobs import job
from lesionprobe.files.listing import list_files, received_files
from lesionprobe.forecast.data.covariates import add_covariates
from lesionprobe.forecast.data.planted_cohort import seed_patients
from lesionprobe.forecast.data.visits import first_visits, plan_patients, split_phantom, write_index
from lesionprobe.ingest.visits.ispy2 import find_patients
from lesionprobe.ingest.visits.read_visit import visit_images
from lesionprobe.ingest.visits.visit_sheet import read_patients

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    path, settings, cohort = Path(snakemake.params.path), snakemake.params.settings, snakemake.params.cohort
    visits, covariates = settings["visits"], settings["covariates"]
    window, reading = None, snakemake.params.reading
    if cohort["source"] == "planted":
        window = Choice.open(snakemake.input.anatomy).window
        found = seed_patients(snakemake.input.series, cohort["planted"]), "planted", path
    elif cohort["source"] == "sheet":
        found = read_patients(path, visits, cohort["columns"]), "sheet", path.parent
        images = visit_images(first_visits(found[0], settings, cohort["exclude"]), path.parent, reading)
        window = choose_anatomy(snakemake.params.anatomy, images).window
    else:
        files = received_files(snakemake.input.receipts) if cohort["source"] == "idc" else list_files(path)
        found = find_patients(path, files, visits), "ispy2", path
    if cohort["source"] == "phantom":
        split_phantom(found[0], settings["shares"])
    add_covariates(found[0], cohort, covariates, settings["stratum"])
    index = Path(snakemake.output.manifests, "patients.json")
    write_index(
        *found,
        visits,
        settings["shares"],
        cohort["exclude"],
        index,
        window,
        reading,
        snakemake.params.in_folds,
    )
    Path(snakemake.output.plan).write_text(json.dumps(plan_patients(index)), encoding="utf-8")
