# What the rules of ingest.smk read.

import json

from lesionprobe.imaging.listing import folder_digest

PHANTOM = "results/phantom"
IS_PHANTOM = config["cohort"]["source"] == "phantom"


def cohort_folder(wildcards):
    return PHANTOM if IS_PHANTOM else config["cohort"]["path"]


def cohort_listing(wildcards):
    """A user's files are no rule's output, so their names, sizes and times stand in for them."""
    return "" if IS_PHANTOM else folder_digest(cohort_folder(wildcards))


def manifest_of(kind):
    """The scan leaves an unchanged manifest alone, so a changed file reruns only its own series."""

    def manifest(wildcards):
        checkpoints.scan_cohort.get()
        return f"results/manifests/{wildcards.series}.{kind}.json"

    return manifest


def scanned_stores(kind):
    """The stores of all series, refused ones too, in the order of the index."""

    def stores(wildcards):
        index = json.loads(Path(checkpoints.scan_cohort.get().output.cohort).read_text(encoding="utf-8"))
        return [f"results/stores/{entry['series']}/{kind}.zarr" for entry in index["series"]]

    return stores
