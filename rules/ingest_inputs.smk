# What the rules of ingest.smk read.

from lesionprobe.files.listing import folder_digest
from lesionprobe.ingest.cohort_sheet import sheet_digest

SOURCE = config["cohort"]["source"]
PHANTOM = RESULTS / "phantom"
IMAGE_STORE = STORES / "{series}/image.zarr"
MASK_STORE = STORES / "{series}/mask.zarr"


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


def ingest_seconds(work):
    return 0.04 + work["megabytes"] / 50


IMAGES = Batched("ingest_image", [IMAGE_STORE], ingest_seconds)
MASKS = Batched("ingest_mask", [MASK_STORE, OVERLAY], ingest_seconds, manifests=("image", "mask"))
