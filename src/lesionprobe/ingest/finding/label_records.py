"""The record that `lesionprobe review` puts beside a label, of how that was made."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum, json_digest

SUFFIX = ".review.json"


class Record(TypedDict):
    """It names no person.

    Attributes:
        made: `accepted`, `healthy`, or the tools that were used, as in `box+brush`.
        time: in UTC, as ISO 8601.
        started_from: `proposal`, `mask` or `nothing`.
        proposal_dice: of the proposal with the label, which is 1 if both are empty. None without one.
        edits: as the page sent them, in pixels of the upright slice.
        label: the `label_digest`, since the record lapses once another program has changed the label.
    """

    format_version: int
    made: str
    time: str
    started_from: str
    proposal_dice: float | None
    edits: list[dict[str, Any]]
    refiner: str
    label: str


def label_digest(files: Sequence[Path]) -> str:
    return json_digest([checksum(file) for file in files])


def record_path(files: Sequence[Path]) -> Path:
    return files[0].with_name(files[0].name + SUFFIX)


def read_record(files: Sequence[Path]) -> Record | None:
    """That of a label's `files`, unless it has none or they have changed."""
    if not (path := record_path(files)).is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        holds = record["label"] == label_digest(files)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it: the label beside it counts without it.") from error
    return record if holds else None
