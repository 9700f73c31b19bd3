"""Fetch series with the archive's own client, and count what arrived."""

import json
from collections.abc import Mapping
from pathlib import Path

from idc_index import index

from lesionprobe.base.errors import InputError


def download(counts: Mapping[str, int], endpoint: str, receipt: str | Path) -> None:
    """Fetch the series in `counts` (UID to number of files) into the folder named like `receipt`.

    Files that are already whole are not fetched again. The receipt lists the files, and is written last.
    """
    receipt = Path(receipt)
    folder = receipt.with_suffix("")
    index.aws_endpoint_url = endpoint  # The client has no other way to set it.
    index.IDCClient().download_from_selection(
        str(folder),
        seriesInstanceUID=list(counts),
        dirTemplate="%SeriesInstanceUID",
        use_s5cmd_sync=True,
        show_progress_bar=False,
    )
    files = []
    for uid, expected in counts.items():
        found = sorted((folder / uid).glob("*.dcm"))
        # The client logs a failed transfer, and returns as if all were well.
        if len(found) != expected:
            raise InputError(
                f"{len(found)} of the {expected} files of series {uid} came from {endpoint}. Run again to "
                "resume, or name the patient in cohort.exclude."
            )
        files += [path.relative_to(receipt.parent).as_posix() for path in found]
    receipt.write_text(json.dumps(files), encoding="utf-8")
