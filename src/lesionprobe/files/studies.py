"""The folders of a study, which hold no scans even where the study lies among them."""

import os
from collections.abc import Collection
from pathlib import Path

from lesionprobe.files.paths import LABELS, RESULTS

_SIGNS = (
    "logs/scan_cohort.log",
    "logs/scan_visits.log",
    "manifests/cohort.json",
    "tables/series.tsv",
    "review/drafts",
)


def study_folders(parent: Path, folders: Collection[str], labels: bool = False) -> set[str]:
    """Those of the `folders` in the real path `parent` that are a study's. With `labels`, not that one.

    Results are known by what they hold, since users rename them to keep them.
    """
    results = {name for name in folders if any(os.access(parent / name / sign, os.F_OK) for sign in _SIGNS)}
    is_this = parent == Path.cwd() and (".snakemake" in folders or (parent / "config.yaml").exists())
    if is_this or RESULTS in results:
        return results | {".snakemake", "kept", *([] if labels else [LABELS])}.intersection(folders)
    return results
