# What the rules of archive.smk fetch. Each of the two cohorts has a folder of downloads.

DOWNLOADS = RESULTS / "downloads"
VISIT_DOWNLOADS = FORECASTS / "downloads"


@cache
def archive_selection(folder):
    """Made when first needed, so that even a dry run gives the size before anything is fetched."""
    from lesionprobe.archive.selection import select_series, select_visits, size_of

    with stop_on_mistake():
        if folder == DOWNLOADS:
            selection = select_series(config["cohort"]["idc"], config["cohort"]["exclude"])
        else:
            cohort = config["forecast"]["cohort"]
            selection = select_visits(cohort["idc"], config["forecast"]["visits"], cohort["exclude"])
    logger.warning(f"From the archive: {size_of(selection)}.")
    return selection


@cache
def archive_jobs(folder):
    """For each download, its series and their numbers of files."""
    jobs = {}
    for row in archive_selection(folder).itertuples():
        jobs.setdefault(row.download, {})[row.series_uid] = int(row.files)
    return jobs


def archive_size(folder):
    """Image files, their bytes, and the bytes of all that is fetched."""
    selection = archive_selection(folder)
    images = selection[selection.modality != "SEG"]
    return images.files.sum(), images.megabytes.sum() * MB, selection.megabytes.sum() * MB


def archive_files(folder):
    return {
        "receipts": [f"{folder}/{name}.json" for name in archive_jobs(folder)],
        "terms": f"{folder}/LICENCE.txt",
    }


def archive_sources(wildcards):
    folder = RESULTS / f"{wildcards.downloads}"
    collection = config["cohort"]["idc"]["collection"] if folder == DOWNLOADS else "ispy2"
    return {"collection": collection, "dois": sorted(set(archive_selection(folder).doi))}


def archive_counts(wildcards):
    return archive_jobs(RESULTS / f"{wildcards.downloads}")[wildcards.download]


def fetched(wildcards):
    """All that the config's studies take from the network. It waits for no checkpoint, so reads no image."""
    scans = [DOWNLOADS] if SOURCE == "idc" else []
    visits = {"idc": [VISIT_DOWNLOADS], "planted": scans}.get(VISITS["source"], [])
    folders = dict.fromkeys(of_studies(depth=scans, detect=scans, forecast=visits)(wildcards))
    weights = of_studies(
        depth=expand(WEIGHTS / "{model}.safetensors", model=BACKBONES),
        detect=[*DETECT_WEIGHTS, *[REFINER] * (config["detect"]["refiner"] == "sam2")],
        forecast=[encoder_weights(wildcards)],
    )(wildcards)
    return flatten([weights, *(list(archive_files(folder).values()) for folder in folders)])
