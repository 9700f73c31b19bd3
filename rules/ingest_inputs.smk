# What the rules of ingest.smk read.

import json

from lesionprobe.files.listing import folder_digest
from lesionprobe.ingest.cohort_sheet import sheet_digest

SOURCE = config["cohort"]["source"]
PHANTOM = RESULTS / "phantom"


def cohort_files(wildcards):
    if SOURCE == "idc":
        return archive_files(DOWNLOADS)
    return {"phantom": PHANTOM} if SOURCE == "phantom" else {}


def place_of(cohort):
    """A folder that the run makes is known from the job's inputs, since a module's `prefix` moves it."""

    def path(wildcards, input):
        if cohort["source"] == "idc":
            return str(Path(input.terms).parent)
        return str(input.phantom) if cohort["source"] == "phantom" else cohort["path"]

    return path


def cohort_listing(wildcards):
    """A user's files are no rule's output, so their names, sizes and times stand in for them."""
    digest = {"folder": folder_digest, "sheet": sheet_digest}.get(SOURCE)
    return digest(config["cohort"]["path"]) if digest else ""


def manifest_of(kind):
    """The scan leaves an unchanged manifest alone, so a changed file reruns only its own series."""

    def manifest(wildcards):
        checkpoints.scan_cohort.get()
        return MANIFESTS / f"{wildcards.series}.{kind}.json"

    return manifest


def each_series(pattern):
    """A path for every series, refused ones too, in the order of the index."""

    def paths(wildcards):
        index = json.loads(Path(checkpoints.scan_cohort.get().output.cohort).read_text(encoding="utf-8"))
        return [pattern.format(entry["series"]) for entry in index["series"]]

    return paths


OVERLAYS = each_series(RESULTS / "overlays/{}.png")
