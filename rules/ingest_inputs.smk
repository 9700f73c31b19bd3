# What the rules of ingest.smk and archive.smk read.

import json
from functools import cache

from lesionprobe.imaging.listing import folder_digest
from lesionprobe.imaging.sheet import sheet_digest

SOURCE = config["cohort"]["source"]
PHANTOM = "results/phantom"
DOWNLOADS = "results/downloads"


@cache
def archive_selection():
    """Made when first needed, so that even a dry run gives the size before anything is fetched."""
    from lesionprobe.archive.selection import select_series, size_of

    with stop_on_mistake():
        selection = select_series(config["cohort"]["idc"], config["cohort"]["exclude"])
    logger.warning(f"From the archive: {size_of(selection)}.")
    return selection


@cache
def archive_jobs():
    """For each download, its series and their numbers of files."""
    jobs = {}
    for row in archive_selection().itertuples():
        jobs.setdefault(row.download, {})[row.series_uid] = int(row.files)
    return jobs


def cohort_files(wildcards):
    if SOURCE == "idc":
        return {
            "receipts": [f"{DOWNLOADS}/{name}.json" for name in archive_jobs()],
            "terms": f"{DOWNLOADS}/LICENCE.txt",
        }
    return {"phantom": PHANTOM} if SOURCE == "phantom" else {}


def cohort_path(wildcards):
    return {"phantom": PHANTOM, "idc": DOWNLOADS}.get(SOURCE) or config["cohort"]["path"]


def cohort_listing(wildcards):
    """A user's files are no rule's output, so their names, sizes and times stand in for them."""
    digest = {"folder": folder_digest, "sheet": sheet_digest}.get(SOURCE)
    return digest(config["cohort"]["path"]) if digest else ""


def manifest_of(kind):
    """The scan leaves an unchanged manifest alone, so a changed file reruns only its own series."""

    def manifest(wildcards):
        checkpoints.scan_cohort.get()
        return f"results/manifests/{wildcards.series}.{kind}.json"

    return manifest


def each_series(pattern):
    """A path for every series, refused ones too, in the order of the index."""

    def paths(wildcards):
        index = json.loads(Path(checkpoints.scan_cohort.get().output.cohort).read_text(encoding="utf-8"))
        return [pattern.format(entry["series"]) for entry in index["series"]]

    return paths
